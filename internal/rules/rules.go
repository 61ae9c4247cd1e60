// Package rules compiles proxy settings, and matches URLs against them.
//
// [Rules] and [Router] are the types that package proxy exports under the same
// names. A pointer to one converts to a pointer to the other.
package rules

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"sync"
)

// MaxEntryBytes bounds the entries that go in a variable, well below the 128 KiB that Linux allows one.
const MaxEntryBytes = 120 << 10

// Rules are compiled settings. They never change. Nil or zero Rules have no
// settings, and refuse every URL.
type Rules struct {
	http, https, ws, other *Upstream
	matcher                *Matcher

	settings  *Settings // a pointer, so that no printer shows the passwords
	entries   []Entry
	apiServer Entry
	findings  []Finding

	derived *sync.Map // see [Derived]
	caFrom  *Rules    // see [Rules.CAFrom]
}

// An Upstream is where a scheme's traffic goes when its host is not listed:
// to a proxy, direct, or nowhere.
type Upstream struct {
	URL      *url.URL // the proxy; nil if the route is direct or refused
	Err      error    // why the route is refused
	Redacted string   // URL, safe to print
	Variable string   // the variable that holds URL, or would
	ListVar  string   // the NO_PROXY variable in force

	// Named says that a [Resource] chose the proxy. Foreign then says that it is none
	// of the program's own, and OwnLogin that the resource gave the login in URL.
	Named, Foreign, OwnLogin bool
}

// These upstreams refuse a call to Route that cannot be answered.
var (
	noRules = &Upstream{Err: errors.New("no proxy rules: they must come from a successful Config.Compile")}
	noURL   = &Upstream{Err: errors.New("no URL to route")}
)

// zeroRules stand in for nil ones.
var zeroRules Rules

// Route returns the upstream of u's scheme, and the entry that sends u direct
// in spite of it, if there is one.
func (r *Rules) Route(u *url.URL) (*Upstream, *Entry) {
	if r == nil || r.matcher == nil {
		return noRules, nil
	}
	if u == nil {
		return noURL, nil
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
	if up.URL == nil {
		return up, nil
	}
	return up, r.matcher.Match(u.Scheme, u.Host)
}

// Exempt is Route, except that it finds u's entry even if no proxy is set. The
// upstream is nil if there is neither an entry nor a refusal.
func (r *Rules) Exempt(u *url.URL) (*Upstream, *Entry) {
	if r == nil || r.matcher == nil || u == nil {
		return r.Route(u)
	}
	if entry := r.matcher.Match(u.Scheme, u.Host); entry != nil {
		return r.other, entry
	}
	return nil, nil
}

// Settings returns what the rules were compiled from. Its TrustedCA and Origin
// are shared, and must not be changed.
func (r *Rules) Settings() Settings { return *cmp.Or(cmp.Or(r, &zeroRules).settings, &Settings{}) }

// Declared returns [Origin.Declared] of the settings.
func (r *Rules) Declared() bool {
	origin := r.Settings().Origin
	return origin != nil && origin.Declared
}

// Entries returns a copy of NO_PROXY's entries, in the order typed. In strict
// mode they are as httpproxy reads them.
func (r *Rules) Entries() []Entry { return slices.Clone(cmp.Or(r, &zeroRules).entries) }

// APIServer returns the API server's address as an entry. It is zero in strict
// mode, and unless the address is exactly one entry. That entry may be a
// pattern which the rules ignore, so ask them for its route.
func (r *Rules) APIServer() Entry { return cmp.Or(r, &zeroRules).apiServer }

// Findings returns what is doubtful in the settings. It must not be changed.
func (r *Rules) Findings() []Finding { return cmp.Or(r, &zeroRules).findings }
