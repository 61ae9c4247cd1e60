package proxy_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy"
)

func compile(t testing.TB, c proxy.Config) *proxy.Rules {
	t.Helper()
	rules, err := c.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// parse reads a URL, or a host as an https URL.
func parse(t testing.TB, s string) *url.URL {
	t.Helper()
	if !strings.Contains(s, "://") {
		s = "https://" + s
	}
	u, err := url.Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestCases(t *testing.T) {
	for _, c := range proxycases.All(t) {
		t.Run(c.ID, func(t *testing.T) {
			got := "error"
			rules, err := proxy.FromEnviron(c.Environ()).Compile()
			if d := rules.Route(parse(t, c.URL)); d.Direct() {
				got = "direct"
			} else if err == nil {
				got = d.ProxyURL().String()
			}
			if got != c.Want {
				t.Errorf("got %s (%v), want %s: %s", got, err, c.Want, c.Why)
			}
			if c.Finding && len(rules.Findings()) == 0 {
				t.Error("no finding")
			}
		})
	}
}

func TestListSpellings(t *testing.T) {
	for _, tt := range []struct {
		list, direct, proxied string
		clean                 bool // no finding
	}{
		{"example.com,.svc,10.0.0.0/8,[fd00::1]:443,*.a.test,", "EXAMPLE.com. a.svc 10.1.1.1 [fd00::1]", "svc 10.1.1.1. a.test", true},
		{"a.test,\n  b.test\n", "a.test b.test", "c.test", true},
		{"", "LocalHost localhost. 127.9.9.9 [::ffff:127.0.0.1]", "a.localhost 127.0.0.1. 127.1", true},
		{"::/0", "[2001:db8::1]", "10.0.0.1 [::ffff:10.0.0.1]", true},
		{".cluster.local.,.cluster.local,a.test,.a.test.", "x.cluster.local. x.cluster.local", "cluster.local", true},
		{`10.0.0.0/8\,.svc\\,a\.test`, "10.0.0.1 x.svc a.test", "b.test", false},
		{`export NO_PROXY="a.test,b.test"`, "a.test b.test", "export", false},
		{`Environment="no_proxy=a.test"`, "a.test", "b.test", false},
		{"noProxy: a.test", "a.test", "noproxy", false},
		{"HTTPS_PROXY=http://p.test:443 NO_PROXY = a.test", "a.test", "p.test", false},
		{"https_proxy: 'p.test'", "", "p.test", false},
		{"8080,10.*,192.168,172.16.0.0/12,1.2.3.4,11/8", "10.0.0.1 172.16.0.1 11.0.0.1", "192.168.0.1", false},
		{"a.test\nb.test", "a.test b.test", "c.test", false},
		{"10.1.*.*,172.16.*:443,11.", "10.1.2.3 172.16.0.1 11.0.0.1", "10.2.0.1 172.16.0.1:80", false},
		{"10.0.0.3-9,10.0.1.250-10.0.2.5:443", "10.0.0.3 10.0.0.9 10.0.1.255 10.0.2.5", "10.0.0.2 10.0.0.10 10.0.2.6 10.0.2.5:1", false},
		{"0.0.0.0-255.255.255.255", "0.0.0.0 255.255.255.255", "a.test", false},
		{"[fd00::]/64,[fd01::/64],[fd02::/64]:443,fd03::/64:443",
			"[fd00::1] [fd01::1] [fd02::1] [fd03::1]", "[fd02::1]:1 [fd03::1]:1", false},
		{"fe80::1%eth0,[fe80::2%25eth0]:443", "[fe80::1%25eth0] [fe80::2%25eth0]", "[fe80::1%25eth1]", false},
		{"*example.com", "example.com a.example.com", "evilexample.com", false},
		{"**.a.test,https://**.b.test", "x.a.test y.x.a.test y.x.b.test", "a.test evila.test http://x.b.test", false},
		{"**a.b.test,**-a.c.test,***.d.test", "", "a.b.test xa.b.test x-a.c.test x.d.test", false},
		{"node-*.a.test,*-dev.b.test", "NODE-1.a.test x-dev.b.test", "node-1.x.a.test x.node-1.a.test a.test dev.b.test", false},
		{"*.s3.*.aws.test", "b.s3.eu.aws.test a.b.s3.eu.aws.test", "s3.eu.aws.test b.s3.aws.test", false},
		{"*-corp.com,corp.*.co.uk,etcd-*.svc", "etcd-0.svc", "evil-corp.com corp.evil.co.uk", false},
		{"<LOCAL>", "intranet intranet. node-1", "2130706433 a.b", false},
		{"https://a.test,ws://b.test", "wss://a.test http://b.test", "http://a.test b.test", false},
		{"localhost,[a.test [fd00::1]:443 b.test],[c.test]", "a.test b.test c.test [fd00::1]", "d.test", false},
		{`["10.0.0.0\/8","\u003clocal\u003e"]`, "10.0.0.1 intranet", "a.test", false},
		{`['a.test', 'b.test']`, "a.test b.test", "c.test", false},
		{`["*"]`, "a.test", "", false},
		{"a.test # x.test, y.test\r\nb.test#z.test", "a.test b.test", "x.test y.test z.test", false},
		{"a.test. b.test. 192.168. redis .svc", "a.test b.test 192.168.0.1 redis x.svc", "c.test", false},
		{"a.test *,* example.com", "a.test example.com", "b.test", false},
		{"corp. test,*. example.com,example .org", "", "a.corp a.test example.com a.org", false},
		{"10. 0.0.1,a.test :8080,b.test: 8080,node- *.c.test", "", "10.1.1.1 a.test b.test x.c.test", false},
		{"172. 16.0.0/12,192.168. 1.0/24,10. 2.*", "", "16.0.0.1 1.0.0.1 2.0.0.1 172.0.0.1 192.168.9.1 10.9.0.1", false},
		{"10. 11. 192.168. 172.16.0.0/12 12. 13.*.*.*", "10.0.0.1 11.0.0.1 192.168.0.1 172.16.0.1 12.0.0.1 13.0.0.1", "14.0.0.1", false},
		{"*.example .com,www.example .ORG,a.test .corp", "a.test x.corp", "other.com other.org", false},
		{"172.2*,10.*.0.1,*.0.0.1,10.0.0.x,10.0.0.0/33,10.0.0.0/08,10.0.0.0/0.0.0.0", "", "172.20.0.1 10.0.0.1", false},
		{"*:443,https://*,a.test:0443,a.test:70000,node-*,**,*..", "", "a.test node-1", false},
		{"https://u:a.test;b.test,c.test@d.test", "", "a.test b.test c.test d.test", false},
	} {
		rules := compile(t, proxy.Config{HTTPProxy: testProxy, HTTPSProxy: testProxy, NoProxy: tt.list})
		for want, hosts := range map[bool]string{true: tt.direct, false: tt.proxied} {
			for host := range strings.FieldsSeq(hosts) {
				if d := rules.Route(parse(t, host)); d.Direct() != want {
					t.Errorf("list %q: %s goes %v", tt.list, host, d)
				}
			}
		}
		if findings := rules.Findings(); (len(findings) == 0) != tt.clean {
			t.Errorf("list %q: findings are %v", tt.list, findings)
		}
	}
}

func TestDecisionNamesItsCause(t *testing.T) {
	rules := compile(t, proxy.FromEnviron([]string{
		"HTTPS_PROXY=" + testProxy, "no_proxy=Corp.Test, git.corp.test:443,10.0.0.0/8,10.1.*,corp.test",
		"KUBERNETES_SERVICE_HOST=fd00::1", "KUBERNETES_SERVICE_PORT=443",
	}))
	for host, want := range map[string][3]string{
		"a.corp.test":      {"listed", "Corp.Test", "no_proxy"},
		"git.corp.test":    {"listed", "git.corp.test:443", "no_proxy"},
		"git.corp.test:22": {"listed", "Corp.Test", "no_proxy"},
		"10.1.0.1":         {"listed", "10.1.*", "no_proxy"},
		"localhost":        {"loopback"},
		"[fd00::1]":        {"api-server"},
		"[fd00::1]:22":     {"unlisted", "", "HTTPS_PROXY"},
		"grpc://a.test":    {"unlisted", "", "HTTPS_PROXY"},
		"http://a.test":    {"unset", "", "HTTP_PROXY"},
	} {
		d := rules.Route(parse(t, host))
		if diff := cmp.Diff(want, [3]string{string(d.Reason()), d.Rule(), d.Variable()}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", host, diff)
		}
	}
}

func TestAPIServerIsOneHostAndPort(t *testing.T) {
	for _, tt := range []struct {
		api, host string
		direct    bool
	}{
		{"10.96.0.1:443", "10.96.0.1", true},
		{"10.96.0.1:443", "10.96.0.1:22", false},
		{"https://api.test:6443", "API.test:6443", true},
		{"api.test:6443", "x.api.test:6443", false},
		{"10.0.0.0/8", "10.0.0.0", false},
		{"*", "a.test", false},
	} {
		if d := compile(t, proxy.Config{HTTPSProxy: testProxy, APIServer: tt.api}).Route(parse(t, tt.host)); d.Direct() != tt.direct {
			t.Errorf("API server %s: %s goes %v", tt.api, tt.host, d)
		}
	}
}

func TestNoRouteIsNeverDirect(t *testing.T) {
	cgi := compile(t, proxy.FromEnviron([]string{"HTTP_PROXY=" + testProxy, "REQUEST_METHOD=GET", "NO_PROXY=*"}))
	u := parse(t, "http://a.test")
	for name, d := range map[string]proxy.Decision{
		"CGI":          cgi.Route(u),
		"nil URL":      cgi.Route(nil),
		"zero rules":   new(proxy.Rules).Route(u),
		"empty router": proxy.NewRouter(nil).Load().Route(u),
	} {
		if d.Direct() || d.Err() == nil || d.ProxyURL() != nil || d.Reason() != proxy.ReasonRefused {
			t.Errorf("%s: got %v", name, d)
		}
	}
}

func TestRouterKeepsTheLastGoodRules(t *testing.T) {
	router := proxy.NewRouter(compile(t, proxy.Config{HTTPSProxy: "u:p@proxy.test"}))
	bad, _ := proxy.Config{HTTPSProxy: "htp://x"}.Compile()
	router.Store(bad)
	for range 2 {
		via, err := router.Proxy(&http.Request{URL: parse(t, "a.test")})
		if err != nil || via.String() != "http://u:p@proxy.test" {
			t.Fatalf("got %v, %v", via, err)
		}
		via.Host, *via.User = "changed", *url.User("changed") // must be a copy
	}
}

func TestRouteDoesNotAllocate(t *testing.T) {
	for _, strict := range []bool{false, true} {
		rules := compile(t, proxy.Config{HTTPSProxy: testProxy, Strict: strict, NoProxy: "a.test:1,n-*.b.test,10.*,fe80::/10,<local>"})
		hosts := "A.TEST:1 n-1.b.test. x node-1 1.2.3 010.0.0.1 10.0.0.1:1 [fe80::1%25eth0] " + strings.Repeat("long.", 30) + "test"
		for host := range strings.FieldsSeq(hosts) {
			u := parse(t, host)
			if n := testing.AllocsPerRun(10, func() { rules.Route(u) }); n != 0 {
				t.Errorf("strict %v, %s: %v allocations", strict, host, n)
			}
		}
	}
}
