package transport_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestHTTPTransportFollowsRulesAndCAs(t *testing.T) {
	f := newFixture(t)
	f.store(proxy.Config{HTTPSProxy: "proxy.test:3128", HTTPProxy: "proxy.test:3128"})
	concrete := f.transport(transport.Options{}).HTTPTransport()
	_, err := fetch(concrete, "https://cloud.test")
	_ = failure(t, err, transport.StageTargetTLS)

	f.use("proxy.test:3128", "")
	f.get(concrete, "https://cloud.test", "HTTP/2.0")
	f.get(concrete, "http://cloud.test", "HTTP/1.1")
	seen := f.proxy.Requests()
	if last := seen[len(seen)-1]; last.Method != http.MethodGet {
		t.Errorf("plain http reached the proxy as %s", last.Method)
	}

	f.use("gone.test:3128", "")
	_, err = fetch(concrete, "https://cloud.test")
	_ = failure(t, err, transport.StageDial, "gone.test")
}

func TestHTTPTransportHonoursWhatALibrarySets(t *testing.T) {
	own := simnet.NewCA("The library's CA")
	for name, change := range map[string]func(*http.Transport) *http.Transport{
		"roots":      func(t *http.Transport) *http.Transport { t.TLSClientConfig.RootCAs = own.Pool; return t },
		"a config":   func(t *http.Transport) *http.Transport { t.TLSClientConfig = &tls.Config{RootCAs: own.Pool}; return t },
		"in a clone": func(t *http.Transport) *http.Transport { t = t.Clone(); t.TLSClientConfig.RootCAs = own.Pool; return t },
		"the same proxy again": func(t *http.Transport) *http.Transport {
			t.TLSClientConfig.RootCAs, t.Proxy = own.Pool, http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
			return t
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Serve("git.test:443", own.Server("git.test"), echo)
			concrete := change(f.transport(transport.Options{}).HTTPTransport())
			defer concrete.CloseIdleConnections()
			f.get(concrete, "https://git.test", "HTTP/1.1")
			if seen := f.proxy.Requests(); len(seen) != 1 || seen[0].Host != "git.test:443" {
				t.Errorf("the proxy saw %v, want one tunnel", seen)
			}
			if _, err := fetch(concrete, "https://cloud.test"); !errors.As(err, new(*tls.CertificateVerificationError)) {
				t.Errorf("a server that the library's roots do not vouch for: %v", err)
			}
		})
	}
}

