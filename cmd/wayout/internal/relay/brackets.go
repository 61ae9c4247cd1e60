package relay

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
)

// restoreBrackets mends a target from wget or httpx, which leave the brackets
// off an IPv6 address when they talk to a proxy.
//
// A CONNECT always ends in a port. In a plain request "fd00::1:80" may or may
// not, and only the Host header can tell, which net/http has thrown away.
func restoreBrackets(req *http.Request) {
	host := req.URL.Host
	colon := strings.LastIndexByte(host, ':')
	if strings.HasPrefix(host, "[") || strings.IndexByte(host, ':') == colon {
		return
	}
	mended := "[" + host[:colon] + "]" + host[colon:]
	if _, err := netip.ParseAddr(host); err == nil && req.Method != http.MethodConnect {
		if conn, ok := req.Context().Value(connKey{}).(*recallingConn); !ok || !conn.lastSaid("\nHost: "+mended+"\r", "\nHost: ["+host+"]\r") {
			mended = "[" + host + "]"
		}
	}
	req.URL.Host, req.Host = mended, mended
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

type recallingListener struct{ net.Listener }

func (l recallingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &recallingConn{TCPConn: conn.(*net.TCPConn)}, nil
}

// recall is twice what net/http reads at a time, so a request's head is still there.
const recall = 8 << 10

// A recallingConn keeps the last bytes that were read from it.
type recallingConn struct {
	*net.TCPConn
	mu     sync.Mutex
	recent []byte
}

func (c *recallingConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(c.recent, p[max(n-recall, 0):n]...)
	if extra := len(c.recent) - recall; extra > 0 {
		c.recent = c.recent[:copy(c.recent, c.recent[extra:])]
	}
	return n, err
}

// lastSaid reports whether this came more recently than that.
func (c *recallingConn) lastSaid(this, that string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.LastIndex(c.recent, []byte(this)) > bytes.LastIndex(c.recent, []byte(that))
}
