package relay

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport/negotiate"
)

func page(text string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
}

// keptServer calls answer for each request, with how many that connection has had before.
func (f *fixture) keptServer(addr string, answer func(conn net.Conn, req *http.Request, earlier int)) {
	f.network.Listen(addr, func(conn net.Conn) {
		for in, earlier := bufio.NewReader(conn), 0; ; earlier++ {
			req, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			answer(conn, req, earlier)
		}
	})
}

// get fetches a URL on a connection that is open, and expects its page to be want.
func (c client) get(url, want string) {
	c.f.Helper()
	c.send(c.f.head("http", "GET "+url))
	if got := c.f.rest(c.response(200).Body); got != want {
		c.f.Fatalf("%s gave %.80q, want %.80q", url, got, want)
	}
}

func TestConnectionIsKeptOnlyAfterACleanAnswer(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for name, tt := range map[string]struct {
		answer, want string
		dials        int
	}{
		"a length":        {page("one"), "one", 1},
		"a long body":     {page(long), long, 1},
		"no body":         {page(""), "", 1},
		"chunks":          {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n0\r\nX: y\r\n\r\n", "one", 1},
		"interim answers": {"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + page("one"), "one", 1},
		"told of a close": {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\n\r\none", "one", 2},
		"one too many":    {page("one") + page("stray"), "one", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.keptServer("inside.test:80", func(conn net.Conn, req *http.Request, _ int) {
				fmt.Fprint(conn, map[string]string{"/1": tt.answer, "/2": page("two")}[req.URL.Path])
			})
			c := f.open("")
			c.get("http://inside.test/1", tt.want)
			c.get("http://inside.test/2", "two")
			if got := f.network.Dialled(); len(got) != tt.dials {
				t.Errorf("dialled %v, want %d", got, tt.dials)
			}
		})
	}
}

func TestWhatComesOnAnIdleConnectionIsNoAnswer(t *testing.T) {
	f := newFixture(t)
	conns := make(chan net.Conn, 2)
	f.keptServer("inside.test:80", func(conn net.Conn, req *http.Request, _ int) {
		conns <- conn
		fmt.Fprint(conn, page(req.URL.Path))
	})
	c := f.open("")
	c.get("http://inside.test/1", "/1")
	first := socket.Of(<-conns)
	fmt.Fprint(first, page("stray"))
	simnet.Eventually(func() bool { return socket.QueueOf(first).Unacknowledged == 0 })
	c.get("http://inside.test/2", "/2")

	(<-conns).Close()
	if !simnet.Eventually(func() bool { return f.network.Open() == 0 }) {
		t.Error("the relay keeps a connection that the server has closed")
	}
}

func TestGetIsSentAgainIfAKeptConnectionClosesUnderIt(t *testing.T) {
	f := newFixture(t)
	f.keptServer("inside.test:80", func(conn net.Conn, req *http.Request, earlier int) {
		if earlier > 0 || req.URL.Path == "/never" {
			conn.Close()
		}
		fmt.Fprint(conn, page(req.URL.Path))
	})
	c := f.open("")
	c.get("http://inside.test/1", "/1")
	c.get("http://inside.test/2", "/2")
	c.send(f.head("http", "GET http://inside.test/never"))
	c.response(http.StatusBadGateway)
	if got := f.network.Dialled(); len(got) != 3 {
		t.Errorf("dialled %v, want 3", got)
	}
}

func TestClientThatLeavesEndsALaterRequestToo(t *testing.T) {
	f := newFixture(t)
	arrived, ended := make(chan bool), make(chan bool)
	f.keptServer("inside.test:80", func(conn net.Conn, _ *http.Request, earlier int) {
		if earlier == 0 {
			fmt.Fprint(conn, page("one"))
			return
		}
		close(arrived)
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
	})
	c := f.open("")
	c.get("http://inside.test/", "one")
	c.send(f.head("http", "GET http://inside.test/"))
	<-arrived
	socket.Reset(c.conn)
	<-ended
}

func TestOpenProxyThatStartsToAskIsAskedOnce(t *testing.T) {
	f := newFixture(t)
	var challenges atomic.Int32
	f.keptServer("open.test:3128", func(conn net.Conn, req *http.Request, _ int) {
		if req.URL.Path == "/open" {
			fmt.Fprint(conn, page("open"))
			return
		}
		challenges.Add(1)
		fmt.Fprint(conn, "HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\nContent-Length: 2\r\n\r\nno")
	})
	login, err := negotiate.New(negotiate.Options{Scheme: negotiate.Auto})
	f.check(err)
	f.options.Route.Login = login
	f.restart(proxy.Config{HTTPProxy: "open.test:3128"})
	c := f.open("")
	for range 3 {
		c.get("http://outside.test/open", "open")
	}
	c.send(f.head("http", "GET http://outside.test/closed"))
	if text := f.rest(c.response(http.StatusBadGateway).Body); !strings.Contains(text, "asks for NTLM") || challenges.Load() != 1 {
		t.Errorf("after %d challenges, got %q", challenges.Load(), text)
	}
}
