package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/websocket"
)

// cannedServer gives one answer, and passes on each request's head as it came.
func (f *fixture) cannedServer(addr, answer string) <-chan http.Header {
	heads := make(chan http.Header, 1)
	f.network.Listen(addr, func(conn net.Conn) {
		r := textproto.NewReader(bufio.NewReader(conn))
		line, _ := r.ReadLine()
		head, _ := r.ReadMIMEHeader()
		head.Set("Line", line)
		heads <- http.Header(head)
		fmt.Fprint(conn, answer)
	})
	return heads
}

func TestOnlyHopByHopHeadersChange(t *testing.T) {
	f := newFixture(t)
	heads := f.cannedServer("inside.test:80", "HTTP/1.1 200 OK\r\nConnection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n"+
		"Proxy-Authenticate: Basic\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Encoding: gzip\r\nContent-Length: 6\r\n\r\n<html>")
	resp := f.open(f.head("http", "GET http://inside.test/a%2Fb/../c|%.%?z=1;y=%zz&a=+|",
		"Connection: x-one, Upgrade", "Connection: X-Two", "X-One: 1", "X-Two: 2", "Upgrade: h2c", "Keep-Alive: 5",
		"Proxy-Connection: keep-alive",
		"TE: gzip", "Authorization: Bearer t", "X-Forwarded-For: mine")).response(200)

	want := http.Header{
		"Line": {"GET /a%2Fb/../c%7C%25.%25?z=1;y=%zz&a=+| HTTP/1.1"},
		"Host": {"unused"}, "Authorization": {"Bearer t"}, "X-Forwarded-For": {"mine"},
	}
	if diff := cmp.Diff(want, <-heads); diff != "" {
		t.Errorf("the request: %s", diff)
	}
	want = http.Header{"Set-Cookie": {"a", "b"}, "Content-Encoding": {"gzip"}, "Content-Length": {"6"}}
	if diff := cmp.Diff(want, resp.Header); diff != "" {
		t.Errorf("the response: %s", diff)
	}
	f.expect(resp.Body, "<html>")
}

func TestRealProxyGetsItsOwnCredential(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("outside.test:80", "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>")
	resp := f.open(f.head("http", "GET http://outside.test/")).response(200)
	if diff := cmp.Diff(http.Header{"Proxy-Authorization": {"Basic bWU6aHVudGVyMg=="}}, f.plain.Requests()[0].Header); diff != "" {
		t.Error(diff)
	}
	if got := resp.Header["Content-Type"]; got != nil {
		t.Errorf("the relay guessed the type %q", got)
	}
}

func TestBodiesStreamBothWaysWithTrailers(t *testing.T) {
	f := newFixture(t)
	f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(req.Body); lines.Scan(); {
			fmt.Fprintln(w, lines.Text())
			_ = control.Flush()
		}
		w.Header().Set(http.TrailerPrefix+"Sum", req.Trailer.Get("Sum"))
	}))
	c := f.open(f.head("http", "POST http://inside.test/", "Transfer-Encoding: chunked", "Trailer: Sum") + "4\r\none\n\r\n")
	resp := c.response(200)
	f.expect(resp.Body, "one\n")
	c.send("4\r\ntwo\n\r\n")
	f.expect(resp.Body, "two\n")
	c.send("0\r\nSum: 3\r\n\r\n")
	if rest := f.rest(resp.Body); rest != "" || resp.Trailer.Get("Sum") != "3" {
		t.Errorf("got %q, with the trailer %v", rest, resp.Trailer)
	}
}

func TestUploadsWaitForContinueAndKeepTheConnection(t *testing.T) {
	f := newFixture(t)
	f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		data, _ := io.ReadAll(req.Body)
		fmt.Fprintf(w, "<%s>", data)
	}))
	c := f.open("")
	for range 3 {
		c.send(f.head("http", "PUT http://inside.test/", "Expect: 100-continue", "Content-Length: 4"))
		c.response(100)
		c.send("data")
		f.expect(c.response(200).Body, "<data>")
	}
}

func TestRefusedUploadIsNotWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("inside.test:80", "HTTP/1.1 401 No\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n")
	for host, status := range map[string]int{"inside.test": 401, "slow.test": 504} {
		resp := f.open(f.head("http", "PUT http://"+host+"/", "Expect: 100-continue", "Content-Length: 4")).response(status)
		if body := f.rest(resp.Body); body == "" || !resp.Close {
			t.Errorf("%s: got %q, and close is %v", host, body, resp.Close)
		}
	}
}

func TestBrokenAnswerDoesNotLookWhole(t *testing.T) {
	f := newFixture(t)
	f.cannedServer("inside.test:80", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
	body, err := io.ReadAll(f.open(f.head("http", "GET http://inside.test/")).response(200).Body)
	if logged := <-f.failures; string(body) != "half" || !errors.Is(err, io.ErrUnexpectedEOF) ||
		!strings.Contains(logged, "inside.test broke off") {
		t.Errorf("got %q, %v, and logged %q", body, err, logged)
	}
}

func TestClientThatLeavesEndsItsRequest(t *testing.T) {
	f, arrived := newFixture(t), make(chan struct{})
	f.network.Serve("inside.test:80", nil, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		close(arrived)
		<-req.Context().Done()
	}))
	c := f.open(f.head("http", "GET http://inside.test/"))
	<-arrived
	c.conn.Close()
	if f.expectAllClosed(); len(f.failures) > 0 {
		t.Errorf("logged %q", <-f.failures)
	}
}

func TestWebSocket(t *testing.T) {
	for _, host := range []string{"inside.test", "outside.test"} {
		f := newFixture(t)
		f.network.Serve(host+":80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if ws, err := new(websocket.Upgrader).Upgrade(w, req, nil); err == nil {
				defer ws.Close()
				kind, message, _ := ws.ReadMessage()
				_ = ws.WriteMessage(kind, message)
			}
		}))

		ws, _, err := (&websocket.Dialer{Proxy: http.ProxyURL(f.url(plainUser))}).Dial("ws://"+host+"/", nil)
		f.check(err)
		f.check(ws.WriteMessage(websocket.TextMessage, []byte("hi")))
		if _, got, err := ws.ReadMessage(); string(got) != "hi" {
			t.Errorf("%s, by CONNECT: got %q, %v", host, got, err)
		}
		ws.Close()

		const masked, unmasked = "\x81\x82\x00\x00\x00\x00hi", "\x81\x02hi"
		c := f.open(f.head("http", "GET http://"+host+"/", "Connection: Upgrade", "Upgrade: websocket",
			"Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==") + masked)
		if head := c.response(101).Header; head.Get("Upgrade") != "websocket" || head.Get("Sec-WebSocket-Accept") == "" {
			t.Errorf("%s, by upgrade: got %v", host, head)
		}
		f.expect(c, unmasked)
	}
}

func TestReasonIsKept(t *testing.T) {
	for status, want := range map[string]string{"400 No redeploy": "400 No redeploy", "400 a\rB: c": "400 "} {
		f := newFixture(t)
		f.cannedServer("inside.test:80", "HTTP/1.1 "+status+"\r\nContent-Length: 0\r\n\r\n")
		if got := f.open(f.head("http", "GET http://inside.test/")).response(400).Status; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
