package transport_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/transport"
)

// BenchmarkConnectWithCAFile opens a connection for each request, by turns. wayout reads
// a CA file of 220 KB each time, and net/http has the same roots in memory.
// x-bare is wayout's median speed, with net/http's as 1.
func BenchmarkConnectWithCAFile(b *testing.B) {
	f, path := newFixture(b), filepath.Join(b.TempDir(), "roots.pem")
	var bundle []byte
	for roots := truststore.BuiltInRoots(); len(bundle) < 220_000; roots = append(roots[1:], roots[0]) {
		bundle = append(bundle, truststore.PEM(roots[:1])...)
	}
	bundle = append(bundle, f.ca.PEM...)
	if err := os.WriteFile(path, bundle, 0o600); err != nil {
		b.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	pair := [2]http.RoundTripper{
		f.transport(transport.Options{CAFiles: []string{path}}),
		&http.Transport{
			Proxy:       http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"}),
			DialContext: f.Dial, ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: pool},
		},
	}
	req, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, "https://cloud.test/", nil)
	req.Close = true
	send := func(rt http.RoundTripper) time.Duration {
		start := time.Now()
		if _, err := read(rt.RoundTrip(req)); err != nil { //nolint:bodyclose // read does.
			b.Fatal(err)
		}
		return time.Since(start)
	}
	send(pair[0]) // loads the system's roots
	var spent [2][]time.Duration
	for first := 0; b.Loop(); first = 1 - first {
		for _, i := range []int{first, 1 - first} {
			spent[i] = append(spent[i], send(pair[i]))
		}
	}
	slices.Sort(spent[0])
	slices.Sort(spent[1])
	b.ReportMetric(spent[1][b.N/2].Seconds()/spent[0][b.N/2].Seconds(), "x-bare")
}
