package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
)

// forward carries a request that is not a CONNECT. httputil.ReverseProxy would
// edit the query and the Forwarded headers, and lose what a client sends right
// behind an upgrade.
func (r *Relay) forward(w http.ResponseWriter, req *http.Request, t http.RoundTripper) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // cannot fail on HTTP/1
	var upstream net.Conn          // is set before RoundTrip returns a response
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { upstream = info.Conn }}
	out := outgoingRequest(httptrace.WithClientTrace(req.Context(), trace), req)
	body := &upload{body: req.Body}
	if req.ContentLength != 0 {
		// The server closes the body. The transport would wait for the rest of
		// it, from a client that may itself be waiting for the answer.
		out.Body = io.NopCloser(body)
	}
	// abort drops the connection, so that half an answer never looks whole.
	abort := func() {
		_ = control.SetReadDeadline(time.Now())
		req.Body.Close() // waits for the transport to stop reading it
		panic(http.ErrAbortHandler)
	}

	resp, err := t.RoundTrip(out)
	if req.ContentLength != 0 && !body.done.Load() {
		w.Header().Set("Connection", "close") // The unread part of the body must not be taken for a request.
	}
	switch {
	case err != nil && req.Context().Err() != nil:
		abort()
	case err != nil:
		r.writeError(w, err)
	case resp.StatusCode == http.StatusSwitchingProtocols:
		r.upgrade(w, out, resp, upstream)
	default:
		if err := r.copyResponse(w, out, resp); err != nil {
			// A plain close shows the cut only to a client that gets a length or chunks.
			socket.ResetOnClose(connOf(req), !errors.Is(err, io.ErrUnexpectedEOF) || !req.ProtoAtLeast(1, 1))
			abort()
		}
	}
}

// writeError logs a failure and answers the client with it.
func (r *Relay) writeError(w http.ResponseWriter, err error) {
	status, text := r.report(err)
	http.Error(w, text, status)
}

// An upload is a request's body that tells whether all of it has been read.
type upload struct {
	body io.Reader
	done atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.body.Read(p)
	if errors.Is(err, io.EOF) {
		u.done.Store(true)
	}
	return n, err
}

// outgoingRequest returns a client's request as it is to be sent on, with only
// the headers of this hop changed.
func outgoingRequest(ctx context.Context, req *http.Request) *http.Request {
	out := req.Clone(ctx)
	out.RequestURI = ""
	out.Close = false
	out.Trailer = req.Trailer // filled in as the body ends
	out.URL.RawPath = escapable.ReplaceAllStringFunc(out.URL.RawPath, url.PathEscape)
	stripHopByHop(out.Header)
	if httpguts.HeaderValuesContainsToken(req.Header["Te"], "trailers") {
		out.Header.Set("Te", "trailers")
	}
	// An offer of h2c is void without its hop-by-hop settings, and would turn an
	// ordinary request into a CONNECT to port 80, which most proxies refuse.
	protocol := req.Header.Get("Upgrade")
	if protocol != "" && protocol != "h2c" && httpguts.HeaderValuesContainsToken(req.Header["Connection"], "Upgrade") {
		setUpgrade(out.Header, protocol)
	}
	suppressDefaults(out.Header, "User-Agent")
	return out
}

// escapable matches all of a raw path but its delimiters and escapes. One byte
// left unescaped there, such as "|", would make net/url encode the whole path
// afresh, and so turn its %2F into a slash.
var escapable = regexp.MustCompile(`[^/%!$&'()*+,;=:@\[\]]+`)

// copyResponse streams a response to the client, and fails unless all of it went.
func (r *Relay) copyResponse(w http.ResponseWriter, out *http.Request, resp *http.Response) error {
	defer resp.Body.Close()
	stripHopByHop(resp.Header)
	maps.Copy(w.Header(), resp.Header)
	suppressDefaults(w.Header(), "Content-Type", "Date")
	for name := range resp.Trailer {
		w.Header().Add("Trailer", name)
	}
	w.WriteHeader(resp.StatusCode)
	_ = http.NewResponseController(w).Flush()

	// net/http ends the request's context when a write to the client fails, so
	// with a live context the failure is the target's.
	_, err := io.Copy(flushWriter{w}, resp.Body)
	if err != nil && out.Context().Err() == nil {
		r.report(fmt.Errorf("the answer from %s broke off: %s", out.URL.Host, fault.Message(err)))
	}
	for name, values := range resp.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return err
}

// A flushWriter sends each write to the client at once, as a watch needs.
type flushWriter struct{ w http.ResponseWriter }

func (f flushWriter) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// upgrade hands both connections over to the new protocol. upstream is the one
// that resp came by.
func (r *Relay) upgrade(w http.ResponseWriter, out *http.Request, resp *http.Response, upstream net.Conn) {
	defer resp.Body.Close()
	target, ok := resp.Body.(io.ReadWriteCloser)
	if !ok || out.Header.Get("Upgrade") == "" {
		r.writeError(w, fmt.Errorf("%s answered 101 with no upgrade agreed", out.URL.Host))
		return
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the client has left
	}
	defer client.Close()
	protocol := resp.Header.Get("Upgrade")
	stripHopByHop(resp.Header)
	setUpgrade(resp.Header, protocol)
	// Flush gives the first error of these writes.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = resp.Header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if buffered.Flush() == nil {
		r.copyBothWays(client, buffered.Reader, side{target, upstream}, nil)
	}
}
