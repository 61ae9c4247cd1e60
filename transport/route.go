package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// ReasonOverride is the reason for a route chosen by [Options.Override], such
// as a kubeconfig's proxy-url.
const ReasonOverride proxy.Reason = "override"

// ReasonPAC is the reason for a route chosen by [Options.PAC].
const ReasonPAC proxy.Reason = "pac"

// A Route says how a target was approached. It holds no password, and no
// path or query of the request.
type Route struct {
	Target string       // host:port
	Proxy  string       // the proxy's URL; empty when direct
	Reason proxy.Reason // why this route
	Rule   string       // the NO_PROXY entry that sent it direct, if one did
}

// A route is the way chosen for one request or dial. Its text form, [Route],
// costs allocations, and is made only for an error or an event.
type route struct {
	url        *url.URL
	rules      *proxy.Rules // those that made the decision
	decision   proxy.Decision
	addrs      []netip.Addr  // checked by Options.Resolver; dial these and no others
	overridden bool          // Options.Override chose, so decision is unset
	override   *url.URL      // the proxy that it or Options.PAC chose; nil for direct
	script     *scriptRoutes // set if Options.PAC chose, so decision only names the list
	user       *url.Userinfo // the login for the proxy, from withCredentials; nil for none
	isCheck    bool          // it is that of checkLogin
	foreign    bool          // a resource chose the proxy, and it is none of the program's own
	ownProxy   bool          // a resource named the proxy
	ownLogin   bool          // a resource gave the login
	ownList    bool          // a resource gave the list
}

// rulesFor returns the rules that decide for u now.
func (t *Transport) rulesFor(u *url.URL) *proxy.Rules { return (*proxy.Rules)(t.router.Table().For(u)) }

// route chooses the route for a request. Even with an error, the route that it
// returns can describe the failure.
func (g *generation) route(req *http.Request) (r route, err error) {
	r.url = req.URL
	switch {
	case r.url == nil || r.url.Host == "":
		r.url = new(url.URL)
		return r, errors.New("the URL has no host")
	case r.url.Scheme != "https" && r.url.Scheme != "http":
		return r, fmt.Errorf("unsupported protocol scheme %q", r.url.Scheme)
	}
	var named *rules.Upstream
	if g.resource != nil {
		named, r.ownList = g.table.Named(r.url), g.resource.NoProxy != ""
	}
	if named != nil {
		r.ownProxy, r.foreign, r.ownLogin = true, named.Foreign, named.OwnLogin
	} else if g.options.Override != nil {
		r.overridden = true
		r.override, err = g.options.Override(req)
		g.markOverride(&r)
		return r, err
	}
	r.rules = (*proxy.Rules)(g.table.For(r.url))
	r.decision = r.rules.Route(r.url)
	if g.options.PAC != nil && named == nil {
		return g.routeByScript(req.Context(), r)
	}
	if g.options.Resolver != nil && r.decision.Reason() == proxy.ReasonUnlisted {
		err = g.resolve(req.Context(), &r)
	}
	return r, cmp.Or(err, r.decision.Err())
}

func (r route) direct() bool { return r.override == nil && (r.script != nil || r.decision.Direct()) }

// proxyURL returns the proxy's URL with its password, or nil for a direct route.
func (r route) proxyURL() *url.URL {
	if r.overridden || r.script != nil {
		return r.override
	}
	return r.decision.ProxyURL()
}

// viaHTTPProxy reports whether the route has an http:// or https:// proxy.
func (r route) viaHTTPProxy() bool {
	// The printed URL is tried first, which saves a copy. Strict mode may hide all of it.
	return !r.direct() &&
		(r.script == nil && strings.HasPrefix(r.decision.Proxy(), "http") || !strings.HasPrefix(r.proxyURL().Scheme, "socks"))
}

// public returns the route as callers see it.
func (r route) public() Route {
	if r.overridden {
		return Route{Target: hostport.FromURL(r.url), Proxy: redact.URL(r.override), Reason: ReasonOverride}
	}
	if r.script != nil {
		return Route{Target: hostport.FromURL(r.url), Proxy: redact.URL(r.override), Reason: ReasonPAC}
	}
	return Route{Target: hostport.FromURL(r.url), Proxy: r.decision.Proxy(), Reason: r.decision.Reason(), Rule: r.decision.Rule()}
}

// String gives the route and its reason in words, for an error.
func (r route) String() string {
	switch {
	case r.script != nil:
		return r.script.describe(r.override)
	case r.override != nil:
		return "through " + redact.URL(r.override) + " (the client's own proxy setting)"
	case r.overridden:
		return "direct (the client's own proxy setting)"
	case r.addrs != nil:
		return fmt.Sprintf("as %v, %v", r.addrs, r.decision)
	}
	return r.decision.String()
}
