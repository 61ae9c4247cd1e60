package kube_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
)

// serveProxy stands in for a proxy, and prints what it is asked for.
func serveProxy() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("the team's proxy got", r.Host+r.URL.Path)
		fmt.Fprint(w, "{}")
	}))
}

func ExampleEgress_HTTPClientFor() {
	api, teamProxy := serveObjects(nil), serveProxy() // stand-ins
	defer api.Close()
	defer teamProxy.Close()
	egress, err := kube.NewEgress(context.Background(), &rest.Config{Host: api.URL}, kube.EgressOptions{})
	if err != nil {
		log.Fatal(err)
	}
	proxySecret := corev1.Secret{Data: map[string][]byte{"address": []byte(teamProxy.URL)}}

	client, err := egress.HTTPClientFor(proxySecret.Data)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.Get("http://charts.test/index.yaml")
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()

	_, err = egress.HTTPClientFor(proxySecret.Data, map[string][]byte{"tls.crt": []byte("...")})
	fmt.Println(err)
	// Output:
	// the team's proxy got charts.test/index.yaml
	// wayout: Secret 2 of 2 has tls.crt, and no tls.key; a client certificate needs both
}

func ExampleEgress_ConfigFor() {
	api, teamProxy := serveObjects(nil), serveProxy() // stand-ins
	defer api.Close()
	defer teamProxy.Close()
	egress, err := kube.NewEgress(context.Background(), &rest.Config{Host: api.URL}, kube.EgressOptions{})
	if err != nil {
		log.Fatal(err)
	}
	remote := &rest.Config{Host: "http://api.edge.test"} // from the resource's kubeconfig
	proxySecret := corev1.Secret{Data: map[string][]byte{"address": []byte(teamProxy.URL)}}

	config, err := egress.ConfigFor(remote, proxySecret.Data)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion(); err != nil {
		log.Fatal(err)
	}
	// Output: the team's proxy got api.edge.test/version
}
