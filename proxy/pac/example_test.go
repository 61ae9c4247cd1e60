package pac_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

func Example() {
	script, err := pac.Open(context.Background(), "testdata/office.pac", pac.Options{})
	if err != nil {
		log.Fatal(err)
	}
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	t, err := transport.New(router, transport.Options{PAC: script.Proxies})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: t}
	defer client.CloseIdleConnections()
	fmt.Println("routes come from", script)
	// Output: routes come from testdata/office.pac
}

func ExampleScript_Find() {
	script, err := pac.Open(context.Background(), "testdata/office.pac", pac.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := script.Find(context.Background(), &url.URL{Scheme: "https", Host: "example.com"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Proxies)
	// Output: [http://main.corp.example:8080 http://standby.corp.example:8080]
}
