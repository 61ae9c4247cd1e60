package proxy

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/wayout/wayout/internal/rules"
)

// A Reason says why a route was chosen. The values are stable, and suit metric
// labels. Later releases may add more.
type Reason string

// The reasons for a [Decision].
const (
	ReasonUnset     Reason = "unset"      // direct: no proxy is set for the scheme
	ReasonListed    Reason = "listed"     // direct: a NO_PROXY entry covers the host
	ReasonLoopback  Reason = "loopback"   // direct: localhost or a loopback address, unlisted
	ReasonAPIServer Reason = "api-server" // direct: Config.APIServer, unlisted
	ReasonUnlisted  Reason = "unlisted"   // through the proxy: no entry covers the host
	ReasonRefused   Reason = "refused"    // no route: see Decision.Err
)

// A Decision is the route for one URL. The zero Decision is direct, with no
// proxy set.
type Decision struct {
	upstream *rules.Upstream // that of the URL's scheme
	entry    *rules.Entry    // what sends the host direct in spite of it, or nil
}

// proxied reports whether the route is through a proxy: neither direct nor refused.
func (d Decision) proxied() bool { return d.entry == nil && d.upstream != nil && d.upstream.URL != nil }

// Direct reports whether to connect without a proxy. It is false whenever
// [Decision.Err] is not nil.
func (d Decision) Direct() bool { return !d.proxied() && d.Err() == nil }

// ProxyURL returns a copy of the proxy's URL, password included, or nil when
// the route is direct or refused.
func (d Decision) ProxyURL() *url.URL {
	if !d.proxied() {
		return nil
	}
	u := *d.upstream.URL
	if u.User != nil {
		user := *u.User
		u.User = &user
	}
	return &u
}

// Proxy returns the proxy's URL for printing, with the password hidden, or ""
// when the route is direct or refused.
func (d Decision) Proxy() string {
	if !d.proxied() {
		return ""
	}
	return d.upstream.Redacted
}

// Reason says why this route was chosen.
func (d Decision) Reason() Reason {
	switch {
	case d.Err() != nil:
		return ReasonRefused
	case d.proxied():
		return ReasonUnlisted
	case d.entry == nil:
		return ReasonUnset
	case d.entry.Kind == rules.Loopback:
		return ReasonLoopback
	case d.entry.Kind == rules.APIServer:
		return ReasonAPIServer
	}
	return ReasonListed
}

// Rule returns the NO_PROXY entry that matched, as it was typed, or "". Of
// several it is the most specific, and of equals the first.
func (d Decision) Rule() string {
	if d.entry == nil {
		return ""
	}
	return d.entry.Text
}

// Variable names the setting that decided: the list for a listed host, else
// the scheme's proxy variable. It is "" for loopback and the API server.
func (d Decision) Variable() string {
	switch {
	case d.Reason() == ReasonListed:
		return d.upstream.ListVar
	case d.entry != nil || d.upstream == nil:
		return ""
	}
	return d.upstream.Variable
}

// ListVariable names the NO_PROXY variable in force, such as "no_proxy" or
// "JUJU_CHARM_NO_PROXY": the one to edit to change this route.
func (d Decision) ListVariable() string {
	if d.upstream == nil {
		return rules.DefaultOrigin().ListVar
	}
	return d.upstream.ListVar
}

// Err returns the reason that there is no route: HTTP_PROXY under CGI, as in
// httpproxy, or rules that were never compiled.
func (d Decision) Err() error {
	if d.upstream == nil {
		return nil
	}
	return d.upstream.Err
}

// String gives the route and the reason, with any password hidden.
func (d Decision) String() string {
	switch d.Reason() {
	case ReasonRefused:
		return "no route: " + d.Err().Error()
	case ReasonUnlisted:
		return fmt.Sprintf("through %s (%s; no %s entry matches)", d.Proxy(), d.Variable(), d.ListVariable())
	case ReasonListed:
		return fmt.Sprintf("direct (%s entry %q)", d.Variable(), d.Rule())
	case ReasonLoopback:
		return "direct (loopback)"
	case ReasonAPIServer:
		return "direct (the in-cluster API server)"
	}
	return "direct (no proxy is set for this scheme)"
}

// Format prints [Decision.String] for every verb.
func (d Decision) Format(f fmt.State, verb rune) { format(f, verb, d.String()) }

// LogValue logs [Decision.String].
func (d Decision) LogValue() slog.Value { return slog.StringValue(d.String()) }

// MarshalJSON gives an object with the fields direct and reason and, where
// they apply, proxy (with the password hidden), rule, variable and error.
func (d Decision) MarshalJSON() ([]byte, error) {
	out := decisionJSON{Direct: d.Direct(), Reason: d.Reason(), Proxy: d.Proxy(), Rule: d.Rule(), Variable: d.Variable()}
	if err := d.Err(); err != nil {
		out.Error = err.Error()
	}
	return json.Marshal(out)
}

// decisionJSON is the JSON form of a Decision.
type decisionJSON struct {
	Direct   bool   `json:"direct"`
	Reason   Reason `json:"reason"`
	Proxy    string `json:"proxy,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Variable string `json:"variable,omitempty"`
	Error    string `json:"error,omitempty"`
}
