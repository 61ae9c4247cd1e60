package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strconv"
	"sync"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
)

// forward carries a request that is not a CONNECT, and reports whether another may follow.
// httputil.ReverseProxy would edit the query and the Forwarded headers, and lose what a
// client sends right behind an upgrade.
func (r *Relay) forward(ctx context.Context, c *clientConn, req *http.Request, in *bufio.Reader, t http.RoundTripper) (bool, error) {
	ctx, cancel := untilLeft(ctx, r.requestLeft(c))
	defer cancel()
	body := newUpload(c, req)
	defer body.stop()
	var upstream net.Conn // is set before RoundTrip returns a response
	trace := &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			upstream = info.Conn
			c.target.Store(&info.Conn)
		},
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil && body.done.Load() {
				c.delivered.Store(true)
			}
		},
	}
	resp, err := roundTrip(httptrace.WithClientTrace(ctx, trace), t, req, body)
	body.invite.Do(func() {}) // It is too late for "100 Continue".
	switch {
	case err == nil:
	case upstream != nil && req.ContentLength != 0 && !c.delivered.Load() && !body.broken.Load() && socket.PeerClosed(c.conn) &&
		r.running.Err() == nil:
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
		cancel() // The connection is ours now, and the bridge watches the client.
		c.takeBack(in)
		r.upgrade(c, resp, side{target, upstream})
		return false, nil
	}
	// The unread part of a body must not be taken for a request.
	again, err := writeResponse(c, req, resp, body.done.Load() && !req.Close)
	_, clientFailed := errors.AsType[clientError](err)
	switch {
	case err != nil && !clientFailed && ctx.Err() == nil:
		_ = r.report(fmt.Errorf("the answer from %s broke off: %s", req.URL.Host, fault.Message(err)))
		fallthrough
	case err != nil:
		// A plain close shows the cut only to a client that gets a length or chunks.
		socket.ResetOnClose(c.conn, !errors.Is(err, io.ErrUnexpectedEOF) || !req.ProtoAtLeast(1, 1))
		return false, nil
	case !body.done.Load():
		body.stop()
		c.linger()
	case again:
		c.takeBack(in)
	}
	return again, nil
}

// requestLeft returns the test of whether a plain request has lost its client. One that
// has only half-closed still wants its answer, and one that has closed wants its request sent.
func (r *Relay) requestLeft(c *clientConn) func() bool {
	d := &delivery{client: c}
	return func() bool {
		if !socket.Connected(c.conn) {
			return true
		}
		if !mayHaveLeft(c.conn) {
			return false
		}
		state, still := d.look()
		return still > r.limits.silence || socket.PeerClosed(c.conn) && (state == sent || state == awaited && still > connectTime)
	}
}

// writeHead writes a status line and headers.
func writeHead(w *bufio.Writer, status int, header http.Header) error {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	return writeHeader(w, header)
}

// writeHeader ends a head or a chunked body. Flush gives the first error of the writes.
func writeHeader(w *bufio.Writer, header http.Header) error {
	_ = header.Write(w)
	_, _ = w.WriteString("\r\n")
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
		header.Set("Content-Length", strconv.FormatInt(resp.ContentLength, 10))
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
	if err := writeHead(w, resp.StatusCode, header); err != nil {
		return false, err
	}
	if err := copyStream(flushWriter{c, body, w}, resp.Body, nil); err != nil || chunks == nil {
		return keep, err
	}
	_ = chunks.Close()
	return keep, writeHeader(w, resp.Trailer)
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
	if err := f.buffer.Flush(); err != nil {
		return n, clientError{err}
	}
	return n, nil
}

// upgrade hands both connections over to the new protocol.
func (r *Relay) upgrade(c *clientConn, resp *http.Response, target side) {
	protocol := resp.Header.Get("Upgrade")
	stripHopByHop(resp.Header)
	setUpgrade(resp.Header, protocol)
	if writeHead(bufio.NewWriter(c.conn), resp.StatusCode, resp.Header) == nil {
		r.copyBothWays(c, target, nil)
	}
}
