package relay

import (
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/proxy"
)

// sendAndLeave fills every buffer on the way to a server that does not read, and
// closes the client. It returns how many bytes the system took.
func (c client) sendAndLeave() (sent int64) {
	defer c.conn.Close()
	for block := make([]byte, 1<<20); ; {
		c.f.check(c.conn.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)))
		n, err := c.conn.Write(block)
		if sent += int64(n); err != nil {
			return sent
		}
	}
}

func TestCloseDeliversWhatAClientSentBeforeItLeft(t *testing.T) {
	eachRoute(t, func(f *fixture) {
		for _, upgrade := range []bool{false, true} {
			f.restart(f.settings)
			c, server := f.bridged(upgrade)
			sent := c.sendAndLeave()
			go f.Close()
			if got, err := io.Copy(io.Discard, server); got != sent || err != nil {
				f.Errorf("upgrade %v: the server got %d of %d bytes, and %v", upgrade, got, sent, err)
			}
		}
	})
}

func TestCloseResetsAnUploadThatItCannotDeliver(t *testing.T) {
	f := newFixture(t)
	f.options.limits = defaultLimits()
	f.options.limits.silence = 10 * time.Millisecond
	f.restart(proxy.Config{})
	c, server := f.bridged(false)
	c.sendAndLeave()
	if f.Close() {
		t.Error("Close reported no loss")
	}
	f.expectReset(server)
	if len(f.failures) == 0 {
		t.Fatal("the loss was not reported")
	}
	if line := <-f.failures; !strings.Contains(line, "an upload was cut short") {
		t.Errorf("got %q", line)
	}
}

func TestCloseResetsTheServerOfAClientThatStays(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a client is still there")
	}
	eachRoute(t, func(f *fixture) {
		_, server := f.bridged(false)
		f.Close()
		f.expectReset(server)
		if len(f.failures) > 0 {
			f.Errorf("got %q, want silence", <-f.failures)
		}
	})
}
