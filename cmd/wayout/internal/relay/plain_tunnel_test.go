package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
)

// seen returns the request lines that a proxy has read.
func seen(p *simnet.Proxy) (lines []string) {
	for _, req := range p.Requests() {
		lines = append(lines, req.Method+" "+req.RequestURI)
	}
	return lines
}

func describeRequest(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	fmt.Fprint(w, req.Host, " ", req.RequestURI, " ", string(body))
}

func TestWhichTunnelsAreTakenForPlainHTTP(t *testing.T) {
	for _, tt := range []struct {
		port, user     string
		fromNode, want bool
	}{
		{"80", "", false, true},
		{"8080", "", false, true},
		{"3000", "", true, true},
		{"3000", plainUser, false, true},
		{"3000", "", false, false},
		{"80", secureUser, true, false},
		{"443", "", true, false},
		{"6443", "", true, false},
		{"22", plainUser, false, false},
		{"", plainUser, true, false},
	} {
		req := &http.Request{URL: &url.URL{Host: "outside.test:" + tt.port}, Header: http.Header{}}
		req.SetBasicAuth(tt.user, "")
		req.Header["Proxy-Authorization"] = req.Header["Authorization"]
		if got := expectsPlainHTTP(req, tt.fromNode); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

func TestRequestsInATunnelAreForwarded(t *testing.T) {
	for addr, host := range map[string]string{"outside.test:80": "outside.test", "[2001:db8::1]:3000": "[2001:db8::1]:3000"} {
		f := newFixture(t)
		f.network.Serve(addr, nil, http.HandlerFunc(describeRequest))
		c := f.open(f.head("http", "CONNECT "+addr) + "POST /a?b=%7c HTTP/1.1\r\nhost: " + host + "\r\ncontent-length: 2\r\n\r\nhi")
		c.response(200)
		got := []string{f.rest(c.response(200).Body)}
		c.send("GET //100%.txt HTTP/1.1\r\nhost: " + host + "\r\n\r\n")
		got = append(append(got, f.rest(c.response(200).Body)), seen(f.plain)...)
		want := []string{
			host + " /a?b=%7c hi", host + " //100%25.txt ",
			"POST http://" + host + "/a?b=%7c", "GET http://" + host + "//100%25.txt",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSlowClientIsForwardedToo(t *testing.T) {
	for _, answer := range []int{http.StatusForbidden, http.StatusOK} {
		f, asked := newFixture(t), make(chan bool, 1)
		f.network.Serve("outside.test:80", nil, http.HandlerFunc(describeRequest))
		f.plain.Screen = func(string, string) int {
			if len(f.plain.Requests()) > 1 {
				return http.StatusOK
			}
			asked <- true
			return answer
		}
		c := f.open(f.head("http", "CONNECT outside.test:80"))
		c.response(200)
		<-asked
		c.send("GET / HTTP/1.1\r\nHost: outside.test\r\n\r\n")
		c.response(200)
		if diff := cmp.Diff([]string{"CONNECT outside.test:80", "GET http://outside.test/"}, seen(f.plain)); diff != "" {
			t.Errorf("after %d: %s", answer, diff)
		}
	}
}

func TestOtherProtocolsGetARealTunnel(t *testing.T) {
	for name, tt := range map[string]struct{ greeting, sent string }{
		"TLS":                     {"", "\x16\x03\x01hello"},
		"HTTP/2":                  {"", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"},
		"a word with no line end": {"", "PING"},
		"Redis":                   {"", "GET /key\r\n"},
		"the server first":        {"220 ready\r\n", "GET / HTTP/1.1\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.network.Listen("outside.test:80", func(conn net.Conn) {
				fmt.Fprint(conn, tt.greeting)
				echo(conn)
			})
			c := f.open(f.head("http", "CONNECT outside.test:80"))
			c.response(200)
			f.expect(c, tt.greeting)
			c.send(tt.sent)
			f.check(c.conn.CloseWrite())
			if got := f.rest(c); got != tt.sent {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestWebSocketInATunnel(t *testing.T) {
	f := newFixture(t)
	f.network.Serve("outside.test:80", nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", req.Header.Get("Upgrade"))
		echo(conn)
	}))
	c := f.open(f.head("http", "CONNECT outside.test:80"))
	c.response(200)
	c.send("GET / HTTP/1.1\r\nHost: outside.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	c.response(101)
	c.send("frame")
	f.expect(c, "frame")
	if diff := cmp.Diff([]string{"CONNECT outside.test:80"}, seen(f.plain)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusedProtocolIsResetAndLogged(t *testing.T) {
	f := newFixture(t)
	f.plain.Deny = []string{"outside.test:80"}
	c := f.open(f.head("http", "CONNECT outside.test:80"))
	c.response(200)
	c.send("SSH-2.0-client\r\n")
	if _, err := io.ReadAll(c); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v", err)
	}
	if line := <-f.failures; !strings.Contains(line, "the proxy answered 403") {
		t.Errorf("logged %q", line)
	}
}

func TestProxyThatOnlyTunnels(t *testing.T) {
	f := newFixture(t)
	f.network.Serve("outside.test:80", nil, http.HandlerFunc(describeRequest))
	f.plain.Screen = func(string, string) int {
		if all := f.plain.Requests(); all[len(all)-1].Method != http.MethodConnect {
			return http.StatusMethodNotAllowed
		}
		return http.StatusOK
	}
	c := f.open(f.head("http", "CONNECT outside.test:80") + "POST /a HTTP/1.1\r\nhost: outside.test\r\ncontent-length: 2\r\n\r\nhi")
	c.response(200)
	got := []string{f.rest(c.response(200).Body)}
	c.send("GET /b HTTP/1.1\r\nhost: outside.test\r\n\r\n")
	got = append(got, f.rest(c.response(200).Body))
	if diff := cmp.Diff([]string{"outside.test /a hi", "outside.test /b "}, got); diff != "" {
		t.Error(diff)
	}
}
