package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy"
)

// Few enough hosts that entries and URLs often meet.
var (
	plainHosts = strings.Fields(`test a.test b.a.test A.Test aa.test example.com www.example.com node-1 x_y.svc svc localhost
		bücher.test BÜCHER.test xn--bcher-kva.test ａ.test 10.0.0.1 10.0.0.200 10.1.0.1 127.0.0.1 192.168.1.1
		[::1] [fd00::1] [FD00:0::1] [fd00:1::1] [::ffff:10.0.0.1]`)
	plainBlocks = strings.Fields("10.0.0.0/8 10.0.0.9/25 0.0.0.0/0 192.168.1.1/32 fd00::/16 fd00::/64 ::/0 " +
		"::ffff:10.0.0.0/104 ::ffff:0:0/90 fd00::1")
	oddBits = []string{
		".", "*", "*.", " ", ":", "[", "]", "/", "%eth0", "0", "#", ";",
		"\u00ad", "\u212a", "\xff", "LOCALHOST", "http://", ":080", "\u00a0", "。",
	}
)

type generator struct {
	*rand.Rand
	odd bool // also make what httpproxy does not fully understand
}

func (g generator) one(of ...string) string { return of[g.IntN(len(of))] }

func (g generator) mangle(s string) string {
	for g.odd && g.IntN(3) == 0 {
		at := []int{0, len(s), g.IntN(len(s) + 1)}[g.IntN(3)]
		s = s[:at] + g.one(oddBits...) + s[at:]
	}
	return s
}

func (g generator) entry() string {
	host := g.one(plainHosts...)
	switch {
	case g.IntN(100) == 0:
		return "*"
	case g.IntN(4) == 0:
		return g.one(plainBlocks...)
	case host[0] == '[':
		return host + g.one(":80", ":443")
	case host[0] != '1':
		host = g.one("", ".", "*.") + host
	}
	return host + g.one("", "", ":80", ":443", ":8080")
}

func (g generator) config() *httpproxy.Config {
	c := &httpproxy.Config{
		HTTPProxy:  g.mangle(g.one("", "plain.test:8080", "http://u:p%40@plain.test")),
		HTTPSProxy: g.mangle(g.one("", testProxy, testProxy, "socks5://[fd00::9]:1080")),
		CGI:        g.IntN(20) == 0,
	}
	for range g.IntN(7) {
		c.NoProxy += g.mangle(g.entry()) + g.one(",", " , ", ",,")
	}
	return c
}

func (g generator) url() *url.URL {
	u := &url.URL{Scheme: g.one("http", "https"), Host: g.mangle(g.one(plainHosts...) + g.one("", "", ":80", ":443", ":8080", ":"))}
	if g.odd && g.IntN(10) == 0 {
		u.Scheme = g.one("ws", "wss", "ftp", "")
	}
	return u
}

func agree(t *testing.T, c *httpproxy.Config, strict bool, urls ...*url.URL) (listed int) {
	t.Helper()
	ours := proxy.FromHTTPProxy(c)
	ours.Strict = strict
	rules, peer := compile(t, ours), c.ProxyFunc()
	for _, u := range urls {
		want, err := peer(u)
		d := rules.Route(u)
		if fmt.Sprint(d.ProxyURL()) != fmt.Sprint(want) || (d.Err() == nil) != (err == nil) || d.Direct() != (want == nil && err == nil) {
			t.Fatalf("%+v, %s host %q: got %v, httpproxy gives %v, %v", c, u.Scheme, u.Host, d, want, err)
		}
		if d.Reason() == proxy.ReasonListed {
			listed++
		}
	}
	return listed
}

// differentialRounds is how many settings are tried. The soak build raises it.
var differentialRounds = 2000

func TestEqualsHTTPProxy(t *testing.T) {
	for name, strict := range map[string]bool{"strict, on anything": true, "default, on what httpproxy understands": false} {
		t.Run(name, func(t *testing.T) {
			g, listed := generator{rand.New(rand.NewPCG(2, 3)), strict}, 0
			urls := make([]*url.URL, 40)
			for range differentialRounds {
				for i := range urls {
					urls[i] = g.url()
				}
				listed += agree(t, g.config(), strict, urls...)
			}
			if listed < differentialRounds {
				t.Errorf("only %d URLs matched an entry", listed)
			}
		})
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range proxycases.All(f) {
		f.Add(c.Env["HTTPS_PROXY"], c.Env["NO_PROXY"], parse(f, c.URL).Host)
	}
	for _, host := range []string{"[[]]", "[[a.test]]", "[[b.test]]:1", "[[127.0.0.1]]", "[[::1]]", "[a.test"} {
		f.Add("p.test", "a.test", host)
	}
	f.Fuzz(func(t *testing.T, via, list, host string) {
		u := &url.URL{Scheme: "https", Host: host}
		agree(t, &httpproxy.Config{HTTPSProxy: via, NoProxy: list}, true, u)

		rules, err := proxy.Config{HTTPSProxy: via, NoProxy: list}.Compile()
		d := rules.Route(u)
		if err != nil && d.Direct() {
			t.Fatal("refused settings went direct")
		}
		if p := d.ProxyURL(); p != nil {
			again := compile(t, proxy.Config{HTTPSProxy: p.String()}).Route(parse(t, "a.test")).ProxyURL()
			if again.String() != p.String() {
				t.Fatalf("%s reads back as %s", p, again)
			}
		}
		if rule := d.Rule(); rule != "" && !compile(t, proxy.Config{HTTPSProxy: testProxy, NoProxy: rule}).Route(u).Direct() {
			t.Fatalf("the named rule %q does not cover %q by itself", rule, host)
		}
	})
}
