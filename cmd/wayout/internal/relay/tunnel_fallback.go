package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/wayout/wayout/transport"
)

// maxResent is the longest body that is kept to be sent again.
const maxResent = 256 << 10

// A tunnelFallback forwards the requests of a client that asked for a tunnel. One that
// the proxy refuses gets that tunnel after all, since some proxies allow only CONNECT.
type tunnelFallback struct {
	forward http.RoundTripper
	dial    tunnelDialer
}

func (t tunnelFallback) RoundTrip(req *http.Request) (*http.Response, error) {
	hasBody := req.Body != nil && req.Body != http.NoBody
	if upgradeOf(req) != "" || hasBody && (req.ContentLength <= 0 || req.ContentLength > maxResent || req.Header.Get("Expect") != "") {
		return t.forward.RoundTrip(req)
	}
	first, second := req.Clone(req.Context()), req.Clone(req.Context())
	if hasBody {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		first.Body, second.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(bytes.NewReader(body))
	}
	resp, err := t.forward.RoundTrip(first)
	if !mayBeRefusal(resp, err) {
		return resp, err
	}
	tunnel := &http.Transport{
		DialContext:       func(ctx context.Context, _, addr string) (net.Conn, error) { return t.dial(ctx, addr) },
		DisableKeepAlives: true, DisableCompression: true,
	}
	other, otherErr := tunnel.RoundTrip(second)
	switch {
	case otherErr != nil:
		return resp, err
	case other.Header.Get(squidError) != "": // It refuses inside the tunnel.
		other.Body.Close()
		return resp, err
	case err == nil:
		resp.Body.Close()
	}
	return other, nil
}

// squidError marks an answer as Squid's own.
const squidError = "X-Squid-Error"

// refusalStatuses say that a request was not acted on, so to send it again does nothing twice.
var refusalStatuses = []int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}

// mayBeRefusal reports whether an outcome may be the proxy's refusal. An answer that it passes on has Via.
func mayBeRefusal(resp *http.Response, err error) bool {
	if err != nil {
		e, ok := errors.AsType[*transport.Error](err)
		return ok && slices.Contains(refusalStatuses, e.Status)
	}
	return slices.Contains(refusalStatuses, resp.StatusCode) && (resp.Header.Get("Via") == "" || resp.Header.Get(squidError) != "")
}
