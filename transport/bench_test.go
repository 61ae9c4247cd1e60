package transport_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/wayout/wayout/transport"
)

// BenchmarkRequest sends requests through a tunnel that stays open. The time
// and allocations include the proxy's and the server's, alike on both sides.
func BenchmarkRequest(b *testing.B) {
	for _, tt := range []struct {
		name, protocol string
		entries        int
	}{{"h1-12", "http/1.1", 12}, {"h1-10000", "http/1.1", 10000}, {"h2-12", "h2", 12}} {
		f := newFixture(b)
		secure := f.ca.Server("cloud.test")
		secure.NextProtos = []string{tt.protocol}
		f.Serve("cloud.test:443", secure, echo)
		var list strings.Builder
		for i := range tt.entries / 2 {
			fmt.Fprintf(&list, ".team-%d.corp.test,10.%d.%d.0/24,", i, i/256, i%256)
		}
		f.use("proxy.test:3128", list.String())
		peer := (&httpproxy.Config{HTTPSProxy: "proxy.test:3128", NoProxy: list.String()}).ProxyFunc()
		bare := &http.Transport{
			Proxy:       func(r *http.Request) (*url.URL, error) { return peer(r.URL) },
			DialContext: f.Dial, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: f.ca.Pool},
		}
		b.Cleanup(bare.CloseIdleConnections)

		req, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, "https://cloud.test/", nil)
		ours := f.transport(transport.Options{})
		send := func(b *testing.B, rt http.RoundTripper) time.Duration {
			start := time.Now()
			resp, err := rt.RoundTrip(req)
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
			return time.Since(start)
		}
		for name, rt := range map[string]http.RoundTripper{"wayout": ours, "bare": bare} {
			b.Run(tt.name+"/"+name, func(b *testing.B) {
				send(b, rt) // opens the connection
				for b.Loop() {
					send(b, rt)
				}
			})
		}
		// Taking turns cancels the machine's drift, which is larger than the difference.
		b.Run(tt.name+"/paired", func(b *testing.B) {
			pair, spent := [2]http.RoundTripper{ours, bare}, [2]time.Duration{}
			send(b, ours)
			send(b, bare)
			for b.Loop() {
				for i, rt := range pair {
					spent[i] += send(b, rt)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "bare/wayout")
		})
	}
}
