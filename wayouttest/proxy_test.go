package wayouttest_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/wayouttest"
)

func start(t *testing.T, options wayouttest.Options) *wayouttest.Proxy {
	p := wayouttest.NewProxy(options)
	t.Cleanup(p.Close)
	return p
}

// through returns a client of net/http alone, which sends everything to a proxy.
func through(t *testing.T, proxyURL string, ca *wayouttest.CA) *http.Transport {
	via, err := url.Parse(proxyURL)
	if err != nil {
		t.Fatal(err)
	}
	rt := &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, ForceAttemptHTTP2: true}
	t.Cleanup(rt.CloseIdleConnections)
	return rt
}

// get returns the protocol and status of the answer, or the error.
func get(rt http.RoundTripper, target string) string {
	resp, err := (&http.Client{Transport: rt}).Get(target)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return resp.Proto + " " + resp.Status
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func TestClientNeedsThePasswordAndTheCA(t *testing.T) {
	for _, tt := range []struct {
		name          string
		options       wayouttest.Options
		login         string // replaces the proxy's own
		target        string // replaces the server's URL
		trustServer   bool
		answer, check string
	}{
		{name: "open", trustServer: true, answer: "HTTP/2.0 200", check: "<nil>"},
		{name: "strict", options: wayouttest.Options{RequirePassword: true, Intercept: true}, answer: "HTTP/2.0 200", check: "<nil>"},
		{
			name: "plain HTTP", options: wayouttest.Options{RequirePassword: true}, target: "http://cloud.test",
			answer: "HTTP/1.1 200", check: "<nil>",
		},
		{
			name: "by name", options: wayouttest.Options{Intercept: true}, target: "https://cloud.test",
			answer: "HTTP/2.0 200", check: "<nil>",
		},
		{
			name: "wrong password", options: wayouttest.Options{RequirePassword: true}, login: "wayouttest:wrong@",
			answer: "Proxy Authentication Required", check: "without the proxy's password",
		},
		{
			name: "only the server's CA", options: wayouttest.Options{Intercept: true}, trustServer: true,
			answer: "unknown authority", check: "may not trust the proxy's CA",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			p := start(t, tt.options)
			server := p.Serve("cloud.test", fakeKeystone)
			via, ca, target := p.URL(), p.CA, server.URL
			if tt.login != "" {
				via = strings.Replace(p.String(), "//", "//"+tt.login, 1)
			}
			if tt.trustServer {
				ca = server.CA
			}
			if tt.target != "" {
				target = tt.target
			}
			wantText(t, get(through(t, via, ca), target), tt.answer)
			wantText(t, p.Check("cloud.test"), tt.check)
		})
	}
}

func TestProxyConnectsOnlyToItsServers(t *testing.T) {
	const inside, unknown = "inside the cluster and must go direct", "no Server is there"
	for host, want := range map[string]struct{ answer, check string }{
		"233.252.0.1":               {"Forbidden", inside},
		"10.96.0.1":                 {"Forbidden", inside},
		"100.64.0.1":                {"Forbidden", inside},
		"[fd00::1]":                 {"Forbidden", inside},
		"db.shop.svc":               {"Forbidden", inside},
		"DB.shop.svc.cluster.local": {"Forbidden", inside},
		"other.test":                {"Bad Gateway", unknown},
		"cloud.test:8443":           {"Bad Gateway", unknown},
		"127.0.0.1:1":               {"Bad Gateway", unknown},
	} {
		t.Run(host, func(t *testing.T) {
			p := start(t, wayouttest.Options{})
			p.Serve("cloud.test", fakeKeystone)
			p.ServeAPI(fakeKeystone)
			wantText(t, get(through(t, p.URL(), p.CA), "https://"+host), want.answer)
			wantText(t, p.Check(), want.check)
		})
	}
}

