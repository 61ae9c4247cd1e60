package transport

import (
	"context"
	"net/url"
)

// An authError is a failure of [Options.ProxyAuth].
type authError struct{ error }

func (e authError) Error() string { return "getting the credentials: " + e.error.Error() }
func (e authError) Unwrap() error { return e.error }

// mayHaveCredentials reports whether anything could give a login for the route's proxy.
func (t *Transport) mayHaveCredentials(r route) bool {
	return t.authFile != nil || t.options.ProxyAuth != nil || r.proxyURL().User != nil
}

// credentials returns what to send to the route's proxy, or nil.
func (t *Transport) credentials(ctx context.Context, r route) (*url.Userinfo, error) {
	via := r.proxyURL()
	switch {
	case t.authFile != nil && !r.overridden:
		return *t.authFile.Fresh(), nil
	case t.options.ProxyAuth != nil:
		ctx, cancel := context.WithTimeout(untraced(ctx), t.options.ConnectTimeout)
		defer cancel()
		user, err := t.options.ProxyAuth(ctx, &url.URL{Scheme: via.Scheme, Host: via.Host})
		if err != nil {
			return nil, authError{err}
		}
		if user != nil {
			return user, nil
		}
	}
	return via.User, nil
}
