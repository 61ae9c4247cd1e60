package transport_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{"h2", "http/1.1"} {
		t.Run(protocol, func(t *testing.T) { test(t, protocol) })
	}
}

func TestRequestInFlightFinishesOnTheOldRoute(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		f := newFixture(t)
		finish := make(chan struct{})
		secure := f.ca.Server("cloud.test")
		secure.NextProtos = []string{protocol}
		f.Serve("cloud.test:443", secure, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/watch" {
				w.(http.Flusher).Flush()
				<-finish
			}
			fmt.Fprint(w, "done")
		}))
		tr := f.transport(transport.Options{})
		watch, err := (&http.Client{Transport: tr}).Get("https://cloud.test/watch")

		f.use("proxy.test:3128", "cloud.test")
		f.get(tr, "https://cloud.test", "done")
		if got := f.Dialled(); !slices.Equal(got, []string{"proxy.test:3128", "cloud.test:443"}) {
			t.Errorf("dialled %v", got)
		}
		close(finish)
		if got, err := read(watch, err); got != "done" {
			t.Errorf("the watch got %q, %v", got, err)
		}
		if !simnet.Eventually(func() bool { return f.Open() == 1 }) {
			t.Errorf("%d connections are open, want only the new one", f.Open())
		}
	})
}

func TestRulesAndRootsFlipUnderLoad(t *testing.T) {
	t.Parallel()
	flipUnderLoad(t, 10, 20, 1000)
}

// flipUnderLoad changes the rules while workers send requests.
//
// Each version of the rules has its own proxy, which leads to its own server
// with its own CA. So an answer shows which rules and roots the request used.
func flipUnderLoad(t *testing.T, flips, workers, requests int) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		f := newFixture(t)
		var versions []proxy.Config
		for v := range flips + 1 {
			far, ca := new(simnet.Network), simnet.NewCA(fmt.Sprint("CA ", v))
			t.Cleanup(far.Close)
			secure := ca.Server("cloud.test")
			secure.NextProtos, secure.CurvePreferences = []string{protocol}, []tls.CurveID{tls.CurveP256} // the cheapest handshake
			server := far.Serve("cloud.test:443", secure,
				http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, v) }))
			c := proxy.Config{HTTPSProxy: fmt.Sprint("p.test:", v+1), TrustedCA: ca.PEM}
			f.Alias(c.HTTPSProxy, (&simnet.Proxy{Network: far}).Start(""))
			if v == flips/2 {
				c.NoProxy = "cloud.test"
				f.Alias("cloud.test:443", server.Listener.Addr().String())
			}
			versions = append(versions, c)
		}
		f.store(versions[0])
		tr := f.transport(transport.Options{})

		var (
			version atomic.Int64
			wg      sync.WaitGroup
		)
		work := make(chan struct{})
		for range workers {
			wg.Go(func() {
				for range work {
					least := int(version.Load())
					body, err := fetch(tr, "https://cloud.test")
					if got, _ := strconv.Atoi(body); err != nil || got < least {
						t.Errorf("begun under version %d: got %q, %v", least, body, err)
					}
				}
			})
		}
		for i := range requests {
			if work <- struct{}{}; i%(requests/flips) == requests/flips/2 {
				f.store(versions[version.Load()+1])
				version.Add(1)
			}
		}
		close(work)
		wg.Wait()
		f.get(tr, "https://cloud.test", strconv.Itoa(flips))
		if !simnet.Eventually(func() bool { tr.CloseIdleConnections(); return f.Open() == 0 }) {
			t.Errorf("%d connections stay open", f.Open())
		}
	})
}

func TestCAFileFollowsAVolume(t *testing.T) {
	t.Parallel() // It waits a second for the file to be read again.
	f, dir := newFixture(t), t.TempDir()
	f.store(proxy.Config{HTTPSProxy: "proxy.test:3128"})
	mount := func(bundle []byte) {
		if err := simnet.Mount(dir, map[string][]byte{"ca.crt": bundle}); err != nil {
			t.Fatal(err)
		}
	}
	mount(f.ca.PEM)
	var reports []error
	tr := f.transport(transport.Options{
		CAFiles:       []string{filepath.Join(dir, "ca.crt")},
		OnReloadError: func(err error) { reports = append(reports, err) },
	})
	f.get(tr, "https://cloud.test", "HTTP/2.0")

	next := simnet.NewCA("Next CA")
	f.Serve("next.test:443", next.Server("next.test"), echo)
	mount(slices.Concat(next.PEM, next.PEM[:200]))
	for range 2 {
		tr.CloseIdleConnections()
		f.get(tr, "https://cloud.test", "HTTP/2.0")
	}
	if len(reports) != 1 || !strings.Contains(reports[0].Error(), "ca.crt: certificate 2 is cut short") {
		t.Errorf("reported %v", reports)
	}
	_, err := fetch(tr, "https://next.test")
	e := failure(t, err, transport.StageTargetTLS, "Next CA", "cut short")
	if e.HintCode != "unknown-ca" || !strings.HasSuffix(e.Hint, "trusted CAs; "+e.Notes) {
		t.Errorf("the hint %q is %q, with the notes %q", e.HintCode, e.Hint, e.Notes)
	}

	// The open connection was trusted under a CA that is now gone.
	mount(next.PEM)
	if !simnet.Eventually(func() bool { _, err = fetch(tr, "https://cloud.test"); return err != nil }) {
		t.Error("the old CA is still trusted")
	}
	f.get(tr, "https://next.test", "HTTP/2.0")
}

func TestNewConnectionReadsTheCAFileAtOnce(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	f.store(proxy.Config{})
	mount := func(bundle []byte) {
		if err := simnet.Mount(dir, map[string][]byte{"ca.crt": bundle}); err != nil {
			t.Fatal(err)
		}
	}
	mount(simnet.NewCA("Old CA").PEM)
	tr := f.transport(transport.Options{CAFiles: []string{filepath.Join(dir, "ca.crt")}})
	f.get(tr, "http://cloud.test", "HTTP/1.1")
	mount(f.ca.PEM)
	f.get(tr, "https://cloud.test", "HTTP/2.0")

	mount([]byte("broken"))
	f.Listen("hangup.test:443", func(net.Conn) {})
	_, err := fetch(tr, "https://hangup.test")
	e := failure(t, err, transport.StageTargetTLS, "ca.crt")
	if e.HintCode != "ca-file-broken" || e.Notes != e.Hint {
		t.Errorf("the hint %q is %q, with the notes %q", e.HintCode, e.Hint, e.Notes)
	}
}

func TestUpgradeTunnelsOnHTTP1(t *testing.T) {
	f := newFixture(t)
	upgrade := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: test\r\n\r\nswitched")
			conn.Close()
		}
	})
	f.Serve("ws.test:443", f.ca.Server("ws.test"), upgrade)
	f.Serve("ws.test:80", nil, upgrade)
	for i, target := range []string{"https://ws.test", "http://ws.test"} {
		req, _ := http.NewRequest(http.MethodGet, target, nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"test"}}
		got, err := read(f.transport(transport.Options{}).RoundTrip(req))
		if got != "switched" || f.proxy.Requests()[i].Method != http.MethodConnect {
			t.Errorf("%s: got %q, %v", target, got, err)
		}
	}
}
