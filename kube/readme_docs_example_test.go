package kube_test

import (
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// makeClients is an operator's start-up, as the README shows it. It calls the
// API server and the cloud once each, to show that the clients work.
func makeClients(config *rest.Config, caFile, cloudURL string) error {
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return err
	}
	config, err = kube.Configure(config, router, kube.Options{Component: "ingress"})
	if err != nil {
		return err
	}

	cloud, err := transport.New(router, transport.Options{CAFiles: []string{caFile}})
	if err != nil {
		return err
	}
	client := &http.Client{Transport: cloud}

	api, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if err := printStatus("API server:", api, config.Host); err != nil {
		return err
	}
	return printStatus("cloud:", client, cloudURL)
}

func printStatus(label string, client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	fmt.Println(label, response.Status)
	return response.Body.Close()
}

// One router serves the Kubernetes clients and the cloud's.
func Example_startUp() {
	// This server stands in for both the API server and the cloud.
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	caFile := filepath.Join(dir, "ca.crt")
	if err := os.WriteFile(caFile, ca, 0o600); err != nil {
		log.Fatal(err)
	}

	config := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	if err := makeClients(config, caFile, server.URL); err != nil {
		log.Fatal(err)
	}
	// Output:
	// API server: 200 OK
	// cloud: 200 OK
}