func TestTLSConfigVerifiesByTheCurrentCAs(t *testing.T) {
	f := newFixture(t)
	f.Serve("db.test:5432", f.ca.Server("db.test", "192.0.2.7"), echo)
	routed := f.transport(transport.Options{})
	shake := func(config *tls.Config) error {
		conn, err := routed.DialTCP(t.Context(), "db.test:5432")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		return tls.Client(conn, config).HandshakeContext(t.Context())
	}
	for name, valid := range map[string]bool{"db.test": true, "192.0.2.7": true, "other.test": false, "192.0.2.8": false, "": false} {
		f.store(proxy.Config{})
		if shake(routed.TLSConfig(name)) == nil {
			t.Errorf("%q passed before its CA was added", name)
		}
		f.use("proxy.test:3128", "")
		config := routed.TLSConfig(name)
		f.use("proxy.test:3128", "other.test") // new rules, with the same CA
		copied := &tls.Config{ServerName: config.ServerName, RootCAs: config.RootCAs, InsecureSkipVerify: config.InsecureSkipVerify}
		for kind, config := range map[string]*tls.Config{"as it is": config, "cloned": config.Clone(), "copied by field": copied} {
			if err := shake(config); (err == nil) != valid {
				t.Errorf("%q with its CA, %s: %v", name, kind, err)
			}
		}
		f.store(proxy.Config{})
		if shake(config) == nil {
			t.Errorf("%q passed after its CA was removed", name)
		}
	}

	f.use("proxy.test:3128", "")
	pinned := errors.New("not the pinned key")
	base := &http.Transport{TLSClientConfig: &tls.Config{VerifyConnection: func(state tls.ConnectionState) error {
		if len(state.VerifiedChains) == 0 {
			t.Error("the base's own check got no chain")
		}
		return pinned
	}}}
	wrapped, err := transport.Wrap(base, f.router, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err := shake(wrapped.TLSConfig("db.test")); !errors.Is(err, pinned) {
		t.Errorf("with the base's own check: %v", err)
	}
}

func TestObserveContextGetsTheCallersContext(t *testing.T) {
	type key struct{}
	f := newFixture(t)
	var got []string
	routed := f.transport(transport.Options{ObserveContext: func(ctx context.Context, e transport.Event) {
		value, _ := ctx.Value(key{}).(string)
		got = append(got, value+" "+e.Target)
	}})
	req, err := http.NewRequestWithContext(context.WithValue(t.Context(), key{}, "request"), http.MethodGet, "https://cloud.test", nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := read(routed.RoundTrip(req)); err != nil {
		t.Fatal(err)
	}
	_, _ = routed.DialTCP(context.WithValue(t.Context(), key{}, "dial"), "gone.test:1")
	if len(got) != 2 || got[0] != "request cloud.test:443" || got[1] != "dial gone.test:1" {
		t.Errorf("got %q", got)
	}
}

func TestACAAddedToHTTPTransportStaysThere(t *testing.T) {
	f := newFixture(t)
	own := simnet.NewCA("The library's CA")
	f.Serve("git.test:443", own.Server("git.test"), echo)
	routed := f.transport(transport.Options{})
	concrete := routed.HTTPTransport()
	defer concrete.CloseIdleConnections()
	concrete.TLSClientConfig.RootCAs.AppendCertsFromPEM(own.PEM)

	_, err := fetch(routed, "https://git.test")
	_ = failure(t, err, transport.StageTargetTLS)
	f.get(concrete, "https://git.test", "HTTP/1.1")
}

func TestHTTPTransportHonoursWhatALibraryReplaces(t *testing.T) {
	ca := simnet.NewCA("Clients")
	refused := errors.New("not the pinned key")
	for name, tt := range map[string]struct {
		change func(*tls.Config)
		want   string // the client's name as the server sees it, or empty for a failure
	}{
		"nothing":          {func(*tls.Config) {}, "base"},
		"the certificate":  {func(c *tls.Config) { c.Certificates[0] = ca.Issue("library") }, "library"},
		"the check":        {func(c *tls.Config) { c.VerifyConnection = func(tls.ConnectionState) error { return refused } }, ""},
		"the last version": {func(c *tls.Config) { c.MaxVersion = tls.VersionTLS11 }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			server := f.ca.Server("git.test")
			server.ClientAuth = tls.RequireAnyClientCert
			f.Serve("git.test:443", server, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
			}))
			base := &http.Transport{DialContext: f.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{
				Certificates: []tls.Certificate{ca.Issue("base")}, VerifyConnection: func(tls.ConnectionState) error { return nil },
			}}
			routed, err := transport.Wrap(base, f.router, transport.Options{})
			if err != nil {
				t.Fatal(err)
			}
			concrete := routed.HTTPTransport()
			tt.change(concrete.TLSClientConfig)
			if got, err := fetch(concrete, "https://git.test"); got != tt.want {
				t.Errorf("the library's client got %q, %v; want %q", got, err, tt.want)
			}
			if got, err := fetch(routed, "https://git.test"); got != "base" {
				t.Errorf("the other clients got %q, %v", got, err)
			}
		})
	}
}

func TestTLSConfigAfterALibraryEditsIt(t *testing.T) {
	f := newFixture(t)
	f.Serve("db.test:5432", f.ca.Server("db.test", "192.0.2.7"), echo)
	routed := f.transport(transport.Options{})
	for _, tt := range []struct {
		given, name string
		roots       *x509.CertPool
		clone, ok   bool
	}{
		{given: "", name: "db.test", clone: true, ok: true},
		{given: "db.test", name: "other.test", clone: true},
		{given: "db.test", name: "192.0.2.8", clone: true},
		{given: "db.test", name: "192.0.2.8"},
		{given: "192.0.2.7", name: "192.0.2.8"},
		{given: "", name: "192.0.2.7", ok: true},
		{given: "db.test", name: "db.test", roots: f.ca.Pool, ok: true},
		{given: "db.test", name: "db.test", roots: simnet.NewCA("Another CA").Pool},
		{given: "db.test", name: "db.test", roots: simnet.NewCA("Another CA").Pool, clone: true},
		{given: "db.test", name: "192.0.2.7", clone: true, ok: true},
	} {
		config := routed.TLSConfig(tt.given)
		if tt.clone {
			config = config.Clone()
		}
		config.ServerName = tt.name
		if tt.roots != nil {
			config.RootCAs = tt.roots
		}
		conn, err := routed.DialTCP(t.Context(), "db.test:5432")
		if err != nil {
			t.Fatal(err)
		}
		if err := tls.Client(conn, config).HandshakeContext(t.Context()); (err == nil) != tt.ok {
			t.Errorf("%+v: %v", tt, err)
		}
		conn.Close()
	}
}
