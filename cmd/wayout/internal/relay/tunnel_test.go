package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
)

func (f *fixture) expectAllClosed() {
	f.Helper()
	if !simnet.Eventually(func() bool { return f.network.Open() == 0 }) {
		f.Errorf("%d connections are still open", f.network.Open())
	}
}

func TestThousandTunnelsAtOnce(t *testing.T) {
	f := newFixture(t)
	f.network.Listen("inside.test:7", echo)
	clients := make([]client, 1000)
	for i := range clients {
		clients[i] = f.open(f.head("https", "CONNECT inside.test:7"))
		clients[i].response(200)
	}
	for i, c := range clients {
		c.send(fmt.Sprintln(i))
	}
	for i, c := range clients {
		f.expect(c, fmt.Sprintln(i))
	}
	if open := f.network.Open(); open != len(clients) {
		t.Errorf("%d tunnels are open", open)
	}
	for _, c := range clients {
		c.conn.Close()
	}
	f.expectAllClosed()
}

func TestClientPipelinesAndHalfCloses(t *testing.T) {
	for _, target := range []string{"inside.test:7", "outside.test:7"} {
		for _, payload := range []string{"", "early", strings.Repeat("0123456789", 100_000)} {
			f := newFixture(t)
			f.network.Listen(target, func(conn net.Conn) {
				data, _ := io.ReadAll(conn)
				fmt.Fprintf(conn, "<%s>", data)
			})
			c := f.open(f.head("https", "CONNECT "+target) + payload)
			f.check(c.conn.CloseWrite())
			c.response(200)
			if got := f.rest(c); got != "<"+payload+">" {
				t.Errorf("%s: sent %d bytes, and got %d back", target, len(payload), len(got)-2)
			}
			f.expectAllClosed()
		}
	}
}

func TestServerHalfCloses(t *testing.T) {
	f, heard := newFixture(t), make(chan string, 1)
	f.network.Listen("inside.test:7", func(conn net.Conn) {
		fmt.Fprint(conn, "that is all")
		_ = socket.CloseWrite(conn)
		data, _ := io.ReadAll(conn)
		heard <- string(data)
	})
	c := f.open(f.head("https", "CONNECT inside.test:7"))
	c.response(200)
	said := f.rest(c)
	c.send("one more thing")
	c.conn.Close()
	if got := <-heard; said != "that is all" || got != "one more thing" {
		t.Errorf("the client got %q, and the server %q", said, got)
	}
}

func TestCloseCutsOpenTunnels(t *testing.T) {
	f := newFixture(t)
	f.network.Listen("inside.test:7", echo)
	c := f.open(f.head("https", "CONNECT inside.test:7"))
	c.response(200)
	f.Close()
	if got, err := io.ReadAll(c); len(got) > 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %q, %v", got, err)
	}
	f.expectAllClosed()
}

func TestMemoryStaysFlatOverALongDownload(t *testing.T) { expectFlatMemory(t, 64<<20) }

// expectFlatMemory downloads size bytes, a whole number of MiB, by each way through the relay.
func expectFlatMemory(t *testing.T, size int) {
	for _, how := range []string{"tunnel", "plain"} {
		t.Run(how, func(t *testing.T) {
			f, block := newFixture(t), make([]byte, 1<<20)
			f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(size))
				for range size / len(block) {
					_, _ = w.Write(block)
				}
			}))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			c := f.open("")
			if how == "tunnel" {
				c.send(f.head("http", "CONNECT inside.test:80") + "GET / HTTP/1.1\r\nHost: inside.test\r\n\r\n")
				c.response(200)
			} else {
				c.send(f.head("http", "GET http://inside.test/"))
			}
			n, err := io.Copy(io.Discard, c.response(200).Body)
			runtime.ReadMemStats(&after)
			// All that was ever allocated bounds the peak, whenever the collector ran.
			if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || n != int64(size) || allocated > 8<<20 {
				t.Errorf("got %d bytes, %v, and allocated %d", n, err, allocated)
			}
		})
	}
}
