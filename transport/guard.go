package transport

import (
	"context"
	"net/url"
	"time"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/transport/internal/guard"
)

// checkDialTime is how long requests wait for a check that has not even reached the proxy.
const checkDialTime = 2 * time.Second

// A routeGuard is the guard against lock-out, for one login on a route.
type routeGuard struct{ *guard.Guard }

// guardFor returns the guard of these credentials on a route.
func (g *generation) guardFor(ctx context.Context, r route, user *url.Userinfo) routeGuard {
	options := guard.Options{User: user, Router: g.guardScope}
	options.Proxy, options.Target = hostport.FromURL(r.proxyURL()), hostport.FromURL(r.url)
	if user != nil {
		options.Store, _ = g.options.Login.(proxylogin.Store)
		_, options.Replicated = g.options.Login.(proxylogin.Replicated)
	}
	if r.viaHTTPProxy() && !r.isCheck {
		options.Check = func() { g.checkLogin(ctx, r) }
	}
	return routeGuard{guard.New(options)}
}

// Try does not count a try that never reached the proxy.
func (g routeGuard) Try(ctx context.Context, scheme string, use func() (proxylogin.Verdict, error)) error {
	return g.Guard.Try(ctx, scheme, func() (proxylogin.Verdict, error) {
		verdict, err := use()
		if e := asError(err); e != nil && beforeProxy(e.Stage) {
			verdict = proxylogin.Unused
		}
		return verdict, err
	})
}

func beforeProxy(s Stage) bool { return s == StageResolve || s == StageDial || s == StageProxyTLS }

// checkLogin logs in as on r, but for a target that fails at once. Only the guard hears the outcome.
func (g *generation) checkLogin(ctx context.Context, r route) {
	ctx, cancel := context.WithTimeout(untraced(context.WithoutCancel(ctx)), g.options.ConnectTimeout)
	defer cancel()
	r.url, r.isCheck = &url.URL{Scheme: "https", Host: proxylogin.CheckTarget}, true
	d := g.newDialer(r, "tcp")
	unreached := time.AfterFunc(checkDialTime, func() {
		if beforeProxy(d.currentStage()) {
			cancel()
		}
	})
	defer unreached.Stop()
	if conn, err := d.tunnelWithLogin(ctx); err == nil {
		conn.Close()
	}
}
