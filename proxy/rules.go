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
	http, https, ws, other *exit
	matcher                *noproxy.Matcher
	config                 *Config
	findings               []Finding

	parsedList `yaml:"-"` // YAML encoders panic on an unexported embedded field
}

// parsedList lets other packages of this module read the entries, with
// [noproxy.Of]. The alias keeps the embedded field's name unexported.
type parsedList = noproxy.Holder

// An exit is where a scheme's traffic goes when its host is not listed.
type exit struct {
	url      *url.URL // nil for direct, or with err
	err      error
	shown    string // url, safe to print
	variable string // that holds url, or would
	list     string // the NO_PROXY variable in force
}

var (
	noRules = &exit{err: errors.New("no proxy rules: they must come from a successful Config.Compile")}
	noURL   = &exit{err: errors.New("no URL to route")}
)

// Route decides how to reach u. It does no I/O, keeps no cache, and does not
// allocate for an ASCII host. Its cost does not depend on the list's length.
func (r *Rules) Route(u *url.URL) Decision {
	if r == nil || r.matcher == nil {
		return Decision{exit: noRules}
	}
	if u == nil {
		return Decision{exit: noURL}
	}
	e := r.other
	switch u.Scheme {
	case "https":
		e = r.https
	case "http":
		e = r.http
	case "ws":
		e = r.ws
	}
	if e.url == nil {
		return Decision{exit: e}
	}
	return Decision{e, r.matcher.Match(u.Scheme, u.Host)}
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
