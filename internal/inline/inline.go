// Package inline sends a plain GET or HEAD on its caller's goroutine, with net/http's own
// writer and parser. An [http.Transport] hands each request to two more goroutines, which is
// most of what a relay spends on a small one.
//
// Those goroutines let an answer overtake an upload, and watch a connection while it is idle.
// Here no request has a body, each may be sent twice, and a connection is looked at before use.
package inline

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/socket"
)

type allowedKey struct{}

// Allow returns a context whose requests may be sent inline. Their caller reads and closes a body on one goroutine,
// wants it as it was sent, and needs no httptrace hooks but GotConn and those of [http.Request.Write].
func Allow(ctx context.Context) context.Context { return context.WithValue(ctx, allowedKey{}, true) }

// Fits reports whether a [Pool] can send req. One with an invalid header is left for net/http to refuse.
func Fits(req *http.Request) bool {
	if !socket.CanPeek || req.URL.Scheme != "http" || req.URL.Opaque != "" || req.Context().Value(allowedKey{}) == nil ||
		req.Method != http.MethodGet && req.Method != http.MethodHead || req.Body != nil && req.Body != http.NoBody {
		return false
	}
	for name, values := range req.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return true
}

// RoundTrip sends a request that [Fits] on a connection kept for its host, or else on one from dial.
// That must have no TLS, which could hold bytes that its socket does not show.
func (p *Pool) RoundTrip(req *http.Request, dial func() (net.Conn, error)) (*http.Response, error) {
	ctx := req.Context()
	for ctx.Err() == nil {
		c := p.take(req.URL.Host)
		reused := c != nil
		if !reused {
			raw, err := dial()
			if err != nil {
				return nil, err
			}
			c = newConn(p, req.URL.Host, raw)
		}
		b := &Body{conn: c, ctx: ctx, unwatch: context.AfterFunc(ctx, c.close)}
		resp, silent, err := c.exchange(req, reused)
		if err == nil {
			b.reader, b.reusable = resp.Body, !resp.Close && !req.Close && resp.StatusCode >= http.StatusOK
			if resp.Body == http.NoBody {
				b.end(io.EOF)
			} else {
				resp.Body = b
			}
			return resp, nil
		}
		if b.end(err); !reused || !silent { // Otherwise the peer may have closed it just as the request left.
			return nil, b.err
		}
	}
	return nil, context.Cause(ctx)
}

// maxHead is net/http's limit on the head of a response, with any interim ones.
const maxHead = 10 << 20

// A conn is a connection with its buffers.
type conn struct {
	net.Conn
	pool      *Pool
	host      string
	in        *bufio.Reader // reads limited
	limited   io.LimitedReader
	out       *bufio.Writer
	peeker    *socket.Peeker
	close     func()
	idleSince time.Time
}

func newConn(p *Pool, host string, raw net.Conn) *conn {
	c := &conn{Conn: raw, pool: p, host: host, out: bufio.NewWriter(raw), peeker: socket.NewPeeker(raw), close: func() { raw.Close() }}
	c.limited.R = raw
	c.in = bufio.NewReader(&c.limited)
	return c
}

// exchange writes a request and reads the head of its final response. With silent, the connection failed before any answer.
func (c *conn) exchange(req *http.Request, reused bool) (resp *http.Response, silent bool, err error) {
	var invalid, unsent error
	send := func() bool {
		invalid, unsent = c.write(req, reused)
		return invalid == nil && unsent == nil
	}
	if !reused {
		send()
	} else if !c.peeker.IfQuiet(send) { // Bytes that came while it was idle would pass for the answer.
		return nil, true, net.ErrClosed
	}
	if invalid != nil {
		return nil, false, invalid
	}
	// Even after a failed write, there may be the answer of a peer that refuses so long a head.
	c.limited.N = maxHead
	if _, err := c.in.Peek(1); err != nil {
		return nil, true, cmp.Or(unsent, err)
	}
	for {
		resp, err = http.ReadResponse(c.in, req)
		switch {
		case err != nil && c.limited.N <= 0:
			return nil, false, fmt.Errorf("the response has over %d MiB of headers", maxHead>>20)
		case err != nil:
			return nil, false, fmt.Errorf("HTTP/1.x transport connection broken: %w", err)
		case resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols:
			c.limited.N = math.MaxInt64
			resp.Close = resp.Close || unsent != nil
			return resp, false, nil
		}
	}
}

// write sends a request, and tells one that cannot be written from a connection that failed.
func (c *conn) write(req *http.Request, reused bool) (invalid, unsent error) {
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.Conn, Reused: reused})
	}
	if c.pool.ToProxy {
		invalid = req.WriteProxy(c.out)
	} else {
		invalid = req.Write(c.out)
	}
	if unsent = c.out.Flush(); unsent != nil {
		return nil, unsent
	}
	return invalid, nil
}

// A Body is that of a response from a [Pool]. Its end frees the connection.
type Body struct {
	conn     *conn // nil once it has ended
	reader   io.Reader
	reusable bool
	ctx      context.Context
	unwatch  func() bool // reports false if ctx has closed the connection
	err      error       // why it ended
}

// Buffered returns how many bytes have been taken from the connection and not yet read.
func (b *Body) Buffered() int {
	if b.conn == nil {
		return 0
	}
	return b.conn.in.Buffered()
}

func (b *Body) Read(p []byte) (n int, err error) {
	if b.conn != nil {
		if n, err = b.reader.Read(p); err != nil {
			b.end(err)
		}
	}
	return n, b.err
}

// Close closes the connection, unless the body has been read to its end.
func (b *Body) Close() error {
	if b.conn != nil {
		b.end(http.ErrBodyReadAfterClose)
	}
	return nil
}

// end keeps the connection if the response was whole, and nothing came behind it.
func (b *Body) end(err error) {
	c, open, whole := b.conn, b.unwatch(), err == io.EOF //nolint:errorlint // Only a bare EOF is a body's end.
	b.conn, b.err = nil, err
	if !open && !whole {
		b.err = context.Cause(b.ctx)
	}
	if open && whole && b.reusable && c.in.Buffered() == 0 {
		c.pool.put(c)
	} else {
		c.close()
	}
}
