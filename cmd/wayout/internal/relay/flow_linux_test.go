package relay

import (
	"bytes"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
)

// awaitSleep returns once every flow of the relay's sleeps.
func (f *fixture) awaitSleep() {
	f.Helper()
	isAwake := func(c *clientConn) bool {
		b := c.bridge.Load()
		if b == nil {
			return true
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.up.alarm == nil || b.down.alarm == nil
	}
	if !simnet.Eventually(func() bool { return !slices.ContainsFunc(f.openClients(), isAwake) }) {
		f.Fatal("a flow is still awake")
	}
}

// inCrowd makes the turns short.
func inCrowd(t *testing.T) {
	flowsAwake.Add(crowd)
	t.Cleanup(func() { flowsAwake.Add(-crowd) })
}

func TestSleepingTunnelWakes(t *testing.T) {
	inCrowd(t)
	long := strings.Repeat("spliced ", 1<<17)
	events := []func(f *fixture, c client, server net.Conn){
		func(f *fixture, c client, server net.Conn) {
			f.check(c.conn.CloseWrite())
			f.rest(server)
			fmt.Fprint(server, "answer")
			server.Close()
			if got := f.rest(c); got != "answer" {
				f.Errorf("the client got %q", got)
			}
		},
		func(f *fixture, c client, server net.Conn) { server.Close(); f.rest(c); c.conn.Close() },
		func(f *fixture, c client, server net.Conn) { socket.Reset(server); f.expectReset(c) },
		func(f *fixture, c client, server net.Conn) { socket.Reset(c.conn); f.expectReset(server) },
	}
	eachRoute(t, func(f *fixture) {
		for _, upgrade := range []bool{false, true} {
			for _, event := range events {
				c, server := f.bridged(upgrade)
				f.awaitSleep()
				go fmt.Fprint(server, long)
				f.expect(c, long)
				go fmt.Fprint(c.conn, long)
				f.expect(server, long)
				f.awaitSleep()
				if held := len(spliceSlots); held > 0 {
					f.Errorf("%d pipes are held", held)
				}
				event(f, c, server)
			}
		}
		f.expectAllClosed()
	})
}

func TestServerHalfClosesASleepingTunnel(t *testing.T) {
	inCrowd(t)
	f := newFixture(t)
	f.restart(proxy.Config{})
	c, server := f.bridged(false)
	f.awaitSleep()
	f.check(socket.CloseWrite(server))
	f.rest(c)
	c.send("more")
	f.expect(server, "more")
}

func TestSleepingTunnelsHaveNoGoroutinesAndAreCut(t *testing.T) {
	inCrowd(t)
	f := newFixture(t)
	f.restart(proxy.Config{})
	var clients []client
	for range 50 {
		c, _ := f.bridged(false)
		clients = append(clients, c)
	}
	f.awaitSleep()
	stacks := make([]byte, 1<<20)
	if !simnet.Eventually(func() bool { return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("(*bridge)")) }) {
		t.Error("a bridge has a goroutine")
	}
	f.Close()
	for _, c := range clients {
		f.expectReset(c)
	}
	if !simnet.Eventually(func() bool { return len(f.openClients()) == 0 }) {
		t.Errorf("%d clients are still listed", len(f.openClients()))
	}
}
