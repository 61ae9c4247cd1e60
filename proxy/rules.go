package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/wayout/wayout/internal/noproxy"
)

// Rules are compiled settings. They never change, and are safe for concurrent
// use. Get them from [Config.Compile]: nil or zero Rules give an error for
// every URL, so that an ignored failure cannot send traffic direct.
type Rules struct {
	http, https, ws, other *upstream
	matcher                *noproxy.Matcher
	config                 *Config
	findings               []Finding

	parsedList `yaml:"-"` // YAML encoders panic on an unexported embedded field
}

// parsedList lets other packages of this module read the entries, with
// [noproxy.Of]. The alias keeps the embedded field's name unexported.
type parsedList = noproxy.Holder

// An upstream is where a scheme's traffic goes when its host is not listed:
// to a proxy, direct, or nowhere.
type upstream struct {
	url      *url.URL // the proxy; nil if the route is direct or refused
	err      error    // why the route is refused
	redacted string   // url, safe to print
	variable string   // the variable that holds url, or would
	listVar  string   // the NO_PROXY variable in force
}

// These upstreams refuse a call to Route that cannot be answered.
var (
	noRules = &upstream{err: errors.New("no proxy rules: they must come from a successful Config.Compile")}
	noURL   = &upstream{err: errors.New("no URL to route")}
)

// Route decides how to reach u. It does no I/O, keeps no cache, and does not
// allocate for an ASCII host. Its cost does not depend on the list's length.
func (r *Rules) Route(u *url.URL) Decision {
	if r == nil || r.matcher == nil {
		return Decision{upstream: noRules}
	}
	if u == nil {
		return Decision{upstream: noURL}
	}
	if earlier, ok := noproxy.KeptRules(&r.parsedList, u).(*Rules); ok {
		return earlier.Route(u)
	}
	up := r.other
	switch u.Scheme {
	case "https":
		up = r.https
	case "http":
		up = r.http
	case "ws":
		up = r.ws
	}
	if up.url == nil {
		return Decision{upstream: up}
	}
	return Decision{upstream: up, entry: r.matcher.Match(u.Scheme, u.Host)}
}

// Exempt reports whether u's host is kept from every proxy, even one that the
// settings do not name, such as a PAC script's: it is listed, loopback or the API
// server. The Decision then says which. Where Route would fail for want of rules
// or a URL, it reports true with that failure.
func (r *Rules) Exempt(u *url.URL) (Decision, bool) {
	if r == nil || r.matcher == nil || u == nil {
		return r.Route(u), true
	}
	entry := r.matcher.Match(u.Scheme, u.Host)
	if entry == nil {
		return Decision{}, false
	}
	return Decision{upstream: r.other, entry: entry}, true
}

// ProxyFunc returns a function for [http.Transport.Proxy].
func (r *Rules) ProxyFunc() func(*http.Request) (*url.URL, error) { return r.proxy }

func (r *Rules) proxy(req *http.Request) (*url.URL, error) {
	d := r.Route(req.URL)
	return d.ProxyURL(), d.Err()
}

// Findings returns what is doubtful in the settings, each with its fix.
func (r *Rules) Findings() []Finding {
	if r == nil {
		return nil
	}
	return slices.Clone(r.findings)
}

// Config returns a copy of the settings that the rules were compiled from.
func (r *Rules) Config() Config {
	if r == nil || r.config == nil {
		return Config{}
	}
	c := *r.config
	c.TrustedCA = bytes.Clone(c.TrustedCA)
	return c
}

// String returns the settings, as [Config.String] does.
func (r Rules) String() string { return r.Config().String() }

// Format prints [Rules.String] for every verb.
func (r Rules) Format(f fmt.State, verb rune) { format(f, verb, r.String()) }

// MarshalJSON gives the settings, as [Config.MarshalJSON] does.
func (r Rules) MarshalJSON() ([]byte, error) { return r.Config().MarshalJSON() }
