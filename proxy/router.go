package proxy

import (
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/rules"
)

// A Router holds the current [Rules], which can be replaced while other
// goroutines route. Until it has rules, every route is an error.
type Router rules.Router

// NewRouter returns a Router that starts with the given rules.
func NewRouter(first *Rules) *Router {
	r := new(Router)
	r.Store(first)
	return r
}

// RouterFromEnvironment compiles [FromEnvironment] into a new Router.
func RouterFromEnvironment() (*Router, error) {
	first, err := FromEnvironment().Compile()
	if err != nil {
		return nil, err
	}
	return NewRouter(first), nil
}

func (r *Router) table() *rules.Table { return (*rules.Router)(r).Table() }

// Load returns the current rules.
func (r *Router) Load() *Rules { return (*Rules)(r.table().Rules) }

// Store replaces the rules. Nil, which a failed Compile returns, keeps the
// last good ones.
func (r *Router) Store(next *Rules) {
	if next != nil && next != r.Load() {
		(*rules.Router)(r).SetTable(&rules.Table{Rules: (*rules.Rules)(next)})
	}
}

// Proxy routes by the current rules, and fits [http.Transport.Proxy]. A plain
// http.Transport does not ask again for a host with an open HTTP/2 connection;
// package transport does.
func (r *Router) Proxy(req *http.Request) (*url.URL, error) {
	return (*Rules)(r.table().For(req.URL)).proxy(req)
}

// String returns the current settings, as [Config.String] does.
func (r *Router) String() string { return r.Load().Config().String() }
