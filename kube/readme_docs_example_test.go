package kube_test

import (
	"context"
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

// startOperator is an operator's start-up, as the README shows it. It calls the
// API server and the cloud once each, to show that the clients work.
func startOperator(ctx context.Context, config *rest.Config, cloudURL string) error {
	egress, err := kube.NewEgress(ctx, config, kube.EgressOptions{})
	if err != nil {
		return err
	}
	config = egress.Config()      // for the manager, and every Kubernetes client
	client := egress.HTTPClient() // for the cloud, and everything else

	api, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if err := printStatus("API server:", api, config.Host+"/version"); err != nil {
		return err
	}
	return printStatus("cloud:", client, cloudURL)
}

// startDriver is the same for a program that has no Kubernetes client.
func startDriver(caFile, cloudURL string) error {
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		return err
	}
	cloud, err := transport.New(router, transport.Options{CAFiles: []string{caFile}})
	if err != nil {
		return err
	}
	client := &http.Client{Transport: cloud}
	return printStatus("private cloud:", client, cloudURL)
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
	// These stand in for the clouds, and for an API server that is not OpenShift's.
	mux := http.NewServeMux()
	mux.HandleFunc("/version", func(http.ResponseWriter, *http.Request) {})
	server, public := httptest.NewTLSServer(mux), httptest.NewServer(mux)
	defer server.Close()
	defer public.Close()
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
	if err := startOperator(context.Background(), config, public.URL+"/version"); err != nil {
		log.Fatal(err)
	}
	if err := startDriver(caFile, server.URL+"/version"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// API server: 200 OK
	// cloud: 200 OK
	// private cloud: 200 OK
}
