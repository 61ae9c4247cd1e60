package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/transport"
)

// Node's fetch asks for a tunnel even for an http URL, and most proxies allow tunnels to
// port 443 alone. One that intercepts TLS even accepts the CONNECT, to refuse inside it.
// So the relay accepts such a tunnel itself, and sends the requests in it as any other client
// would have. What turns out not to be HTTP/1 gets a real tunnel.

// greetingTime is how long a client has to speak, before the relay dials in case the server speaks first.
const greetingTime = 200 * time.Millisecond

// expectsPlainHTTP reports whether a CONNECT is likely to carry plain HTTP. Any other is
// dialled before it is answered, so that its client can be told why it failed.
func expectsPlainHTTP(req *http.Request, fromNode bool) bool {
	port, _ := strconv.ParseUint(req.URL.Port(), 10, 16)
	if port != 80 && (port < 1024 || port%1000 == 443) {
		return false
	}
	user, _ := parseBasic(req.Header.Get("Proxy-Authorization"))
	return user == plainUser || user != secureUser && (fromNode || port == 80 || port == 8000 || port == 8080)
}

// isNodeConnect reports whether a head is a CONNECT of Node's fetch, which alone spells its headers in lower case.
func isNodeConnect(head []byte) bool {
	return bytes.HasPrefix(head, []byte("CONNECT ")) && bytes.Contains(head, []byte("\nhost: "))
}

// hasHTTPProxy reports whether a plain request for addr may be handed to an HTTP proxy.
func (r *Relay) hasHTTPProxy(ctx context.Context, addr string) bool {
	u, rules := &url.URL{Scheme: "http", Host: addr}, r.router.Load()
	_, exempt := rules.Exempt(u)
	if exempt || !r.hasScript && !strings.HasPrefix(rules.Route(u).Proxy(), "http") {
		return false
	}
	return !r.pod.Route(ctx, rules, r.hasScript, u).Direct
}

// plainTunnel answers a CONNECT that is likely to carry plain HTTP. It reports whether
// it does, and then leaves the requests for the caller to read.
func (r *Relay) plainTunnel(ctx context.Context, c *clientConn, addr string, dial tunnelDialer) (isHTTP bool) {
	if _, err := io.WriteString(c.conn, established); err != nil {
		return false
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(greetingTime)) // The read reports a closed connection.
	if c.startsRequest() {
		return true
	}
	target, err := dialForClient(ctx, c, addr, dial)
	if err != nil {
		wait := greetingTime
		if e, ok := errors.AsType[*transport.Error](err); ok && e.Stage == transport.StageConnect && e.Status < 500 {
			wait = r.limits.request // The proxy may yet take the requests of a slow client.
		}
		_ = c.conn.SetReadDeadline(time.Now().Add(wait))
		switch {
		case errors.Is(err, errLeft):
		case c.startsRequest():
			return true
		case len(c.unread) > 0 && socket.PeerClosed(c.conn):
			r.lose(fault.Message(err))
		default:
			_ = r.report(err)
		}
		socket.ResetOnClose(c.conn, true)
		return false
	}
	greeting, isHTTP := c.awaitEither(target)
	if isHTTP {
		target.Close()
		return true
	}
	r.leaveTunnel(c, target, addr, greeting)
	return false
}

// awaitEither waits for the first to speak of a client and its target. It returns
// what it has read of the target's, or reports that the client has begun a request.
func (c *clientConn) awaitEither(target net.Conn) (greeting []byte, isHTTP bool) {
	_ = c.conn.SetReadDeadline(time.Time{}) // These fail only once closed, which the reads report.
	if len(c.unread) > 0 {
		return nil, false
	}
	heard := make(chan []byte)
	go func() {
		buffer := make([]byte, 512)
		n, err := target.Read(buffer)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
			socket.Reset(c.conn) // The system tells of a reset once.
		}
		_ = c.conn.SetReadDeadline(time.Now())
		heard <- buffer[:n]
	}()
	isHTTP = c.startsRequest()
	_ = target.SetReadDeadline(time.Now())
	greeting = <-heard
	_ = target.SetReadDeadline(time.Time{})
	_ = c.conn.SetReadDeadline(time.Time{})
	return greeting, isHTTP && len(greeting) == 0
}

// requestLine matches the first line of a request to a server, and partOfLine what may become one.
var (
	requestLine = lazyregexp.New(`^[A-Z-]+ /\S* HTTP/1\.[01]\r?\n`)
	partOfLine  = lazyregexp.New(`^[A-Z-]{0,20}( (/\S*( [HTP/01.]{0,8}\r?)?)?)?$`)
)

// startsRequest reads until it can tell whether the client speaks HTTP/1, and leaves those bytes
// unread. It reports false at the read deadline, and waits only briefly for the rest of a line.
func (c *clientConn) startsRequest() bool {
	for len(c.unread) < maxUnadmittedHead && partOfLine.Match(c.unread) {
		if len(c.unread) > 0 {
			_ = c.conn.SetReadDeadline(time.Now().Add(greetingTime)) // The read reports a closed connection.
		}
		c.unread = slices.Grow(c.unread, smallBuffer)
		n, err := c.conn.Read(c.unread[len(c.unread):cap(c.unread)])
		if c.unread = c.unread[:len(c.unread)+n]; err != nil {
			break
		}
	}
	return requestLine.Match(c.unread)
}

// withOrigin turns a request for a path at addr into one for a proxy.
func withOrigin(request []byte, addr string) []byte {
	method, rest, _ := bytes.Cut(request, []byte(" "))
	if !bytes.HasPrefix(rest, []byte("/")) {
		return request
	}
	return slices.Concat(method, []byte(" http://"+strings.TrimSuffix(addr, ":80")), rest)
}
