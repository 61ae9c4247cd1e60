package transport_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

func exampleRouter(c proxy.Config) *proxy.Router {
	rules, err := c.Compile()
	if err != nil {
		log.Fatal(err)
	}
	return proxy.NewRouter(rules)
}

func ExampleNew() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	t, err := transport.New(exampleRouter(proxy.Config{HTTPProxy: "proxy.corp.test:3128"}), transport.Options{
		Observe: func(e transport.Event) { fmt.Println(e.Reason, e.Status) },
	})
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: t}).Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	// Output: loopback 404
}

// A transport with a custom CA has no proxy unless someone remembers to set it.
func ExampleWrap() {
	corporate := wayouttest.NewProxy(wayouttest.Options{}) // stand-ins on loopback
	defer corporate.Close()
	cloud := corporate.Serve("cloud.test", http.NotFoundHandler())

	custom := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cloud.CA.Pool}}
	t, err := transport.Wrap(custom, exampleRouter(proxy.Config{HTTPSProxy: corporate.URL()}), transport.Options{})
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: t}).Get(cloud.URL)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status, "through the proxy, from", corporate.Hosts())
	// Output: 404 Not Found through the proxy, from [cloud.test]
}

func ExampleError() {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	t, err := transport.New(exampleRouter(proxy.Config{HTTPSProxy: refusing.URL}), transport.Options{})
	if err != nil {
		log.Fatal(err)
	}

	_, err = t.DialContext(context.Background(), "tcp", "api.cluster.test:6443")
	if e := (*transport.Error)(nil); errors.As(err, &e) {
		fmt.Println(e.Stage, e.Status, e.Bypass)
	}
	// Output: connect 403 api.cluster.test
}
