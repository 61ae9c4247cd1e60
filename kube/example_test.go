package kube_test

import (
	"fmt"
	"log"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func ExampleConfigure() {
	// In a pod: proxy.RouterFromEnvironment and rest.InClusterConfig.
	rules, err := proxy.FromEnviron([]string{
		"HTTPS_PROXY=http://proxy.corp.test:3128", "KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443",
	}).Compile()
	if err != nil {
		log.Fatal(err)
	}
	config := &rest.Config{Host: "https://10.96.0.1:443"}

	config, err = kube.Configure(config, proxy.NewRouter(rules), kube.Options{Component: "ingress"})
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range []string{"10.96.0.1:443", "api.remote.test:6443"} {
		via, _ := config.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
		fmt.Println(host, via)
	}
	// Output:
	// 10.96.0.1:443 <nil>
	// api.remote.test:6443 http://proxy.corp.test:3128
}
