package proxy_test

import (
	"net/url"
	"testing"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

func TestPinCoversOneHostAndPort(t *testing.T) {
	const before, after = "http://before.test:1", "http://after.test:1"
	earlier, _ := proxy.Config{HTTPSProxy: before}.Compile()
	later, _ := proxy.Config{HTTPSProxy: after}.Compile()
	for _, tt := range []struct{ kept, host, want string }{
		{"api.test:6443", "api.test:6443", before},
		{"API.test", "api.test:443", before},
		{"api.test.:6443", "api.test.:6443", before},
		{"my_api:6443", "my_api:6443", before},
		{"192.0.2.1:6443", "192.0.2.1:6443", before},
		{"[2001:db8::1]", "[2001:DB8:0::1]:443", before},
		{"api.test:6443", "api.test", after},
		{"api.test", "api.test:6443", after},
		{"api.test", "www.api.test", after},
		{"api.test", "localhost", ""},
	} {
		table := rules.Pin((*rules.Rules)(later), &url.URL{Scheme: "https", Host: tt.kept}, (*rules.Rules)(earlier))
		u := &url.URL{Scheme: "https", Host: tt.host}
		if got := (*proxy.Rules)(table.For(u)).Route(u).Proxy(); got != tt.want {
			t.Errorf("with %s kept, %s goes through %q, want %q", tt.kept, tt.host, got, tt.want)
		}
	}
}

func TestDeclaredCountsEmptyVariables(t *testing.T) {
	for pair, want := range map[string]bool{"HTTP_PROXY=": true, "https_proxy=": true, "NO_PROXY=.svc": true, "FTP_PROXY=": false} {
		r, _ := proxy.FromEnviron([]string{pair}).Compile()
		if got := (*rules.Rules)(r).Declared(); got != want {
			t.Errorf("%s: got %v", pair, got)
		}
	}
}
