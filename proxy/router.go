package proxy

import (
	"net/http"
	"net/url"
	"sync/atomic"
)

// A Router holds the current [Rules], which can be replaced while other
// goroutines route. Until it has rules, every route is an error.
type Router struct {
	rules atomic.Pointer[Rules]
}

// NewRouter returns a Router that starts with rules.
func NewRouter(rules *Rules) *Router {
	r := new(Router)
	r.Store(rules)
	return r
}

// RouterFromEnvironment compiles [FromEnvironment] into a new Router.
func RouterFromEnvironment() (*Router, error) {
	rules, err := FromEnvironment().Compile()
	if err != nil {
		return nil, err
	}
	return NewRouter(rules), nil
}

// Load returns the current rules.
func (r *Router) Load() *Rules { return r.rules.Load() }

// Store replaces the rules. Nil, which a failed Compile returns, keeps the
// last good ones.
func (r *Router) Store(rules *Rules) {
	if rules != nil {
		r.rules.Store(rules)
	}
}

// Proxy routes by the current rules, and fits [http.Transport.Proxy]. A plain
// http.Transport does not ask again for a host with an open HTTP/2 connection;
// package transport does.
func (r *Router) Proxy(req *http.Request) (*url.URL, error) { return r.Load().proxy(req) }

// String returns the current settings, as [Config.String] does.
func (r *Router) String() string { return r.Load().Config().String() }
