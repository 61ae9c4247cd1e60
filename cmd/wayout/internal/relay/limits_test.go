package relay

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
)

// limitedFixture sends everything direct, with room for four of each kind of connection.
func limitedFixture(t *testing.T, request, silence time.Duration) *fixture {
	f := newFixture(t)
	f.options.limits = limits{unadmitted: 4, request: request, halfClosed: 4, silence: silence}
	f.restart(proxy.Config{})
	return f
}

func TestConnectionsWithoutThePasswordEnd(t *testing.T) {
	f := limitedFixture(t, 50*time.Millisecond, time.Hour)
	for _, text := range []string{
		"", "GET http://a/ HTTP/1.1\r\nHost: a\r\n\r\n", "PUT http://a/ HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n",
	} {
		f.rest(f.open(text))
	}
}

func TestOldestUnadmittedClientsMakeRoom(t *testing.T) {
	f := limitedFixture(t, time.Hour, time.Hour)
	known, server := f.bridged(false)
	var unadmitted []client
	for range 10 {
		unadmitted = append(unadmitted, f.open(""))
	}
	for _, c := range unadmitted[:6] {
		f.rest(c)
	}
	f.bridged(false)
	known.send("still here")
	f.expect(server, "still here")
}

func TestAbandonedTunnelsMakeRoomAndALiveOneStays(t *testing.T) {
	f := limitedFixture(t, time.Hour, time.Hour)
	live, server := f.bridged(false)
	f.check(live.conn.CloseWrite())
	f.rest(server)
	for i := range 20 {
		fmt.Fprint(server, "more")
		f.expect(live, "more")
		c, far := f.bridged(i%2 == 0)
		c.conn.Close()
		f.rest(far)
	}
	if !simnet.Eventually(func() bool { return f.network.Open() == 4 }) {
		t.Errorf("%d tunnels are open", f.network.Open())
	}
	fmt.Fprint(server, "the end")
	server.Close()
	if got := f.rest(live); got != "the end" {
		t.Errorf("got %q", got)
	}
}

func TestSilentTargetEndsATunnelWhoseClientHasLeft(t *testing.T) {
	f := limitedFixture(t, time.Hour, 20*time.Millisecond)
	for _, upgrade := range []bool{false, true} {
		c, _ := f.bridged(upgrade)
		c.conn.Close()
	}
	f.expectAllClosed()
}

func TestClientLeavesATargetThatDoesNotRead(t *testing.T) {
	f := limitedFixture(t, time.Hour, 20*time.Millisecond)
	c, _ := f.bridged(false)
	f.check(c.conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	_, _ = c.conn.Write(make([]byte, 64<<20)) // more than the buffers hold
	socket.Reset(c.conn)
	f.expectAllClosed()
}

func TestRequestsAreServedWhileNothingReadsTheFailures(t *testing.T) {
	f := newFixture(t)
	f.failures = make(lines)
	f.restart(proxy.Config{})
	for range 3 {
		f.open(f.head("https", "CONNECT slow.test:80")).response(504)
	}
	f.Close()
	for logged := 0; logged < 3; {
		logged += strings.Count(<-f.failures, "\n")
	}
}

func TestBacklogOfFailuresIsBoundedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, message := make(lines), strings.Repeat("x", 1023)+"\n"
		w := &lossyWriter{out: out}
		for range 1 + 256 + 7 {
			_, _ = io.WriteString(w, message)
		}
		want := strings.Repeat(message, 1+256) + "wayout: 7 more messages were dropped, because nothing was reading them\n"
		if diff := cmp.Diff(want, <-out+<-out); diff != "" {
			t.Error(diff)
		}
	})
}
