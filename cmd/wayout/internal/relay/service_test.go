package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
)

var everyLocalUser = Guests{Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

// listen points the fixture at a service, which dials for real. So these tests
// name nothing but their own servers on loopback, unless a proxy takes it.
func (f *fixture) listen(guests Guests, settings proxy.Config) (*Service, *proxy.Router) {
	rules, err := settings.Compile()
	f.check(err)
	router := proxy.NewRouter(rules)
	f.options.Failures = f.failures
	s, err := Listen(f.Context(), netip.MustParseAddrPort("127.0.0.1:0"), guests, router, f.options)
	f.check(err)
	s.addresses.lookUp = madeUpChecker("127.0.0.1:1").lookUp
	f.Relay = s.relay
	go s.Serve()
	f.Cleanup(func() { s.Shutdown(f.Context()) })
	return s, router
}

func bareHead(line string) string { return line + " HTTP/1.1\r\nHost: unused\r\n\r\n" }

// madeUpChecker is one on a machine that has 192.0.2.2, and looks nothing up.
func madeUpChecker(self string) *addressChecker {
	names := map[string][]netip.Addr{"home.test": {netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("::ffff:127.0.0.1")}}
	return &addressChecker{
		self:    netip.MustParseAddrPort(self),
		lookUp:  func(_ context.Context, _, host string) ([]netip.Addr, error) { return names[host], nil },
		isLocal: func(addr netip.Addr) (bool, error) { return addr.String() == "192.0.2.2", nil },
	}
}

func TestWhoIsAGuest(t *testing.T) {
	network := Guests{Networks: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	from := netip.MustParseAddr
	for name, tt := range map[string]struct {
		guests Guests
		peer   peer
		advice string // empty for a guest
	}{
		"on the network":           {network, peer{addr: from("192.0.2.7")}, ""},
		"off the network":          {network, peer{addr: from("198.51.100.7")}, "--allow with its network"},
		"a user, from the network": {network, peer{from("192.0.2.2"), true, 7, true}, "--allow-user 7"},
		"a listed user":            {Guests{Users: []int{7}}, peer{from("127.0.0.1"), true, 7, true}, ""},
		"an unknown is not root":   {Guests{Users: []int{0}}, peer{addr: from("127.0.0.1"), local: true}, "cannot tell"},
		"every user":               {everyLocalUser, peer{addr: from("::1"), local: true}, ""},
		"every user, not a host":   {everyLocalUser, peer{addr: from("192.0.2.7")}, "--allow with its network"},
	} {
		err := tt.guests.admit(tt.peer)
		if (err == nil) != (tt.advice == "") || !strings.Contains(fmt.Sprint(err), tt.advice) {
			t.Errorf("%s: got %v, want %q", name, err, tt.advice)
		}
	}
}

// This test opens no socket.
func TestWhereAGuestMayBeConnected(t *testing.T) {
	g := madeUpChecker("0.0.0.0:3128")
	direct := guestTarget{host: "name.test", port: "80"}
	for _, tt := range []struct {
		target      guestTarget
		dialled, to string
		want        error
	}{
		{direct, "name.test:80", "203.0.113.1:80", nil},
		{direct, "name.test:80", "127.9.9.9:80", errOffLimits},
		{direct, "name.test:80", "[::1]:80", errOffLimits},
		{direct, "name.test:80", "0.0.0.0:80", errOffLimits},
		{direct, "name.test:80", "[::]:80", errOffLimits},
		{direct, "name.test:80", "169.254.1.1:80", errOffLimits},
		{direct, "name.test:80", "[::ffff:169.254.1.1]:80", errOffLimits},
		{direct, "name.test:80", "[fe80::1%eth0]:80", errOffLimits},
		{direct, "name.test:80", "100.100.100.200:80", errOffLimits},
		{direct, "name.test:80", "[fd00:ec2::254]:80", errOffLimits},
		{direct, "name.test:80", "192.0.2.2:80", errOffLimits},
		{guestTarget{"name.test", "80", true}, "127.0.0.1:80", "127.0.0.1:80", errOffLimits},
		{direct, "proxy.test:80", "127.0.0.1:80", nil},
		{direct, "proxy.test:3128", "192.0.2.2:3128", ErrLoop},
		{guestTarget{host: "home.test", port: "80"}, "proxy.test:8080", "127.0.0.1:8080", errOffLimits},
	} {
		ctx := context.WithValue(t.Context(), targetKey{}, tt.target)
		if got := g.checkGuestDial(ctx, tt.dialled, netip.MustParseAddrPort(tt.to)); !errors.Is(got, tt.want) {
			t.Errorf("%v, dialling %s at %s: got %v, want %v", tt.target, tt.dialled, tt.to, got, tt.want)
		}
	}
}

func TestServiceRefusesAStranger(t *testing.T) {
	f := newFixture(t)
	f.listen(Guests{}, proxy.Config{})
	f.open(bareHead("GET /")).response(http.StatusForbidden)
	if line := <-f.failures; !strings.Contains(line, "refused a client") {
		t.Errorf("logged %q", line)
	}
}

func TestGuestReachesAProxyOnThisMachineButNothingElse(t *testing.T) {
	f := newFixture(t)
	local := f.network.Listen("upstream", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	_, port, _ := net.SplitHostPort(local)
	f.listen(everyLocalUser, proxy.Config{HTTPProxy: local, HTTPSProxy: local})
	f.open(bareHead("CONNECT outside.test:443")).response(http.StatusOK)
	for _, host := range []string{
		"127.0.0.1", "localhost", "LocalHost.", "a.localhost", "[::1]", "[::ffff:127.0.0.1]", "[::ffff:7f00:1]", "0.0.0.0", "[::]", "",
		"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "home.test",
	} {
		for _, line := range []string{"CONNECT %s:%s", "GET http://%s:%s/"} {
			t.Log(line, host)
			f.open(bareHead(fmt.Sprintf(line, host, port))).response(http.StatusForbidden)
		}
	}
}

// If the refusal counted against the proxy, one guest could send every other's traffic direct.
func TestARefusedTargetDoesNotMakeAScriptsProxyDead(t *testing.T) {
	f := newFixture(t)
	answering := func(name, status string) *url.URL {
		return &url.URL{Scheme: "http", Host: f.network.Listen(name, func(conn net.Conn) {
			_, _ = io.WriteString(conn, "HTTP/1.1 "+status+"\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		})}
	}
	proxies := []*url.URL{answering("main", "200 OK"), answering("standby", "503 Standby")}
	f.options.Route.PAC = func(context.Context, *url.URL) ([]*url.URL, error) { return proxies, nil }
	f.listen(everyLocalUser, proxy.Config{})

	f.open(bareHead("CONNECT home.test:443")).response(http.StatusForbidden)
	if line := <-f.failures; strings.Contains(line, proxies[1].Host) {
		t.Errorf("the standby was tried: %s", line)
	}
	f.open(bareHead("CONNECT outside.test:443")).response(http.StatusOK)
}

func TestServiceNeverDialsItself(t *testing.T) {
	f := newFixture(t)
	f.options.fromOwnUser = func(net.Conn) bool { return true }
	s, router := f.listen(Guests{}, proxy.Config{})
	f.open(bareHead("CONNECT " + s.Addr())).response(http.StatusLoopDetected)

	rules, err := proxy.Config{HTTPProxy: s.Addr()}.Compile()
	f.check(err)
	router.Store(rules)
	f.open(bareHead("GET http://outside.test/")).response(http.StatusLoopDetected)
	s.Shutdown(t.Context())
	if _, err := Listen(t.Context(), s.addresses.self, Guests{}, router, Options{}); !errors.Is(err, ErrLoop) {
		t.Errorf("at the start: got %v, want ErrLoop", err)
	}
}

func TestShutdownWaitsForATunnelUntilItsContextEnds(t *testing.T) {
	for _, clientEnds := range []bool{true, false} {
		f := newFixture(t)
		f.options.fromOwnUser = func(net.Conn) bool { return true }
		s, _ := f.listen(Guests{}, proxy.Config{})
		c := f.open(bareHead("CONNECT " + f.network.Listen("echo", func(conn net.Conn) { _, _ = io.Copy(conn, conn) })))
		c.response(http.StatusOK)

		ctx, cancel := context.WithCancel(t.Context())
		finished := make(chan bool)
		go func() { finished <- s.Shutdown(ctx) }()
		if !simnet.Eventually(s.relay.closing.Load) {
			t.Fatal("the service still takes requests")
		}
		c.send("still here")
		f.expect(c, "still here")
		if clientEnds {
			c.conn.Close()
		} else {
			cancel()
		}
		if got := <-finished; got != clientEnds {
			t.Errorf("Shutdown reported %v, want %v", got, clientEnds)
		}
		cancel()
	}
}

func TestAFloodOfMessagesIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := make(lines, 2*quotaLines)
		w := &quotaWriter{out: out, what: "failures"}
		for range quotaLines + 5000 {
			fmt.Fprintln(w, "early")
		}
		for range quotaLines {
			<-out
		}
		time.Sleep(quotaPeriod)
		synctest.Wait()
		fmt.Fprintln(w, "late")
		want := []string{"wayout: 5000 more failures in the last minute were not logged\n", "late\n"}
		if diff := cmp.Diff(want, []string{<-out, <-out}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestDialerSeesTheAddressBehindAName(t *testing.T) {
	f := newFixture(t)
	_, port, _ := net.SplitHostPort(f.network.Listen("private", func(net.Conn) {}))
	ctx := context.WithValue(t.Context(), targetKey{}, guestTarget{host: "localhost", port: port})
	if _, err := madeUpChecker("127.0.0.1:1").dialForGuest(ctx, "tcp4", "localhost:"+port); !errors.Is(err, errOffLimits) {
		t.Errorf("got %v, want errOffLimits", err)
	}
}
