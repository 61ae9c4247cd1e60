package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
)

// eachRoute runs a test with outside.test reached directly, and by each kind of proxy.
func eachRoute(t *testing.T, test func(*fixture)) {
	ca := simnet.NewCA("Test CA")
	for _, scheme := range []string{"direct", "http", "https", "socks5"} {
		t.Run(scheme, func(t *testing.T) {
			f := newFixture(t)
			via := &simnet.Proxy{Network: f.network}
			settings := proxy.Config{AllProxy: scheme + "://via.test:3128"}
			switch scheme {
			case "direct":
				settings = proxy.Config{}
			case "https":
				via.TLS = ca.Server("via.test")
				f.options.Route.CAFiles = []string{filepath.Join(t.TempDir(), "ca.pem")}
				f.check(os.WriteFile(f.options.Route.CAFiles[0], ca.PEM, 0o600))
			}
			via.Start("via.test:3128")
			f.restart(settings)
			test(f)
		})
	}
}

// bridged returns the two ends of a tunnel or an upgraded connection to outside.test.
func (f *fixture) bridged(upgrade bool) (client, net.Conn) {
	accepted := make(chan net.Conn)
	f.network.Listen("outside.test:80", func(conn net.Conn) {
		if upgrade {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprint(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")
		}
		accepted <- conn
		<-f.Context().Done()
	})
	head, status := f.head("https", "CONNECT outside.test:80"), 200
	if upgrade {
		head, status = f.head("http", "GET http://outside.test/", "Connection: Upgrade", "Upgrade: x"), 101
	}
	c := f.open(head)
	c.response(status)
	return c, <-accepted
}

func (f *fixture) expectReset(r io.Reader) {
	f.Helper()
	if _, err := io.Copy(io.Discard, r); !errors.Is(err, syscall.ECONNRESET) {
		f.Errorf("got %v, want a reset", err)
	}
}

func TestResetCrossesAsAReset(t *testing.T) {
	eachRoute(t, func(f *fixture) {
		for _, upgrade := range []bool{false, true} {
			for _, half := range []string{"half", strings.Repeat("spliced ", 1<<16)} {
				c, server := f.bridged(upgrade)
				go fmt.Fprint(server, half)
				f.expect(c, half)
				socket.Reset(server)
				f.expectReset(c)

				c, server = f.bridged(upgrade)
				go fmt.Fprint(c.conn, half)
				f.expect(server, half)
				socket.Reset(c.conn)
				f.expectReset(server)
			}
		}
		f.expectAllClosed()
	})
}

// The relay's write may be the one to hear of the reset, and so may the client's.
func TestResetDuringAnUploadIsNoCleanEnd(t *testing.T) {
	f, block := newFixture(t), make([]byte, 64<<10)
	f.restart(proxy.Config{})
	for i := range 40 {
		c, server := f.bridged(i%2 == 0)
		written := make(chan error)
		go func() {
			var err error
			for err == nil {
				_, err = c.conn.Write(block)
			}
			written <- err
		}()
		f.expect(server, string(block))
		socket.Reset(server)
		_, err := io.ReadAll(c)
		if err := errors.Join(err, <-written); !errors.Is(err, syscall.ECONNRESET) {
			t.Fatalf("got %v, want a reset", err)
		}
	}
}

func TestAnswerWithNoLengthEndsAsItDidUpstream(t *testing.T) {
	eachRoute(t, func(f *fixture) {
		for _, version := range []string{"HTTP/1.0", "HTTP/1.1"} {
			for _, reset := range []bool{false, true} {
				arrived := make(chan struct{})
				f.network.Listen("outside.test:80", func(conn net.Conn) {
					_, _ = http.ReadRequest(bufio.NewReader(conn))
					fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nhalf")
					<-arrived
					socket.ResetOnClose(conn, reset)
				})
				body := f.open(strings.Replace(f.head("http", "GET http://outside.test/"), "HTTP/1.1", version, 1)).response(200).Body
				f.expect(body, "half")
				close(arrived)
				if reset {
					f.expectReset(body)
				} else {
					f.rest(body)
				}
			}
		}
	})
}

func TestCutChunksAreAResetForAClientThatGetsNone(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("inside.test:80", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
	f.expectReset(f.open(strings.Replace(f.head("http", "GET http://inside.test/"), "HTTP/1.1", "HTTP/1.0", 1)))
}
