package transport

import (
	"net/url"
	"testing"

	"github.com/wayout/wayout/proxy"
)

func TestALinkLocalAddressHasNoRouteThroughTheProxy(t *testing.T) {
	rules, err := proxy.Config{HTTPProxy: "p.test:1", NoProxy: "*"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	tr, err := New(proxy.NewRouter(rules), Options{})
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{"169.254.0.1": false, "[fe80::1]:80": false, "192.0.2.1": true, "a.test": true} {
		if got := tr.otherRules(rules, &url.URL{Scheme: "http", Host: host}, false) != nil; got != want {
			t.Errorf("%s has another route: %v, want %v", host, got, want)
		}
	}
}
