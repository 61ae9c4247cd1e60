package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// otherRules returns rules that send u the other way, or nil if there is none.
// listed says that an entry is known to cover u, if only by its name's addresses.
func (t *Transport) otherRules(rules *proxy.Rules, u *url.URL, listed bool) *proxy.Rules {
	d := rules.Route(u)
	direct := listed || d.Direct()
	if addr, _ := netip.ParseAddr(u.Hostname()); direct && addr.IsLinkLocalUnicast() {
		return nil // the proxy would reach its own machine's metadata service, not ours
	}
	config := rules.Config()
	config.APIServer = ""
	config.NoProxy = "*"
	if direct {
		config.NoProxy = ""
	}
	other, _ := config.Compile() // it compiled before
	if d.Err() != nil || t.options.Override != nil || t.options.PAC != nil || other.Route(u).Direct() == direct {
		return nil
	}
	return other
}

// probeOther probes u's host by the rules of otherRules, with nothing that says who
// asks or for what. It also reports whether a verified server asked for a client certificate.
func (t *Transport) probeOther(ctx context.Context, other *proxy.Rules, u *url.URL) (report ProbeReport, wantsCertificate bool) {
	var asked atomic.Bool
	base := copySettings(t.base)
	base.TLSClientConfig = cmp.Or(t.base.TLSClientConfig, new(tls.Config)).Clone()
	base.TLSClientConfig.ClientSessionCache = nil
	base.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Store(true)
		return new(tls.Certificate), nil
	}
	report = t.probe(ctx, base, &rules.Table{Rules: (*rules.Rules)(other)}, &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"})
	report.forgetRules()
	return report, asked.Load()
}

// forgetRules removes what the rules of otherRules put in a report, since the
// reader would look for them in the real settings.
func (r *ProbeReport) forgetRules() {
	r.Reason, r.Rule = "", ""
	if e := asError(r.Err); e != nil {
		bare := &Error{Route: r.Route, Stage: e.Stage, Status: e.Status, Err: e.Err, how: "direct"}
		if r.Proxy != "" {
			bare.how = "through " + r.Proxy
		}
		r.Err = bare
	}
}

// coveringEntries quotes the entries that send u direct. Removing only the one
// that decided would leave the next in force.
func coveringEntries(r *proxy.Rules, u *url.URL) string {
	const most = 10 // each costs a pass over the list
	entries := (*rules.Rules)(r).Entries()
	strict := r.Config().Strict
	var quoted []string
	for range most {
		match := rules.NewMatcher(slices.Clone(entries), rules.Entry{}, strict).Match(u.Scheme, u.Host)
		if match == nil {
			break
		}
		quoted = append(quoted, strconv.Quote(redact.Userinfo(match.Text)))
		entries = slices.DeleteFunc(entries, func(e rules.Entry) bool { return e.Text == match.Text })
	}
	return strings.Join(quoted, " and ")
}

// compare adds the report of the other route to r, with what it shows about
// interception and the advice that follows from it.
func (r *ProbeReport) compare(other *ProbeReport, wantsCertificate bool, rules *proxy.Rules, u *url.URL) {
	r.Other = other
	if r.Certificate != nil && other.Certificate != nil && r.Proxy != "" {
		if r.Certificate.Issuer != other.Certificate.Issuer {
			r.Interception = fmt.Sprintf("directly, the certificate's issuer is %q", other.Certificate.Issuer)
		} else if r.Interception == unknownIssuer {
			r.Interception = ""
		}
	}
	// A route that gets as far as the target's certificate is better than one that
	// does not. A proxy that refuses inside TLS has shown only its own.
	reached := r.Certificate != nil && !slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Failed && s.Stage == StageConnect })
	untrusted := other.Certificate != nil && errors.As(other.Err, new(*tls.CertificateVerificationError))
	// A server that insists on a client certificate hangs up on a probe that has none.
	failure := asError(other.Err)
	hungUp := wantsCertificate && failure != nil && (failure.Stage == StageTargetTLS || failure.Stage == StageRequest)
	if other.Err != nil && (reached || !untrusted && !hungUp) {
		return
	}
	if other.Status >= 500 { // a gateway's way of saying that it has no route either
		return
	}
	switch d := rules.Route(u); {
	case d.Reason() == proxy.ReasonUnlisted && r.Reason == proxy.ReasonListed:
		r.Advice = fmt.Sprintf("only the proxy works, but %q in %s covers the name's address: narrow that entry", r.Rule, d.ListVariable())
	case d.Reason() == proxy.ReasonUnlisted:
		r.Advice = fmt.Sprintf("direct works: add %q to %s", u.Hostname(), d.ListVariable())
	case d.Reason() == proxy.ReasonListed:
		r.Advice = fmt.Sprintf("only the proxy works: remove %s from %s", coveringEntries(rules, u), d.ListVariable())
	default:
		r.Advice = "only the proxy works, but the in-cluster API address is always direct: check the pod's network"
	}
	if untrusted {
		r.Advice += fmt.Sprintf("; the certificate there, issued by %q, must be trusted too", other.Certificate.Issuer)
	}
}
