package proxy

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/rules"
)

// Rules are compiled settings. They never change, and are safe for concurrent
// use. Get them from [Config.Compile]: nil or zero Rules give an error for
// every URL, so that an ignored failure cannot send traffic direct.
type Rules rules.Rules

// Route decides how to reach u. It does no I/O, keeps no cache, and does not
// allocate for an ASCII host. Its cost does not depend on the list's length.
func (r *Rules) Route(u *url.URL) Decision {
	upstream, entry := (*rules.Rules)(r).Route(u)
	return Decision{upstream, entry}
}

// Exempt reports whether u's host is kept from every proxy, even one that the
// settings do not name, such as a PAC script's: it is listed, loopback or the API
// server. The Decision then says which. Where Route would fail for want of rules
// or a URL, it reports true with that failure.
func (r *Rules) Exempt(u *url.URL) (Decision, bool) {
	upstream, entry := (*rules.Rules)(r).Exempt(u)
	return Decision{upstream, entry}, upstream != nil
}

// ProxyFunc returns a function for [http.Transport.Proxy].
func (r *Rules) ProxyFunc() func(*http.Request) (*url.URL, error) { return r.proxy }

func (r *Rules) proxy(req *http.Request) (*url.URL, error) {
	d := r.Route(req.URL)
	return d.ProxyURL(), d.Err()
}

// Findings returns what is doubtful in the settings, each with its fix.
func (r *Rules) Findings() []Finding {
	var findings []Finding
	for _, f := range (*rules.Rules)(r).Findings() {
		findings = append(findings, Finding{FindingCode(f.Code), f.Variable, f.Entry, f.Problem, f.Fix})
	}
	return findings
}

// Config returns a copy of the settings that the rules were compiled from.
func (r *Rules) Config() Config {
	s := (*rules.Rules)(r).Settings()
	return Config{
		HTTPProxy: s.HTTPProxy, HTTPSProxy: s.HTTPSProxy, AllProxy: s.AllProxy, NoProxy: s.NoProxy, TrustedCA: bytes.Clone(s.TrustedCA),
		APIServer: s.APIServer, CGI: s.CGI, Strict: s.Strict, Source: s.Source, origin: s.Origin,
	}
}

// String returns the settings, as [Config.String] does.
func (r Rules) String() string { return r.Config().String() }

// Format prints [Rules.String] for every verb.
func (r Rules) Format(f fmt.State, verb rune) { format(f, verb, r.String()) }

// MarshalJSON gives the settings, as [Config.MarshalJSON] does.
func (r Rules) MarshalJSON() ([]byte, error) { return r.Config().MarshalJSON() }
