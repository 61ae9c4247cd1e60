package transport

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/inline"
)

// A mode is how a pool's connections carry requests.
type mode uint8

const (
	tunnel  mode = iota // end to end, directly or through CONNECT or SOCKS5
	upgrade             // the same, on HTTP/1.1 alone
	forward             // plain http, handed to an HTTP proxy request by request
)

// A poolKey says which requests may share connections: those of one mode,
// through one proxy with one login. Direct requests name no proxy.
type poolKey struct {
	mode     mode
	variable string       // the setting that holds the proxy's URL
	override string       // the URL from Options.Override
	user     url.Userinfo // the login
}

func poolKeyFor(req *http.Request, r route) poolKey {
	var key poolKey
	if len(req.Header["Upgrade"]) > 0 {
		key.mode = upgrade
	} else if req.URL.Scheme == "http" && r.viaHTTPProxy() {
		key.mode = forward
	}
	if r.user != nil {
		key.user = *r.user
	}
	if r.override != nil {
		key.override = r.override.String()
	} else if !r.direct() {
		key.variable = r.decision.Variable()
	}
	return key
}

// A pool is the http.Transport for one poolKey. It keeps connections and
// speaks HTTP on them, and leaves every step of opening one to this package.
type pool struct {
	*http.Transport
	generation *generation
	mode       mode
	pinned     *idlePinned  // nil unless it forwards
	unasked    atomic.Bool  // the latest login sent nothing, and took the proxy for one that asks for none
	inline     *inline.Pool // has connections of its own, for the relay's plain GETs; nil for an https:// proxy
}

// poolFor returns the pool for a request, and makes it on first use.
func (g *generation) poolFor(req *http.Request, r route) *pool {
	key := poolKeyFor(req, r)
	g.poolsMu.Lock()
	defer g.poolsMu.Unlock()
	p := g.pools[key]
	if p == nil {
		p = g.newPool(r, key.mode)
		g.pools[key] = p
		g.full.Store(len(g.pools) >= maxPools)
	}
	return p
}

func (g *generation) newPool(r route, m mode) *pool {
	p := &pool{Transport: copySettings(g.base), generation: g, mode: m}
	if m != tunnel {
		*p.Protocols = http.Protocols{}
		p.Protocols.SetHTTP1(true)
	}
	p.TLSClientConfig = nil // It is unused, and net/http would write to it.
	p.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, false) }
	p.DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, true) }
	if m != upgrade && (r.direct() || r.proxyURL().Scheme != "https") {
		p.inline = &inline.Pool{ToProxy: m == forward, MaxIdle: p.MaxIdleConns, IdleTimeout: p.IdleConnTimeout}
	}
	if m == forward {
		p.setUpForwarding(hostport.FromURL(r.proxyURL()))
	}
	return p
}
