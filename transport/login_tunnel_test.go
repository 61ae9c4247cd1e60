package transport

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// A readOnlyConn is a connection that only reads.
type readOnlyConn struct {
	net.Conn
	source io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.source.Read(p) }

// A connection carries a login's next step only if the whole page of its 407 has come.
func FuzzChallengePage(f *testing.F) {
	f.Add("HTTP/1.1 407 Log in\r\nContent-Length: 4\r\n\r\npage")
	f.Add("HTTP/1.1 407 Log in\r\nContent-Length: 5\r\n\r\npage")
	f.Add("HTTP/1.1 407 Log in\r\nContent-Length: -1\r\n\r\n")
	f.Add("HTTP/1.0 407 Log in\r\nProxy-Connection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npage\r\n0\r\nTrailer: x\r\n\r\n")
	f.Fuzz(func(t *testing.T, input string) {
		source := strings.NewReader(input)
		resp, early, err := readReply(source, &http.Request{Method: http.MethodConnect})
		if err != nil {
			return
		}
		sent := len(early) + source.Len()
		l := &tunnelLogin{conn: readOnlyConn{source: source}, resp: resp, early: early}
		if l.skipBody(t.Context()) != nil || len(resp.Header["Transfer-Encoding"]) > 0 {
			return
		}
		if length, err := strconv.Atoi(resp.Header.Get("Content-Length")); err != nil || length < 0 || length > sent {
			t.Errorf("the connection is kept after %d bytes of the page of %q", sent, input)
		}
	})
}
