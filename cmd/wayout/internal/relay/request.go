package relay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// roundTrip sends a client's request on, with only the headers of this hop changed.
// It edits req itself, which afterwards still says what upgrade was asked for.
func roundTrip(ctx context.Context, t http.RoundTripper, req *http.Request, body *upload) (*http.Response, error) {
	*req = *req.WithContext(ctx)
	whole := req.RequestURI
	req.RequestURI = ""
	req.Close = false
	if req.ContentLength != 0 {
		// To close the body would wait for the rest of it, from a client that may itself be waiting for the answer.
		req.Body = io.NopCloser(body)
	}
	if req.URL.RawPath != "" {
		req.URL.RawPath = escapable.ReplaceAllStringFunc(req.URL.RawPath, url.PathEscape)
	}
	trailers, protocol := httpguts.HeaderValuesContainsToken(req.Header["Te"], "trailers"), upgradeOf(req)
	stripHopByHop(req.Header)
	if trailers {
		req.Header.Set("Te", "trailers")
	}
	if protocol != "" {
		setUpgrade(req.Header, protocol)
	}
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header["User-Agent"] = nil // or net/http would make one up
	}
	if req.URL.Scheme == "ftp" {
		return fetchFTP(t, req, whole)
	}
	return t.RoundTrip(req)
}

// upgradeOf returns the protocol that a request asks to change to. An offer of h2c is void without
// its hop-by-hop settings, and would turn an ordinary request into a CONNECT to port 80, which most proxies refuse.
func upgradeOf(req *http.Request) string {
	if protocol := req.Header.Get("Upgrade"); protocol != "h2c" && httpguts.HeaderValuesContainsToken(req.Header["Connection"], "Upgrade") {
		return protocol
	}
	return ""
}

// escapable matches all of a raw path but its delimiters and escapes. One byte
// left unescaped there, such as "|", would make net/url encode the whole path
// afresh, and so turn its %2F into a slash.
var escapable = lazyregexp.New(`[^/%!$&'()*+,;=:@\[\]]+`)

// onRoute has learn told, before req is written, whether it goes to an HTTP proxy or to the server itself.
func onRoute(req *http.Request, learn func(toProxy bool)) *http.Request {
	target := hostport.FromURL(req.URL)
	trace := &httptrace.ClientTrace{GetConn: func(addr string) { learn(!strings.EqualFold(addr, target)) }}
	return req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
}

// fetchFTP hands a request for an ftp URL to the proxy of the http route, as its client would have.
func fetchFTP(t http.RoundTripper, req *http.Request, whole string) (*http.Response, error) {
	addr := net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), "21"))
	ctx, cancel := context.WithCancel(req.Context()) // It ends with the request's.
	req = req.WithContext(ctx)
	req.URL = &url.URL{Scheme: "http", Host: addr, Opaque: whole}
	direct := false
	resp, err := t.RoundTrip(onRoute(req, func(toProxy bool) {
		if direct = !toProxy; direct {
			cancel()
		}
	}))
	if err != nil && direct {
		err = fmt.Errorf("ftp://%s has no HTTP proxy on its route, and the relay speaks no FTP; "+
			"have the client ask for a tunnel, as curl --proxytunnel does", redact.Line(addr, 300))
	}
	return resp, err
}
