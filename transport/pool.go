package transport

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
)

// A mode is how a pool's connections carry requests.
type mode uint8

const (
	tunnel  mode = iota // end to end, directly or through CONNECT or SOCKS5
	upgrade             // the same, on HTTP/1.1 alone
	forward             // plain http, handed to an HTTP proxy request by request
)

func modeFor(req *http.Request, r route) mode {
	switch {
	case len(req.Header["Upgrade"]) > 0:
		return upgrade
	case req.URL.Scheme == "http" && r.viaHTTPProxy():
		return forward
	}
	return tunnel
}

// A pool is an http.Transport for one exit. It leaves every step of
// connecting to this package, TLS included.
type pool struct {
	*http.Transport
	exit exit
	mode mode
}

func (g *generation) pool(r route, m mode) *pool {
	exit := r.exit()
	find := func() *pool {
		for _, p := range *g.pools.Load() {
			if p.exit == exit && p.mode == m {
				return p
			}
		}
		return nil
	}
	if p := find(); p != nil {
		return p
	}
	g.adding.Lock()
	defer g.adding.Unlock()
	p := find()
	if p == nil {
		p = g.newPool(r, m)
		pools := append(slices.Clone(*g.pools.Load()), p)
		g.pools.Store(&pools)
	}
	return p
}

func (g *generation) newPool(r route, m mode) *pool {
	p := &pool{Transport: copySettings(g.base), exit: r.exit(), mode: m}
	if m != tunnel {
		*p.Protocols = http.Protocols{}
		p.Protocols.SetHTTP1(true)
	}
	secure := g.trust.offering(p.Protocols.HTTP1(), p.Protocols.HTTP2())
	p.TLSClientConfig = nil // unused, and net/http would write to it
	p.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, g, nil) }
	p.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, g, secure) }
	if m == forward {
		// To net/http the proxy is always plain; DialContext adds its TLS.
		via := r.proxyURL()
		host := address(via)
		p.Proxy = func(req *http.Request) (_ *url.URL, err error) {
			// A connection's errors name the target it was made for. net/http
			// pools by the proxy's whole URL, so a fragment keeps targets apart.
			plain := &url.URL{Scheme: "http", Host: host, User: via.User, Fragment: req.URL.Host}
			if g.options.ProxyAuth != nil || g.authFile != nil {
				plain.User, err = g.credentials(req.Context(), r)
			}
			return plain, err
		}
	}
	return p
}
