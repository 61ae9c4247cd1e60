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

// restoreBrackets corrects a target from wget or httpx, which leave the brackets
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
	bracketed := "[" + host[:colon] + "]" + host[colon:]
	if _, err := netip.ParseAddr(host); err == nil && req.Method != http.MethodConnect {
		conn, ok := req.Context().Value(connKey{}).(*recordingConn)
		if !ok || !conn.readLater("\nHost: "+bracketed+"\r", "\nHost: ["+host+"]\r") {
			bracketed = "[" + host + "]"
		}
	}
	req.URL.Host, req.Host = bracketed, bracketed
}

// connKey is the context key of a request's connection.
type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// connOf returns the connection that the relay's server read req from.
func connOf(req *http.Request) net.Conn { return req.Context().Value(connKey{}).(net.Conn) }

// A recordingListener makes each TCP connection a recordingConn.
type recordingListener struct{ net.Listener }

func (l recordingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &recordingConn{TCPConn: conn.(*net.TCPConn)}, nil
}

// recordSize is how much a recordingConn keeps. It is twice what net/http reads
// at a time, so a request's head is still there.
const recordSize = 8 << 10

// A recordingConn keeps the last bytes that were read from it, so that
// restoreBrackets can find the Host header.
type recordingConn struct {
	*net.TCPConn
	mu     sync.Mutex
	recent []byte
}

func (c *recordingConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(c.recent, p[max(n-recordSize, 0):n]...)
	if extra := len(c.recent) - recordSize; extra > 0 {
		c.recent = c.recent[:copy(c.recent, c.recent[extra:])]
	}
	return n, err
}

// readLater reports whether a was read more recently than b.
func (c *recordingConn) readLater(a, b string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.LastIndex(c.recent, []byte(a)) > bytes.LastIndex(c.recent, []byte(b))
}
