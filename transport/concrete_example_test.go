package transport_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// rulesTrusting returns rules that have a test server's certificate as their CA.
func rulesTrusting(server *httptest.Server) *proxy.Rules {
	return exampleRouter(proxy.Config{
		TrustedCA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}).Load()
}

func ExampleTransport_HTTPTransport() {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	router := exampleRouter(proxy.Config{})
	routed, err := transport.New(router, transport.Options{})
	if err != nil {
		log.Fatal(err)
	}

	client := &http.Client{Transport: routed.HTTPTransport()}
	router.Store(rulesTrusting(server)) // the CA arrives later

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 404 Not Found
}

func ExampleTransport_TLSConfig() {
	server := httptest.NewTLSServer(http.NotFoundHandler()) // its certificate names example.com
	defer server.Close()
	router := exampleRouter(proxy.Config{})
	routed, err := transport.New(router, transport.Options{})
	if err != nil {
		log.Fatal(err)
	}

	router.Store(rulesTrusting(server)) // the CA arrives later

	// Ask for the settings at each connection, to have the CAs of that moment.
	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), routed.TLSConfig("example.com"))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.ConnectionState().HandshakeComplete)
	// Output: true
}
