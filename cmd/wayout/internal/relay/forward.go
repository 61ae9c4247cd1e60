package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inline"
	"github.com/wayout/wayout/internal/socket"
)

// forward carries a request that is not a CONNECT, and reports whether another may follow.
// httputil.ReverseProxy would edit the query and the Forwarded headers, and lose what a
// client sends right behind an upgrade.
func (r *Relay) forward(
	ctx context.Context, c *clientConn, req *http.Request, in *bufio.Reader, t http.RoundTripper,
) (again bool, _ error) {
	left := &departure{Relay: r, delivery: delivery{client: c}, fetches: fetches(req)}
	body := newUpload(c, req)
	// Whatever ends one GET's scope a moment too late may end the next, which loses nothing. An ftp URL leaves contexts behind.
	shared := left.fetches && req.URL.Scheme != "ftp"
	if !shared {
		c.scope = nil
	}
	scope := r.scopeFor(ctx, c, body)
	ctx = scope.ctx
	scope.start(left.check)
	defer func() {
		if scope.stop(); !again || !shared {
			scope.cancel()
		}
	}()
	defer func() {
		if !again && body.done.Load() && c.giveUp.Load() != nil && r.running.Err() == nil && hasClosed(c.conn) {
			r.dropPipelined(c, in)
		}
	}()
	defer body.stop()
	if !body.empty {
		defer context.AfterFunc(ctx, body.release)() // The transport waits for its write to fail.
	}
	last := req.Close
	resp, err := roundTrip(scope.traced, t, req, body)
	body.invite.Do(func() {}) // It is too late for "100 Continue".
	// A server that has accepted a request may still be reading it.
	accepted, undelivered := err == nil && resp.StatusCode/100 == 2, !c.delivered.Load()
	if !accepted {
		body.release()
	}
	switch {
	case err == nil:
	case undelivered && r.running.Err() == nil &&
		// A client that closes with an earlier answer unread sends a reset, without meaning one.
		(!body.broken.Load() && socket.PeerClosed(c.conn) || c.answered && !socket.Connected(c.conn)):
		if ctx.Err() != nil {
			err = fmt.Errorf("the client left before %s had its request", req.URL.Host)
		}
		if left.fetches {
			return false, r.report(err)
		}
		r.lose(fault.Message(err))
		return false, nil
	case ctx.Err() != nil:
		socket.ResetOnClose(c.conn, true)
		return false, nil
	default:
		return false, r.report(err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode < 100:
		return false, r.report(fmt.Errorf("%s answered with the status %03d, which HTTP does not have", req.URL.Host, resp.StatusCode))
	case resp.StatusCode == http.StatusSwitchingProtocols:
		target, ok := resp.Body.(io.ReadWriteCloser)
		if !ok || upgradeOf(req) == "" || !body.done.Load() {
			return false, r.report(fmt.Errorf("%s answered 101 with no upgrade agreed", req.URL.Host))
		}
		scope.cancel() // The connection is ours now, and the bridge watches the client.
		c.giveUp.Store(nil)
		c.takeBack(in)
		r.upgrade(c, resp, side{target, *c.target.Load()})
		return false, nil
	}
	// Told of a close, curl stops its upload.
	again, err = writeResponse(c, req, resp, !last && (body.done.Load() || accepted && !resp.Close))
	_, clientFailed := errors.AsType[clientError](err)
	switch {
	case err != nil && !clientFailed && ctx.Err() == nil:
		_ = r.report(fmt.Errorf("the answer from %s broke off: %s", req.URL.Host, fault.Message(err)))
		fallthrough
	case err != nil:
		// A plain close shows the cut only to a client that gets a length or chunks.
		socket.ResetOnClose(c.conn, !errors.Is(err, io.ErrUnexpectedEOF) || !req.ProtoAtLeast(1, 1))
		return false, nil
	case accepted && undelivered && !body.finish(ctx) && r.running.Err() == nil:
		r.lose(req.URL.Host + " answered first, and did not get the rest")
		socket.ResetOnClose(c.conn, true)
		return false, nil
	case !body.done.Load(): // The unread part must not be taken for a request.
		body.stop()
		c.linger()
		return false, nil
	case again:
		c.takeBack(in)
	}
	return again, nil
}

// A scope holds the contexts of a plain request. A client's GETs share one, since making it is much of their cost.
type scope struct {
	*watch
	parent context.Context
	traced context.Context // follows the request to its connection
}

// scopeFor returns the scope for c's next request. Its parent does not list it, so that a
// client that leaves between requests has nothing to undo; closing the client ends it.
func (r *Relay) scopeFor(parent context.Context, c *clientConn, body *upload) *scope {
	s := c.scope
	if s == nil || s.parent != parent || s.ctx.Err() != nil {
		s = &scope{watch: newWatch(inline.Allow(context.WithValue(context.WithoutCancel(parent), plainKey{}, true))), parent: parent}
		s.traced = httptrace.WithClientTrace(s.ctx, body.trace())
		c.scope = s
	}
	if c.giveUp.Store(&s.cancel); r.running.Err() != nil {
		s.cancel()
	}
	return s
}

// writeHead buffers a status line and headers. The reason is kept, since some servers explain a refusal only there.
func writeHead(w *bufio.Writer, resp *http.Response) {
	_, reason, _ := strings.Cut(resp.Status, " ")
	if !httpguts.ValidHeaderFieldValue(reason) {
		reason = ""
	}
	line := strconv.AppendInt(append(w.AvailableBuffer(), "HTTP/1.1 "...), int64(resp.StatusCode), 10)
	_, _ = w.Write(append(append(append(line, ' '), reason...), "\r\n"...))
	writeHeader(w, resp.Header)
}

// writeHeader ends a head or a chunked body.
func writeHeader(w *bufio.Writer, header http.Header) {
	_ = header.Write(w)
	_, _ = w.WriteString("\r\n")
}

// flush sends what is buffered for the client, and gives the first error of the writes.
func flush(w *bufio.Writer) error {
	if err := w.Flush(); err != nil {
		return clientError{err}
	}
	return nil
}

var responseBuffers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

// writeResponse streams a response to the client, and fails unless all of it went.
// With keep, the connection is to stay open if the response can show where it ends.
func writeResponse(c *clientConn, req *http.Request, resp *http.Response, keep bool) (kept bool, err error) {
	w := responseBuffers.Get().(*bufio.Writer)
	defer responseBuffers.Put(w)
	w.Reset(c.conn)
	header := resp.Header
	stripHopByHop(header)
	var chunks io.WriteCloser
	body := io.Writer(w)
	switch {
	case req.Method == http.MethodHead, resp.StatusCode == http.StatusNoContent, resp.StatusCode == http.StatusNotModified:
	case resp.ContentLength >= 0:
		header["Content-Length"] = append(header["Content-Length"][:0], strconv.FormatInt(resp.ContentLength, 10))
	case req.ProtoAtLeast(1, 1):
		header.Set("Transfer-Encoding", "chunked")
		for name := range resp.Trailer {
			header.Add("Trailer", name)
		}
		chunks = httputil.NewChunkedWriter(w)
		body = chunks
	default:
		// Only the close ends this answer, so one that wayout's own end causes has to be a reset.
		keep = false
		socket.ResetOnClose(c.conn, true)
		defer socket.ResetOnClose(c.conn, false)
	}
	if !keep {
		header.Set("Connection", "close")
	} else if !req.ProtoAtLeast(1, 1) {
		header.Set("Connection", "keep-alive")
	}
	writeHead(w, resp)
	if early, ok := resp.Body.(*inline.Body); ok && resp.ContentLength > 0 && early.Buffered() > 0 {
		// What came with the head leaves with it, which for most answers is all.
		room := w.AvailableBuffer()[:w.Available()]
		n, _ := early.Read(room) // The next read gives the error again.
		if _, _ = w.Write(room[:n]); int64(n) == resp.ContentLength {
			c.steps.Add(2)
			return keep, flush(w)
		}
	}
	if err := flush(w); err != nil || resp.Body == http.NoBody && chunks == nil {
		return keep, err
	}
	if err := copyStream(flushWriter{c, body, w}, resp.Body, nil); err != nil || chunks == nil {
		return keep, err
	}
	_ = chunks.Close()
	writeHeader(w, resp.Trailer)
	return keep, flush(w)
}

// A clientError is a failure to write to the client, which is no fault of the target's.
type clientError struct{ error }

// A flushWriter sends each write to the client at once, as a watch needs.
type flushWriter struct {
	client *clientConn
	body   io.Writer // writes to buffer
	buffer *bufio.Writer
}

func (f flushWriter) Write(p []byte) (int, error) {
	f.client.steps.Add(2)
	n, _ := f.body.Write(p) // Flush gives the error.
	return n, flush(f.buffer)
}

// upgrade hands both connections over to the new protocol.
func (r *Relay) upgrade(c *clientConn, resp *http.Response, target side) {
	protocol := resp.Header.Get("Upgrade")
	stripHopByHop(resp.Header)
	setUpgrade(resp.Header, protocol)
	w := bufio.NewWriter(c.conn)
	if writeHead(w, resp); w.Flush() == nil {
		r.copyBothWays(c, target, nil)
	}
}
