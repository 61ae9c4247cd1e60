package transport

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/proxy"
)

// A Transport makes requests and connections by the route that its router
// gives at that moment. When the rules or CAs change, the next request takes a
// new connection, those in flight finish, and old connections close once idle.
//
// It is safe for concurrent use, and should be reused.
type Transport struct {
	router  *proxy.Router
	options *Options
	base    *http.Transport // settings only; it makes no requests

	ca       []*x509.Certificate
	caFiles  []*caFile
	authFile *files.Live[*url.Userinfo]

	mu         sync.Mutex // held to replace generation
	generation atomic.Pointer[generation]
}

// New returns a Transport with go-cleanhttp's pooling defaults and HTTP/2.
func New(router *proxy.Router, options Options) (*Transport, error) {
	base := cleanhttp.DefaultPooledTransport()
	base.DialContext = nil // its own limit would cap DialTimeout
	return Wrap(base, router, options)
}

// Wrap returns a Transport with the TLS settings, dialer and limits of rt,
// whose Proxy function the router replaces. rt is never changed, and shares no
// connection with the result. A nil rt means [http.DefaultTransport].
//
// rt must be an [*http.Transport] or a [*Transport]. Anything else is an
// error, because a wrapper cannot be rebuilt around another transport: wrap
// the innermost one, and put the wrappers around the result.
func Wrap(rt http.RoundTripper, router *proxy.Router, options Options) (*Transport, error) {
	t := &Transport{router: router, options: &options}
	if err := t.init(rt); err != nil {
		return nil, fault.Errorf("%w", err)
	}
	return t, nil
}

func (t *Transport) init(rt http.RoundTripper) (err error) {
	if t.router == nil {
		return errors.New("the router is nil; get one from proxy.RouterFromEnvironment or proxy.NewRouter")
	}
	if t.base, err = baseOf(rt); err != nil {
		return err
	}
	if err := t.options.settle(t.base); err != nil {
		return err
	}
	if err := t.openCAs(); err != nil {
		return err
	}
	if path := t.options.ProxyAuthFile; path != "" {
		if t.authFile, err = files.OpenLive(path, parseAuth, files.Reporter(t.options.OnReloadError, t.options.Logger)); err != nil {
			return fmt.Errorf("reading ProxyAuthFile: %w", err)
		}
	}
	return nil
}

// RoundTrip implements [http.RoundTripper]. Its errors are of type [*Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	start := t.startClock()
	var r route
	resp, err := t.send(req, &r, false)
	if errors.Is(err, errNoConnection) {
		if req, err = rewound(req); err == nil {
			resp, err = t.send(req, &r, true)
		} else {
			err = r.fail(StageRequest, err)
		}
	}
	if !start.IsZero() {
		t.observe(req.Context(), r, start, resp, err)
	}
	return resp, err
}

// send makes one try at a request. Unless mayDial is set, it prefers to give
// errNoConnection over setting up a dial: see attempt.go.
func (t *Transport) send(req *http.Request, r *route, mayDial bool) (resp *http.Response, err error) {
	g := t.acquire(mayDial)
	defer g.release()
	if *r, err = g.route(req); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, r.fail(StageRoute, err)
	}
	pool := g.pool(*r, modeFor(req, *r))
	if mayDial || !canRewind(req) {
		resp, err = pool.attempt(req, *r)
	} else if resp, err = pool.RoundTrip(req); err != nil && !errors.Is(err, errNoConnection) {
		err = r.fail(StageRequest, err)
	}
	if err != nil && pool.mode == forward && isMalformedReply(err) {
		return nil, r.fail(StageRequest, errNotHTTP)
	}
	if err == nil && pool.mode == forward && resp.StatusCode == http.StatusProxyAuthRequired {
		resp.Body.Close()
		return nil, r.refused(resp)
	}
	return resp, err
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	if g := t.generation.Load(); g != nil {
		g.closeIdle()
	}
}

// WrappedRoundTripper lets client-go find the TLS settings and the dialer. It
// returns a new [*http.Transport] that has the current roots and dials with
// [Transport.DialContext].
func (t *Transport) WrappedRoundTripper() http.RoundTripper {
	view := copySettings(t.base)
	view.TLSClientConfig = t.current(false).trust.target.Clone()
	view.DialContext = t.DialContext
	return view
}
