package transport

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// A Transport makes requests and connections by the route that its router
// gives at that moment. When the rules or CAs change, the next request takes a
// new connection, those in flight finish, and old connections close once idle.
//
// It is safe for concurrent use, and should be reused.
type Transport struct {
	router  *rules.Router
	options *Options
	base    *http.Transport // settings only; it makes no requests

	ca       bundle
	caFiles  []*files.Live[bundle]
	authFile *files.Live[*url.Userinfo]

	// These are set if the router is that of one resource, as for kube's HTTPClientFor.
	parent   *Transport
	resource *rules.Resource

	// A probe's copy shares these.
	dead       *deadProxies  // among those of Options.PAC
	guardScope *rules.Router // transports that have the same share their counts of failed logins, even between proxies

	noBasic sync.Map // holds the host and port of each proxy that has answered Basic by asking for another scheme

	stopwatch *stopwatch // set only in the copy that a probe makes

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
//
// Given a *Transport, it starts again from that one's base, so repeat its Options.
// The base's GetProxyConnectHeader and OnProxyConnectResponse get a context without
// the request's httptrace hooks.
func Wrap(rt http.RoundTripper, router *proxy.Router, options Options) (*Transport, error) {
	t := &Transport{router: (*rules.Router)(router), options: &options, dead: new(deadProxies), guardScope: (*rules.Router)(router)}
	if err := t.init(rt); err != nil {
		return nil, fault.Errorf("%w", err)
	}
	return t, nil
}

// init checks the arguments of Wrap, and reads each file for the first time.
func (t *Transport) init(rt http.RoundTripper) (err error) {
	if t.router == nil {
		return errors.New("the router is nil; get one from proxy.RouterFromEnvironment or proxy.NewRouter")
	}
	if parent, _ := rt.(*Transport); t.inherit(parent) {
		return nil
	}
	t.base, err = baseOf(rt)
	if err != nil {
		return err
	}
	if err := t.options.applyDefaults(t.base); err != nil {
		return err
	}
	if err := t.openCAs(); err != nil {
		return err
	}
	if path := t.options.ProxyAuthFile; path != "" {
		t.authFile, err = files.OpenLive(path, proxylogin.ParseFile, files.Reporter(t.options.OnReloadError, t.options.Logger))
		if err != nil {
			return fmt.Errorf("reading the proxy's login file: %w", err)
		}
	}
	return nil
}

// RoundTrip implements [http.RoundTripper]. Its errors are of type [*Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	r, resp, err := t.send(req)
	err = t.withDoubt(err)
	t.observe(req.Context(), r, start, resp, err)
	return resp, err
}

// send chooses a request's route, and sends it that way.
func (t *Transport) send(req *http.Request) (route, *http.Response, error) {
	g := t.acquire()
	defer g.release()
	r, err := g.route(req)
	if err != nil {
		closeBody(req)
		return r, nil, r.fail(StageRoute, err)
	}
	if r.script != nil {
		return g.sendByScript(req, r)
	}
	resp, err := g.sendBy(req, r)
	return r, resp, err
}

// sendBy sends a request through the pool of one route.
func (g *generation) sendBy(req *http.Request, r route) (*http.Response, error) {
	r, err := g.withCredentials(req.Context(), r)
	if err != nil {
		closeBody(req)
		return nil, err
	}
	p := g.poolFor(req, r)
	send := p.roundTripOnce // With no login to make, there is nothing to send twice.
	if p.mode == forward && (g.options.Login != nil || r.user != nil) {
		send = p.roundTripWithLogin
	}
	resp, err := send(req, r)
	switch {
	case p.mode != forward: // Only a forwarded request is answered by the proxy.
	case isMalformedReply(asError(err)):
		return nil, r.fail(StageRequest, errNotHTTP)
	case err == nil && resp.StatusCode == http.StatusProxyAuthRequired:
		resp.Body.Close()
		return nil, r.refused(resp)
	}
	return resp, err
}

// closeBody does what a RoundTripper must, for a request that will not be sent.
func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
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
func (t *Transport) WrappedRoundTripper() http.RoundTripper { return t.view() }

// view returns an http.Transport with t's settings, current roots and dialer.
func (t *Transport) view() *http.Transport {
	view := copySettings(t.base)
	view.TLSClientConfig = copyTLS(t.withResource(t.currentGeneration().tls.target, StageTargetTLS))
	view.DialContext = t.DialContext
	return view
}
