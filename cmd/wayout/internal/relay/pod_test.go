package relay

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
)

// podWithAlias returns a pod with no DNS, whose hosts file has alias.test at loopback.
func (f *fixture) podWithAlias() *podroute.Pod {
	hosts := filepath.Join(f.TempDir(), "hosts")
	f.check(os.WriteFile(hosts, []byte("127.0.0.1 alias.test\n"), 0o600))
	return podroute.Open(podroute.Options{ResolvConf: os.DevNull, Hosts: hosts})
}

func TestSidecarServesEveryUserOfItsPod(t *testing.T) {
	f, ca := newFixture(t), simnet.NewCA("proxy")
	own, err := url.Parse(f.network.Serve("outside.test:3000", nil, http.HandlerFunc(describeRequest)).URL)
	f.check(err)
	f.network.Serve("outside.test:443", ca.Server("outside.test"), http.HandlerFunc(describeRequest))
	upstream := &simnet.Proxy{Network: f.network}
	f.options.InPod, f.options.Pod, f.options.Route.CA = true, f.podWithAlias(), ca.PEM
	f.listen(Guests{}, proxy.Config{AllProxy: upstream.Start("proxy.test:3128")})
	for _, line := range []string{
		"GET " + own.String(), "CONNECT localhost:" + own.Port(), "GET http://alias.test:" + own.Port(), "CONNECT alias.test:" + own.Port(),
		"GET https://outside.test/", // as BusyBox's wget asks
	} {
		f.open(bareHead(line)).fetch(line)
	}
	node := f.open("CONNECT outside.test:3000 HTTP/1.1\r\nhost: outside.test:3000\r\n\r\nGET / HTTP/1.1\r\nhost: outside.test:3000\r\n\r\n")
	node.response(200)
	node.response(200)
	if diff := cmp.Diff([]string{"CONNECT outside.test:443", "GET http://outside.test:3000/"}, seen(upstream)); diff != "" {
		t.Error(diff)
	}
}

func TestSidecarListensOnlyOnLoopback(t *testing.T) {
	_, err := Listen(t.Context(), netip.MustParseAddrPort("0.0.0.0:0"), Guests{}, new(proxy.Router), Options{InPod: true})
	if err == nil || !strings.Contains(err.Error(), "other pods could reach") {
		t.Errorf("got %v", err)
	}
}

func TestGuestCannotReachThePodByAnAlias(t *testing.T) {
	f := newFixture(t)
	own, err := url.Parse(f.network.Serve("own.test:80", nil, http.HandlerFunc(describeRequest)).URL)
	f.check(err)
	f.options.Pod = f.podWithAlias()
	f.listen(everyLocalUser, proxy.Config{AllProxy: (&simnet.Proxy{Network: f.network}).Start("proxy.test:3128")})
	if body := f.rest(f.open(bareHead("CONNECT alias.test:" + own.Port())).response(403).Body); !strings.Contains(body, "hosts file") {
		t.Errorf("got %q", body)
	}
}

func TestClientsPastTheLimitAreRefused(t *testing.T) {
	f := newFixture(t)
	f.options.InPod, f.options.Pod, f.options.MaxClients = true, f.podWithAlias(), 1
	f.listen(Guests{}, proxy.Config{})
	head := bareHead("CONNECT " + f.network.Listen("own.test:7", echo))
	first := f.open(head)
	first.response(200)
	f.open(head).response(503)
	if line := <-f.failures; !strings.Contains(line, "memory limit") {
		t.Errorf("logged %q", line)
	}
	first.send("still open")
	f.expect(first, "still open")
	first.conn.Close()
	simnet.Eventually(func() bool { return f.admitted.Load() == 0 })
	f.open(head).response(200)
}

func TestServiceDeliversALastUploadAtClose(t *testing.T) {
	const size = 1 << 20
	f, got := newFixture(t), make(chan int64, 1)
	f.options.InPod, f.options.Pod = true, f.podWithAlias()
	s, _ := f.listen(Guests{}, proxy.Config{})
	c := f.open(bareHead("CONNECT " + f.network.Listen("own.test:7", func(conn net.Conn) {
		n, _ := io.Copy(io.Discard, conn)
		got <- n
	})))
	c.response(200)
	c.send(strings.Repeat("x", size))
	c.conn.Close()
	if whole, n := s.Close(), <-got; !whole || n != size {
		t.Errorf("Close reported %v, and the server got %d bytes", whole, n)
	}
}
