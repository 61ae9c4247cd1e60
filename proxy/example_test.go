package proxy_test

import (
	"fmt"
	"log"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/proxy"
)

func ExampleRules_Route() {
	rules, err := proxy.Config{
		HTTPSProxy: "http://app:hunter2@proxy.corp.test:3128",
		NoProxy:    ".svc,10.96.0.0/12",
	}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range []string{"10.96.0.1:443", "management.azure.com"} {
		fmt.Println(host, rules.Route(&url.URL{Scheme: "https", Host: host}))
	}
	// Output:
	// 10.96.0.1:443 direct (NO_PROXY entry "10.96.0.0/12")
	// management.azure.com through http://app:xxxxx@proxy.corp.test:3128 (HTTPS_PROXY; no NO_PROXY entry matches)
}

func ExampleFromEnviron() {
	rules, err := proxy.FromEnviron([]string{"https_proxy=proxy.corp.test:3128", "no_proxy=10.*,registry.*"}).Compile()
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range rules.Findings() {
		fmt.Println(strings.ReplaceAll(finding.String(), "; ", ";\n  "))
	}
	// Output:
	// no_proxy entry "10.*" is understood here, but most programs ignore it;
	//   write 10.0.0.0/8
	// no_proxy entry "registry.*" matches nothing: it has a star in its last label, which would cover anyone's domain;
	//   name the domain, as in .example.com
}

func ExampleFromHTTPProxy() {
	config := proxy.FromHTTPProxy(&httpproxy.Config{HTTPSProxy: "http://app:hunter2@proxy.corp.test:3128"})
	config.Strict = true
	fmt.Println(config)
	// Output: {"httpsProxy":"http://app:xxxxx@proxy.corp.test:3128","strict":true}
}

func ExampleRouter() {
	router, err := proxy.RouterFromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	rules, err := proxy.Config{HTTPSProxy: "new-proxy.corp.test:3128"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	router.Store(rules)
	fmt.Println(router.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: "example.com"}}))
	// Output: http://new-proxy.corp.test:3128 <nil>
}
