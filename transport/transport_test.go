package transport_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/net/http2"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestEveryKindOfProxyCarriesEveryKindOfTraffic(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5", "socks5h"} {
		t.Run(scheme, func(t *testing.T) {
			f := newFixture(t)
			p := &simnet.Proxy{Network: f.Network, Allow: func(c string) bool { return c == "u:SECRET#" }}
			if scheme == "https" {
				p.TLS = f.ca.Server("p.test")
			}
			p.Start("p.test:1")
			f.Listen("db.test:5432", func(c net.Conn) {
				_, _ = io.WriteString(c, "first;")
				_, _ = io.Copy(c, c)
			})
			f.use(scheme+"://u:SECRET#@p.test:1", "")
			tr := f.transport(transport.Options{})

			f.get(tr, "https://cloud.test", "HTTP/2.0")
			f.get(tr, "http://cloud.test", "HTTP/1.1")
			conn, err := tr.DialTCP(t.Context(), "db.test:5432")
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "echo")
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
			if got, err := io.ReadAll(conn); string(got) != "first;echo" {
				t.Errorf("raw connection: got %q, %v", got, err)
			}
			if got := slices.Compact(f.Dialled()); !slices.Equal(got, []string{"p.test:1"}) {
				t.Errorf("dialled %v", got)
			}

			f.use(scheme+"://u:SECRET-wrong@p.test:1", "")
			for _, target := range []string{"https://cloud.test", "http://cloud.test"} {
				_, err = fetch(tr, target)
				_ = failure(t, err, transport.StageProxyAuth, "check the proxy's user name and password")
			}
		})
	}
}

func TestRefusalNamesTheCauseAndTheFix(t *testing.T) {
	f := newFixture(t)
	(&simnet.Proxy{Network: f.Network, Deny: []string{"10.0.0.1:6443"}}).Start("p.test:1")
	f.store(proxy.FromEnviron([]string{"https_proxy=u:SECRET@p.test:1", "no_proxy=.svc"}))
	_, err := fetch(f.transport(transport.Options{}), "https://10.0.0.1:6443/?token=SECRET")
	got := failure(t, err, transport.StageConnect, "10.0.0.1:6443", "p.test:1", "403 Forbidden", `add "10.0.0.1" to no_proxy`)
	want := transport.Route{Target: "10.0.0.1:6443", Proxy: "http://u:xxxxx@p.test:1", Reason: proxy.ReasonUnlisted}
	if got.Route != want || got.Status != 403 || got.Bypass != "10.0.0.1" {
		t.Errorf("got %#v", got)
	}
}

func TestDirectFailureSaysWhyItWasDirect(t *testing.T) {
	f := newFixture(t)
	stall := func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() }
	tr, _ := transport.Wrap(&http.Transport{DialContext: stall}, f.router, transport.Options{DialTimeout: 1})
	for via, want := range map[string]string{"proxy.test": `remove ".test" from NO_PROXY`, "": "no proxy is set"} {
		f.use(via, ".test")
		_, err := fetch(tr, "https://cloud.test")
		if e := failure(t, err, transport.StageDial, want); !e.Timeout() || !os.IsTimeout(err) {
			t.Errorf("not a timeout: %v", err)
		}
	}
}

