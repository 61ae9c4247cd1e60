package relay

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wayout/wayout/proxy"
)

func TestUploadGoesOnAfterAnEarlyAnswer(t *testing.T) {
	for _, tt := range []struct{ answer, header, first, rest string }{
		{"Content-Length: 0\r\n\r\n", "Content-Length: 6", "one", "two"},
		{"Connection: close\r\nContent-Length: 2\r\n\r\nok", "Content-Length: 6", "one", "two"},
		{"Connection: close\r\nContent-Length: 0\r\n\r\n", "Transfer-Encoding: chunked", "3\r\none\r\n", "3\r\ntwo\r\n0\r\n\r\n"},
	} {
		f, received := newFixture(t), make(chan string, 1)
		f.network.Listen("inside.test:80", func(conn net.Conn) {
			if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprint(conn, "HTTP/1.1 202 Accepted\r\n"+tt.answer)
				body, err := io.ReadAll(req.Body)
				received <- fmt.Sprintf("%s %v", body, err)
			}
		})
		c := f.open(f.head("http", "PUT http://inside.test/", tt.header) + tt.first)
		f.rest(c.response(202).Body)
		c.send(tt.rest)
		c.conn.Close()
		if got, whole := <-received, f.Close(); got != "onetwo <nil>" || !whole {
			t.Errorf("%q: the server got %q, and Close reported %v", tt.answer, got, whole)
		}
	}
}

func TestRequestThatIsNeverConnectedIsReported(t *testing.T) {
	needLinux(t)
	for _, tt := range []struct {
		line, rest    string
		refused, loss bool
	}{
		{"PUT http://a.test/", "data", true, true},
		{"PUT http://a.test/", "data", false, true},
		{"DELETE http://a.test/", "", false, true},
		{"CONNECT a.test:80", "data", true, true},
		{"GET http://a.test/", "", false, false},
	} {
		f, left := newFixture(t), make(chan bool)
		options := Options{Failures: f.failures, limits: limits{unadmitted: 4, request: time.Hour, halfClosed: 4, silence: 1}}
		options.dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			if <-left; !tt.refused {
				select {
				case <-ctx.Done():
				case <-t.Context().Done():
				}
			}
			return nil, syscall.ECONNREFUSED
		}
		direct, err := proxy.Config{}.Compile()
		f.check(err)
		f.Relay, err = Start(proxy.NewRouter(direct), options)
		f.check(err)
		f.open(f.head("http", tt.line, fmt.Sprint("Content-Length: ", len(tt.rest))) + tt.rest).conn.Close()
		close(left)
		if whole, line := f.Close(), <-f.failures; whole == tt.loss || !strings.Contains(line, "a.test") {
			t.Errorf("%+v: Close reported %v, and logged %q", tt, whole, line)
		}
	}
}

func TestClientThatLeavesUnknownIsReported(t *testing.T) {
	needLinux(t)
	for request, loss := range map[string]bool{
		bareHead("GET http://inside.test/"):         false,
		bareHead("CONNECT inside.test:80"):          false,
		bareHead("CONNECT inside.test:80") + "data": true,
		bareHead("DELETE http://inside.test/"):      true,
	} {
		f, left := newFixture(t), make(chan bool)
		f.options.fromOwnUser = func(net.Conn) bool { return <-left }
		f.restart(f.settings)
		f.open(request).conn.Close()
		close(left)
		if whole, line := f.Close(), <-f.failures; whole == loss || !strings.Contains(line, "a request was dropped") {
			t.Errorf("%q: Close reported %v, and logged %q", request, whole, line)
		}
	}
}

// The server never takes the last request, so only a fetch may go without a report.
func TestPipelinedRequestsOfAClientThatLeaves(t *testing.T) {
	needLinux(t)
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
	for _, tt := range []struct {
		name, answer, last string
		loss               bool
	}{
		{"behind one with no answer", "", "DELETE", true},
		{"behind an answer", ok, "DELETE", true},
		{"only fetches", "", "GET", false},
		{"only fetches, behind an answer", ok, "GET", false},
	} {
		f, asked, left := newFixture(t), make(chan bool, 2), make(chan bool)
		f.network.Listen("inside.test:80", func(conn net.Conn) {
			for in := bufio.NewReader(conn); ; fmt.Fprint(conn, tt.answer) {
				if _, err := http.ReadRequest(in); err != nil {
					return
				}
				asked <- true
				<-left
			}
		})
		fetch := f.head("http", "GET http://inside.test/", "Cookie: "+strings.Repeat("x", 5000)) // more than is read ahead
		c := f.open(fetch + fetch + f.head("http", tt.last+" http://slow.test/"))
		<-asked
		c.conn.Close()
		close(left)
		if whole := f.Close(); whole == tt.loss {
			t.Errorf("%s: Close reported %v", tt.name, whole)
		}
	}
}

func TestBodyOfHTTP10IsNotTakenForARequest(t *testing.T) {
	f := newFixture(t)
	head := f.head("http", "POST http://inside.test/", "Connection: keep-alive", "Transfer-Encoding: chunked")
	f.open(strings.Replace(head, "HTTP/1.1", "HTTP/1.0", 1) + f.head("http", "GET http://inside.test/")).response(400)
}
