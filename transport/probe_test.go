package transport_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func ExampleProbe() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	u, _ := url.Parse(server.URL)
	t, err := transport.New(exampleRouter(proxy.Config{}), transport.Options{})
	if err != nil {
		log.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	report := transport.Probe(ctx, t, u, transport.ProbeOptions{OtherRoute: true})
	for _, step := range report.Steps {
		fmt.Print(step.Stage, " ")
	}
	fmt.Println(report.Status, report.Err)
	// Output: route dial request 404 <nil>
}

func TestProbe(t *testing.T) {
	const tunnel = "route dial proxy-auth connect "
	withHeaders := func(status int, pairs ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(pairs[0], pairs[1])
			w.WriteHeader(status)
		}
	}
	for _, tt := range []struct {
		name, list string
		arrange    func(f *fixture, far *simnet.Network, p *simnet.Proxy)

		steps, advice, interception, issuer string
		skew                                time.Duration
	}{
		{name: "healthy", steps: tunnel + "target-tls request", issuer: "CN=Test CA"},
		{
			name:   "wrong password",
			steps:  "route dial proxy-auth!",
			advice: "direct works",
			arrange: func(_ *fixture, _ *simnet.Network, p *simnet.Proxy) {
				p.Allow = func(string) bool { return false }
			},
		},
		{
			name:   "missing entry",
			steps:  "route dial proxy-auth connect!",
			advice: `direct works: add "cloud.test" to NO_PROXY`,
			arrange: func(_ *fixture, _ *simnet.Network, p *simnet.Proxy) {
				p.Deny = []string{"cloud.test:443"}
			},
		},
		{
			name:   "entry too wide",
			list:   ".test",
			steps:  "route dial!",
			advice: `only the proxy works: remove ".test" from NO_PROXY`,
			arrange: func(f *fixture, _ *simnet.Network, _ *simnet.Proxy) {
				f.Alias("cloud.test:443", "127.0.0.1:0")
			},
		},
		{
			name:   "several entries too wide",
			list:   ".test,other.test,cloud.test",
			steps:  "route dial!",
			advice: `remove "cloud.test" and ".test" from NO_PROXY`,
			arrange: func(f *fixture, _ *simnet.Network, _ *simnet.Proxy) {
				f.Alias("cloud.test:443", "127.0.0.1:0")
			},
		},
		{
			name:  "a failing gateway is no way out",
			list:  ".test",
			steps: "route dial!",
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				f.Alias("cloud.test:443", "127.0.0.1:0")
				far.Serve("cloud.test:443", f.ca.Server("cloud.test"), withHeaders(502, "Server", "gateway"))
			},
		},
		{
			name:         "refusal inside TLS, private CA direct",
			steps:        "route dial proxy-auth connect!",
			issuer:       "CN=Test CA",
			interception: "CN=Private",
			advice:       `direct works: add "cloud.test" to NO_PROXY; the certificate there, issued by "CN=Private", must be trusted too`,
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				far.Serve("cloud.test:443", f.ca.Server("cloud.test"), withHeaders(403, "X-Squid-Error", "ERR_ACCESS_DENIED"))
				f.Serve("cloud.test:443", simnet.NewCA("Private").Server("cloud.test"), echo)
			},
		},
		{
			name:         "untrusted interception",
			steps:        tunnel + "target-tls!",
			advice:       "direct works",
			interception: `directly, the certificate's issuer is "CN=Test CA"`,
			issuer:       "CN=Corp [2J",
			arrange: func(_ *fixture, far *simnet.Network, _ *simnet.Proxy) {
				far.Serve("cloud.test:443", simnet.NewCA("Corp\x1b[2J").Server("cloud.test"), echo)
			},
		},
		{
			name:   "private CA on both routes",
			steps:  tunnel + "target-tls!",
			issuer: "CN=Private",
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				secure := simnet.NewCA("Private").Server("cloud.test")
				far.Serve("cloud.test:443", secure, echo)
				f.Serve("cloud.test:443", secure, echo)
			},
		},
		{
			name:         "trusted interception",
			steps:        tunnel + "target-tls request",
			interception: "headers",
			issuer:       "CN=Test CA",
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				far.Serve("cloud.test:443", f.ca.Server("cloud.test"), withHeaders(200, "Via", "1.1 p.test"))
			},
		},
		{
			name:         "refusal inside TLS",
			steps:        "route dial proxy-auth connect!",
			advice:       "direct works",
			issuer:       "CN=Test CA",
			interception: "headers",
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				far.Serve("cloud.test:443", f.ca.Server("cloud.test"), withHeaders(403, "X-Squid-Error", "ERR_ACCESS_DENIED"))
			},
		},
		{
			name:   "clock behind",
			steps:  tunnel + "target-tls request",
			issuer: "CN=Test CA",
			skew:   time.Hour,
			arrange: func(f *fixture, far *simnet.Network, _ *simnet.Proxy) {
				far.Serve("cloud.test:443", f.ca.Server("cloud.test"),
					withHeaders(200, "Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)))
			},
		},
		{
			name:   "expired",
			list:   "*",
			steps:  "route dial target-tls!",
			advice: "only the proxy works",
			issuer: "CN=Test CA",
			arrange: func(f *fixture, _ *simnet.Network, _ *simnet.Proxy) {
				f.Serve("cloud.test:443", &tls.Config{
					Certificates: []tls.Certificate{f.ca.IssueAt(time.Now().Add(-48*time.Hour), "cloud.test")},
				}, echo)
			},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f, far := newFixture(t), new(simnet.Network)
			defer far.Close()
			far.Serve("cloud.test:443", f.ca.Server("cloud.test"), echo)
			p := &simnet.Proxy{Network: far}
			if tt.arrange != nil {
				tt.arrange(f, far, p)
			}
			f.Alias("p.test:1", p.Start(""))
			f.use("u:SECRET@p.test:1", tt.list)
			tr, u := f.transport(transport.Options{}), &url.URL{Scheme: "https", Host: "cloud.test"}

			if alone := transport.Probe(t.Context(), tr, u, transport.ProbeOptions{}); alone.Other != nil || len(f.Dialled()) != 1 {
				t.Errorf("unasked, it dialled %v", f.Dialled())
			}
			r := transport.Probe(t.Context(), tr, u, transport.ProbeOptions{OtherRoute: true})
			var steps []string
			for _, step := range r.Steps {
				steps = append(steps, string(step.Stage)+map[bool]string{true: "!"}[step.Failed])
			}
			has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
			if strings.Join(steps, " ") != tt.steps || (r.Err != nil) != strings.HasSuffix(tt.steps, "!") || !has(r.Advice, tt.advice) ||
				!has(r.Interception, tt.interception) || (r.ClockSkew-tt.skew).Abs() > time.Minute ||
				(r.Certificate == nil) != (tt.issuer == "") || r.Certificate != nil && r.Certificate.Issuer != tt.issuer {
				t.Errorf("steps %v, certificate %+v, in %+v", steps, r.Certificate, r)
			}
			if o := r.Other; o != nil && (o.Reason != "" || o.Rule != "" ||
				o.Err != nil && !strings.HasPrefix(o.Err.Error(), "wayout: cloud.test:443 direct: target-tls: ")) {
				t.Errorf("the other route cites rules that nobody wrote: %+v", o)
			}
			if !simnet.Eventually(func() bool { return f.Open() == 0 }) || strings.Contains(fmt.Sprintf("%+v", r), "SECRET") {
				t.Errorf("%d connections stay open after %+v", f.Open(), r)
			}
		})
	}
}

