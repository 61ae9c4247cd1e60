package relay

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/fault"
)

// forward carries a request that is not a CONNECT. httputil.ReverseProxy would
// edit the query and the Forwarded headers, and lose what a client sends right
// behind an upgrade.
func (r *Relay) forward(w http.ResponseWriter, req *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // cannot fail on HTTP/1
	out, body := outbound(req), &upload{body: req.Body}
	if req.ContentLength != 0 {
		out.Body = body
	}
	// abort drops the connection, so that half an answer never looks whole.
	abort := func() {
		_ = control.SetReadDeadline(time.Now())
		req.Body.Close() // waits for the transport to stop reading it
		panic(http.ErrAbortHandler)
	}

	resp, err := r.transport.RoundTrip(out)
	if req.ContentLength != 0 && !body.done.Load() {
		w.Header().Set("Connection", "close") // the rest of it is no next request
	}
	switch {
	case err != nil && req.Context().Err() != nil:
		abort()
	case err != nil:
		status, text := r.report(err)
		http.Error(w, text, status)
	case resp.StatusCode == http.StatusSwitchingProtocols:
		r.upgrade(w, out, resp)
	case !r.answer(w, out, resp):
		abort()
	}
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

// Close leaves the body to the server. Closing it here would wait for the rest,
// from a client that may itself be waiting for the answer.
func (u *upload) Close() error { return nil }

func outbound(req *http.Request) *http.Request {
	out := req.Clone(req.Context())
	out.RequestURI, out.Close = "", false
	out.Trailer = req.Trailer // filled in as the body ends
	out.URL.RawPath = escapeStrays(out.URL.RawPath)
	stripHopByHop(out.Header)
	if httpguts.HeaderValuesContainsToken(req.Header["Te"], "trailers") {
		out.Header.Set("Te", "trailers")
	}
	// An offer of h2c is void without its hop-by-hop settings, and would turn an
	// ordinary request into a CONNECT to port 80, which most proxies refuse.
	if protocol := req.Header.Get("Upgrade"); protocol != "" && protocol != "h2c" && httpguts.HeaderValuesContainsToken(req.Header["Connection"], "Upgrade") {
		setUpgrade(out.Header, protocol)
	}
	suppress(out.Header, "User-Agent")
	return out
}

// escapeStrays escapes the bytes, such as "|", on whose account net/url would
// encode a whole path afresh and so turn its %2F into a slash.
func escapeStrays(path string) string {
	var b strings.Builder
	for i := range len(path) {
		if c := path[i : i+1]; strings.ContainsAny(c, "/%!$&'()*+,;=:@[]") {
			b.WriteString(c)
		} else {
			b.WriteString(url.PathEscape(c))
		}
	}
	return b.String()
}

// answer streams a response to the client, and reports whether all of it went.
func (r *Relay) answer(w http.ResponseWriter, out *http.Request, resp *http.Response) bool {
	defer resp.Body.Close()
	stripHopByHop(resp.Header)
	maps.Copy(w.Header(), resp.Header)
	suppress(w.Header(), "Content-Type", "Date")
	for name := range resp.Trailer {
		w.Header().Add("Trailer", name)
	}
	w.WriteHeader(resp.StatusCode)

	control, buffer := http.NewResponseController(w), make([]byte, 32<<10)
	for control.Flush() == nil {
		n, err := resp.Body.Read(buffer)
		if n > 0 {
			if _, err := w.Write(buffer[:n]); err != nil {
				break
			}
		}
		if err == io.EOF { // a wrapped EOF is a failure
			for name, values := range resp.Trailer {
				w.Header()[http.TrailerPrefix+name] = values
			}
			return true
		}
		if err != nil {
			if out.Context().Err() == nil {
				r.report(fmt.Errorf("the answer from %s broke off: %s", out.URL.Host, fault.Message(err)))
			}
			break
		}
	}
	return false
}

// upgrade hands both connections over to the new protocol.
func (r *Relay) upgrade(w http.ResponseWriter, out *http.Request, resp *http.Response) {
	defer resp.Body.Close()
	far, ok := resp.Body.(io.ReadWriteCloser)
	if !ok || out.Header.Get("Upgrade") == "" {
		status, text := r.report(fmt.Errorf("%s answered 101 with no upgrade agreed", out.URL.Host))
		http.Error(w, text, status)
		return
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the client has left
	}
	defer near.Close()
	protocol := resp.Header.Get("Upgrade")
	stripHopByHop(resp.Header)
	setUpgrade(resp.Header, protocol)
	// Flush gives the first error of these writes.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = resp.Header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if buffered.Flush() == nil {
		r.join(near, buffered.Reader, far)
	}
}
