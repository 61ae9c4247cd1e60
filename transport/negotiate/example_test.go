package negotiate_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

func ExampleNew() {
	// This stand-in for an NTLM proxy answers with the name of the user who logged in.
	var network simnet.Network
	defer network.Close()
	address := network.Listen("proxy.test:3128", (&domainProxy{offers: []string{"NTLM"}, password: password}).serve)

	via := url.URL{Scheme: "http", Host: address, User: url.UserPassword(`CORP\alice`, password)}
	rules, err := proxy.Config{HTTPProxy: via.String()}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	login, err := negotiate.New(negotiate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	cloud, err := transport.New(proxy.NewRouter(rules), transport.Options{Login: login})
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: cloud}).Get("http://cloud.test/")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	user, _ := io.ReadAll(resp.Body)
	fmt.Println(string(user))
	// Output: CORP\alice
}