func TestTheOtherRouteLearnsOnlyTheHost(t *testing.T) {
	for name, tt := range map[string]struct {
		scheme, port, list string
		clientAuth         tls.ClientAuthType
		want               []string
	}{
		"plain, by the proxy":     {"http", "80", ".test", tls.NoClientCert, []string{"/ 0"}},
		"plain, direct":           {"http", "80", "", tls.NoClientCert, []string{"/ 0"}},
		"TLS, by the proxy":       {"https", "443", ".test", tls.RequestClientCert, []string{"/ 0"}},
		"TLS, direct":             {"https", "443", "", tls.RequestClientCert, []string{"/ 0"}},
		"a certificate is needed": {"https", "443", ".test", tls.RequireAnyClientCert, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f, far := newFixture(t), new(simnet.Network)
			defer far.Close()
			var secure *tls.Config
			if tt.scheme == "https" {
				secure = f.ca.Server("cloud.test")
				secure.ClientAuth = tt.clientAuth
			}
			requests := make(chan string, 2)
			record := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				certificates := 0
				if r.TLS != nil {
					certificates = len(r.TLS.PeerCertificates)
				}
				requests <- fmt.Sprint(r.URL.RequestURI(), r.Header.Get("Authorization"), " ", certificates)
			})
			if address := "cloud.test:" + tt.port; tt.list == "" {
				f.Serve(address, secure, record)
				f.Alias("p.test:1", "127.0.0.1:0")
			} else {
				far.Serve(address, secure, record)
				f.Alias(address, "127.0.0.1:0")
				f.Alias("p.test:1", (&simnet.Proxy{Network: far}).Start(""))
			}
			rules, err := proxy.Config{HTTPProxy: "p.test:1", HTTPSProxy: "p.test:1", NoProxy: tt.list, TrustedCA: f.ca.PEM}.Compile()
			if err != nil {
				t.Fatal(err)
			}
			own := &tls.Config{Certificates: []tls.Certificate{f.ca.Issue("me")}}
			base := &http.Transport{DialContext: f.Dial, TLSClientConfig: own}
			tr, err := transport.Wrap(base, proxy.NewRouter(rules), transport.Options{})
			if err != nil {
				t.Fatal(err)
			}
			u := &url.URL{Scheme: tt.scheme, User: url.UserPassword("u", "SECRET"), Host: "cloud.test", Path: "/SECRET", RawQuery: "SECRET"}
			report := transport.Probe(t.Context(), tr, u, transport.ProbeOptions{OtherRoute: true})
			var got []string
			for len(requests) > 0 {
				got = append(got, <-requests)
			}
			if diff := cmp.Diff(tt.want, got); diff != "" || !strings.Contains(report.Advice, "works") {
				t.Errorf("the advice is %q; requests and their certificates (-want +got):\n%s", report.Advice, diff)
			}
		})
	}
}