func TestClientThatGoesAroundIsCaughtBesideOneThatDoesNot(t *testing.T) {
	for name, direct := range map[string]func(*wayouttest.Proxy, *wayouttest.Server) string{
		"a transport that trusts the server": func(_ *wayouttest.Proxy, s *wayouttest.Server) string {
			return get(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.CA.Pool}}, s.URL)
		},
		"no HTTP": func(_ *wayouttest.Proxy, s *wayouttest.Server) string {
			_, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{RootCAs: s.CA.Pool})
			return fmt.Sprint(err)
		},
		"Dial": func(p *wayouttest.Proxy, s *wayouttest.Server) string {
			return get(&http.Transport{DialContext: p.Dial}, s.URL)
		},
		"Dial, by name": func(p *wayouttest.Proxy, _ *wayouttest.Server) string {
			return get(&http.Transport{DialContext: p.Dial}, "https://cloud.test")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, wayouttest.Options{})
			server := p.Serve("cloud.test", fakeKeystone)
			wantText(t, get(through(t, p.URL(), p.CA), server.URL), "200 OK")
			wantText(t, p.Check("cloud.test"), "<nil>")
			for range 2 {
				if got := direct(p, server); got == "<nil>" || strings.Contains(got, "200 OK") {
					t.Errorf("the direct client got through: %s", got)
				}
			}
			want := "wayouttest: a client went around the proxy, and dialled cloud.test; build it with the proxy's settings"
			if diff := cmp.Diff(want, fmt.Sprint(p.Check("cloud.test"))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDialConnectsOnlyToLoopbackAndBlamesOnlyWhatLeavesTheCluster(t *testing.T) {
	p := start(t, wayouttest.Options{})
	p.ServeAPI(fakeKeystone)
	own := strings.TrimPrefix(p.String(), "http://")
	for address, want := range map[string]string{
		own: "<nil>",
		strings.Replace(own, "127.0.0.1", "localhost", 1): "<nil>",
		"233.252.0.1:443":  "<nil>",
		"db.shop.svc:5432": "inside the cluster",
		"no-port.test":     "missing port",
	} {
		conn, err := p.Dial(t.Context(), "tcp", address)
		wantText(t, err, want)
		if err == nil {
			if !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
				t.Errorf("%s led to %v", address, conn.RemoteAddr())
			}
			conn.Close()
		}
	}
	wantText(t, p.Check(), "<nil>")

	_, err := p.Dial(t.Context(), "tcp", "other.test:443")
	wantText(t, err, "other.test:443 is unreachable without the proxy")
	wantText(t, p.Check(), "went around the proxy, and dialled other.test:443")
}

func TestCheckWantsExactlyTheHostsThatWereReached(t *testing.T) {
	p := start(t, wayouttest.Options{})
	rt := through(t, p.URL(), p.CA)
	p.Serve("idle.test", fakeKeystone)
	var clients sync.WaitGroup
	for _, name := range []string{"b.test", "a.test"} {
		clients.Go(func() { wantText(t, get(rt, p.Serve(name, fakeKeystone).URL), "200 OK") })
	}
	clients.Wait()
	p.Close()

	if diff := cmp.Diff([]string{"a.test", "b.test"}, p.Hosts()); diff != "" {
		t.Error(diff)
	}
	wantText(t, p.Check("b.test", "a.test"), "<nil>")
	wantText(t, p.Check("a.test", "b.test", "idle.test"), "idle.test was not reached through the proxy: no client asked")
	wantText(t, p.Check("a.test"), "b.test was reached through the proxy, but was not expected")
	wantText(t, p.Check("a.test", "b.test", "typo.test"), "typo.test was not reached through the proxy: Serve was not called")
}

func TestCloseEndsARunningRequest(t *testing.T) {
	p := start(t, wayouttest.Options{})
	running, answer := make(chan struct{}), make(chan string)
	server := p.Serve("cloud.test", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(running)
		<-r.Context().Done()
	}))
	rt := through(t, p.URL(), p.CA)
	go func() { answer <- get(rt, server.URL) }()
	<-running
	p.Close()
	wantText(t, <-answer, `Get "https://`)
}

func TestProxyPrintsWithoutItsPassword(t *testing.T) {
	p := start(t, wayouttest.Options{RequirePassword: true})
	u, err := url.Parse(p.URL())
	if err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	if printed := fmt.Sprintf("%v %+v %#v", p, p, p); strings.Contains(printed, password) {
		t.Errorf("the password is empty, or shows in %s", printed)
	}
}

func TestMisusePanicsWithTheCause(t *testing.T) {
	p := start(t, wayouttest.Options{})
	p.Serve("cloud.test", fakeKeystone)
	for want, misuse := range map[string]func(){
		`"example.com" is not a host name`:    func() { p.Serve("example.com", fakeKeystone) },
		`"cloud.test:443" is not a host name`: func() { p.Serve("cloud.test:443", fakeKeystone) },
		"cloud.test is already served":        func() { p.Serve("cloud.test", fakeKeystone) },
		"nil.test needs a handler":            func() { p.Serve("nil.test", nil) },
		"API server needs a handler":          func() { p.ServeAPI(nil) },
		"needs at least one host":             func() { p.CA.Issue() },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { wantText(t, recover(), want) }()
			misuse()
		})
	}
}
