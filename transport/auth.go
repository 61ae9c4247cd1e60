package transport

import (
	"cmp"
	"context"
	"net/url"
)

// An authError is a failure of [Options.ProxyAuth].
type authError struct{ error }

func (e authError) Error() string { return "getting the credentials: " + e.error.Error() }
func (e authError) Unwrap() error { return e.error }

// withCredentials returns r with the login for its proxy, if it has one. That
// is settled before a connection is chosen, since each belongs to one login.
func (t *Transport) withCredentials(ctx context.Context, r route) (route, error) {
	if r.direct() {
		return r, nil
	}
	if r.user = nil; r.override != nil {
		r.user = r.override.User
	} else if via := r.decision.ProxyURL(); via != nil { // Called here, its copy of the URL stays on the stack.
		r.user = via.User
	}
	switch {
	case !r.inheritsLogin():
	case t.authFile != nil && !r.overridden:
		r.user = *t.authFile.Fresh()
	case t.options.ProxyAuth != nil:
		if t.stopwatch != nil {
			t.stopwatch.enter(StageProxyAuth)
		}
		ctx, cancel := context.WithTimeout(untraced(ctx), t.options.ConnectTimeout)
		defer cancel()
		via := r.proxyURL()
		user, err := t.options.ProxyAuth(ctx, &url.URL{Scheme: via.Scheme, Host: via.Host})
		if err != nil {
			return r, r.fail(StageProxyAuth, authError{err})
		}
		r.user = cmp.Or(user, via.User)
	}
	return r, nil
}