func TestRequestBodiesArriveWhole(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"buffer": strings.NewReader("+body"),
		"stream": io.MultiReader(strings.NewReader("+body")),
	} {
		client := http.Client{Transport: newFixture(t).transport(transport.Options{})}
		if got, err := read(client.Post("https://cloud.test", "", body)); got != "HTTP/2.0+body" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWrapLeavesTheOriginalAlone(t *testing.T) {
	f := newFixture(t)
	own := simnet.NewCA("Own CA")
	f.Serve("own.test:443", own.Server("own.test"), echo)
	original := &http.Transport{DialContext: f.Dial, TLSClientConfig: &tls.Config{RootCAs: own.Pool}}
	if err := http2.ConfigureTransport(original); err != nil { // as client-go does
		t.Fatal(err)
	}
	defer original.CloseIdleConnections()
	wrapped, err := transport.Wrap(original, f.router, transport.Options{TrustExtraCAs: true})
	if err != nil {
		t.Fatal(err)
	}
	defer wrapped.CloseIdleConnections()

	f.get(wrapped, "https://own.test", "HTTP/2.0")
	f.get(original, "https://own.test", "HTTP/2.0")
	f.get(wrapped, "https://cloud.test", "HTTP/2.0")
	if _, err := fetch(original, "https://cloud.test"); err == nil {
		t.Error("the original trusts the extra CA")
	}
	if diff := cmp.Diff([]string{"proxy.test:3128", "own.test:443", "proxy.test:3128", "cloud.test:443"}, f.Dialled()); diff != "" {
		t.Errorf("dials (-want +got):\n%s", diff)
	}

	kept, _ := transport.Wrap(original, f.router, transport.Options{KeepRoots: true})
	_, err = fetch(kept, "https://cloud.test")
	_ = failure(t, err, transport.StageTargetTLS, `"CN=Test CA"`, "intercepting")

	unused := new(http.Transport)
	if _, err := transport.Wrap(unused, f.router, transport.Options{}); err != nil || unused.TLSClientConfig != nil ||
		unused.TLSNextProto != nil {
		t.Errorf("Wrap set up an unused transport: %v", err)
	}
}

type wrapper struct{ http.RoundTripper }

func TestBadArgumentsAreNamed(t *testing.T) {
	router := newFixture(t).router
	ownTLS := &http.Transport{DialTLSContext: new(tls.Dialer).DialContext}
	whole := simnet.NewCA("a").PEM
	for want, tt := range map[string]struct {
		rt      http.RoundTripper
		options transport.Options
	}{
		"inside transport_test.wrapper": {rt: wrapper{http.DefaultTransport}},
		"DialTLSContext":                {rt: ownTLS},
		"no PEM certificate":            {options: transport.Options{CA: []byte("SECRET")}},
		"certificate 2 is cut short":    {options: transport.Options{CA: slices.Concat(whole, whole[:100])}},
		"missing.pem":                   {options: transport.Options{CAFiles: []string{"missing.pem"}}},
		"path is empty":                 {options: transport.Options{CAFiles: []string{""}}},
		"login file: open missing":      {options: transport.Options{ProxyAuthFile: "missing"}},
		"negative":                      {options: transport.Options{DialTimeout: -1}},
		"X-Key in ConnectHeader":        {options: transport.Options{ConnectHeader: http.Header{"X-Key": {"SECRET\r\nHost: x"}}}},
	} {
		if _, err := transport.Wrap(tt.rt, router, tt.options); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := transport.New(nil, transport.Options{}); err == nil {
		t.Error("a nil router is accepted")
	}
}

func TestDialPlainFollowsHTTPProxy(t *testing.T) {
	f := newFixture(t)
	f.store(proxy.Config{HTTPProxy: "proxy.test:3128", HTTPSProxy: "other.test:1"})
	conn, err := f.transport(transport.Options{}).DialPlain(t.Context(), "cloud.test:80")
	if err != nil || conn.Close() != nil || f.proxy.Requests()[0].Host != "cloud.test:80" {
		t.Errorf("got %v after dialling %v", err, f.Dialled())
	}
}

func TestBadDialsNeverLeave(t *testing.T) {
	f := newFixture(t)
	tr := f.transport(transport.Options{})
	for _, target := range [][2]string{
		{"udp", "a.test:53"}, {"tcp", "a.test"}, {"tcp", "a.test:x"}, {"tcp", "a\r\nX-Injected:1"}, {"tcp", ""},
	} {
		_, err := tr.DialContext(t.Context(), target[0], target[1])
		_ = failure(t, err, transport.StageRoute)
	}
	if got := f.Dialled(); len(got) > 0 {
		t.Errorf("dialled %q", got)
	}
}

func TestProxyTLSHasItsOwnIdentity(t *testing.T) {
	f := newFixture(t)
	proxyCA := simnet.NewCA("Proxy CA")
	secure := proxyCA.Server("real-name.test")
	secure.ClientAuth, secure.ClientCAs = tls.RequireAndVerifyClientCert, proxyCA.Pool
	p := &simnet.Proxy{Network: f.Network, TLS: secure}
	p.Start("p.test:443")
	f.use("https://p.test", "")

	own := &tls.Config{RootCAs: proxyCA.Pool, ServerName: "real-name.test"}
	_, err := fetch(f.transport(transport.Options{ProxyTLS: own}), "https://cloud.test")
	_ = failure(t, err, transport.StageProxyTLS, "client certificate")

	own.Certificates = []tls.Certificate{proxyCA.Issue("me")}
	f.get(f.transport(transport.Options{
		ProxyTLS:      own,
		ConnectHeader: http.Header{"x-team": {"storage"}},
	}), "https://cloud.test", "HTTP/2.0")
	if got := p.Requests()[0].Header.Get("X-Team"); got != "storage" {
		t.Errorf("the CONNECT header is %q", got)
	}
}

func TestCredentialsRotate(t *testing.T) {
	dir := t.TempDir()
	var password string
	for name, options := range map[string]transport.Options{
		"file": {ProxyAuthFile: filepath.Join(dir, "auth")},
		"callback": {ProxyAuth: func(_ context.Context, via *url.URL) (*url.Userinfo, error) {
			if via.String() != "http://p.test:1" {
				return nil, errors.New("unexpected proxy")
			}
			return url.UserPassword("u", password), nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.use("stale:stale@p.test:1", "")
			var tr *transport.Transport
			for _, next := range []string{"one", "t%41:w o"} {
				password = next
				if err := simnet.Mount(dir, map[string][]byte{"auth": []byte("u:" + next + "\r\n")}); err != nil {
					t.Fatal(err)
				}
				(&simnet.Proxy{Network: f.Network, Allow: func(c string) bool { return c == "u:"+next }}).Start("p.test:1")
				if tr == nil {
					tr = f.transport(options)
				}
				f.get(tr, "https://cloud.test", "HTTP/2.0")
				f.get(tr, "http://cloud.test", "HTTP/1.1")
				tr.CloseIdleConnections()
			}
		})
	}
}

func TestFailedCredentialCallbackIsAnAuthFailure(t *testing.T) {
	locked := errors.New("the vault is locked")
	tr := newFixture(t).transport(transport.Options{
		ProxyAuth: func(context.Context, *url.URL) (*url.Userinfo, error) { return nil, locked },
	})
	for _, target := range []string{"https://cloud.test", "http://cloud.test"} {
		if _, err := fetch(tr, target); !errors.Is(failure(t, err, transport.StageProxyAuth), locked) {
			t.Errorf("the cause is lost: %v", err)
		}
	}
}

type resolver func(host string) string

func (r resolver) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	for addr := range strings.FieldsSeq(r(host)) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	if addrs == nil {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return addrs, nil
}

func TestResolverLetsBlocksCoverNames(t *testing.T) {
	for answer, want := range map[string][]string{
		"::ffff:10.0.0.7":    {"10.0.0.7:443"},
		"10.0.0.6 10.0.0.7":  {"10.0.0.6:443", "10.0.0.7:443"},
		"10.0.0.7 192.0.2.9": {"proxy.test:3128"},
		"127.0.0.1":          {"proxy.test:3128"},
		"":                   {"proxy.test:3128"},
	} {
		f := newFixture(t)
		f.Serve("10.0.0.7:443", f.ca.Server("cloud.test"), echo)
		f.use("proxy.test:3128", "10.0.0.0/8")
		next := answer
		tr := f.transport(transport.Options{Resolver: resolver(func(string) (now string) {
			now, next = next, "192.0.2.9" // a second look-up would lead elsewhere
			return now
		})})
		f.get(tr, "https://cloud.test", "HTTP/2.0")
		if diff := cmp.Diff(want, f.Dialled()); diff != "" {
			t.Errorf("answer %q (-want +got):\n%s", answer, diff)
		}
	}
}

func TestOneEventForEachRequestOrDial(t *testing.T) {
	f := newFixture(t)
	f.use("u:SECRET@proxy.test:3128", "cloud.test:80")
	var (
		events []transport.Event
		log    bytes.Buffer
	)
	tr := f.transport(transport.Options{
		Observe: func(e transport.Event) { events = append(events, e) },
		Logger:  slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	f.get(tr, "http://me:SECRET@cloud.test/SECRET?SECRET", "HTTP/1.1")
	_, err := tr.DialTCP(t.Context(), "gone.test:1")

	want := []transport.Event{
		{Route: transport.Route{Target: "cloud.test:80", Reason: "listed", Rule: "cloud.test:80"}, Status: 200},
		{
			Route:  transport.Route{Target: "gone.test:1", Proxy: "http://u:xxxxx@proxy.test:3128", Reason: "unlisted"},
			Stage:  "connect",
			Status: 502,
			Err:    err,
		},
	}
	if diff := cmp.Diff(want, events, cmpopts.EquateErrors(), cmpopts.IgnoreFields(transport.Event{}, "Duration")); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
	if text := log.String(); strings.Count(text, "\n") != 2 || !strings.Contains(text, "stage=connect") ||
		strings.Contains(text, "SECRET") {
		t.Errorf("the log is:\n%s", text)
	}
}

func TestKeptRouteIsResolvedByTheRulesThatKeepIt(t *testing.T) {
	f := newFixture(t)
	earlier := f.router.Load()
	f.use("other.test:3128", "10.0.0.0/8")
	cloud := &url.URL{Scheme: "https", Host: "cloud.test"}
	(*rules.Router)(f.router).SetTable(rules.Pin((*rules.Rules)(f.router.Load()), cloud, (*rules.Rules)(earlier)))
	f.get(f.transport(transport.Options{Resolver: resolver(func(string) string { return "10.0.0.7" })}), "https://cloud.test", "HTTP/2.0")
	if diff := cmp.Diff([]string{"proxy.test:3128"}, f.Dialled()); diff != "" {
		t.Errorf("dialled (-want +got):\n%s", diff)
	}
}
