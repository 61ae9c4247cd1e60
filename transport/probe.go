package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

// ProbeOptions adjust [Probe]. The zero value works.
type ProbeOptions struct {
	// OtherRoute, after a failure, also tries the route that the rules did
	// not choose: direct in place of the proxy, or the reverse. A link-local
	// address is never tried through the proxy.
	OtherRoute bool
}

// A ProbeReport is the way to one URL, step by step.
type ProbeReport struct {
	Route
	Steps []Step // in order, up to and including one that failed
	Err   error  // an *Error; nil if the target answered, with any status

	Status       int           // of the target's answer
	Certificate  *Certificate  // the target's, trusted or not; nil if none was seen
	Interception string        // why the proxy seems to intercept TLS; empty if nothing says so
	ClockSkew    time.Duration // how far the target's clock is ahead of ours, to the second

	Other  *ProbeReport // the other route, if it was tried; no rule chose it, so it has no Reason
	Advice string       // what that showed, such as the entry to add or remove
}

// A Step is one stage of a probe.
type Step struct {
	Stage    Stage
	Duration time.Duration
	Failed   bool
}

// A Certificate is what matters of a server's certificate. Its text is safe to print.
type Certificate struct {
	Subject, Issuer     string
	NotBefore, NotAfter time.Time
}

// Probe sends one GET to u on a new connection, with t's settings, and reports
// each step. It sends no credentials but the proxy's, follows no redirect and
// reads no body. Give ctx a deadline: nothing else limits the wait for an answer.
func Probe(ctx context.Context, t *Transport, u *url.URL, options ProbeOptions) ProbeReport {
	rules := t.router.Load()
	var other *proxy.Rules
	if options.OtherRoute {
		other = t.otherRules(rules, u)
	}
	first := ctx
	if deadline, ok := ctx.Deadline(); ok && other != nil {
		var cancel context.CancelFunc // a stalled route must leave time for the other
		first, cancel = context.WithTimeout(ctx, time.Until(deadline)*2/3)
		defer cancel()
	}
	report := t.probe(first, rules, u)
	if other != nil && report.Err != nil && ctx.Err() == nil {
		second := t.probe(ctx, other, u)
		second.forgetRules()
		report.compare(&second, rules, u)
	}
	return report
}

// otherRules returns rules that send u the other way, or nil if there is none.
func (t *Transport) otherRules(rules *proxy.Rules, u *url.URL) *proxy.Rules {
	d, config := rules.Route(u), rules.Config()
	if addr, _ := netip.ParseAddr(u.Hostname()); d.Direct() && addr.IsLinkLocalUnicast() {
		return nil // the proxy would reach its own machine's metadata service, not ours
	}
	if config.NoProxy, config.APIServer = "*", ""; d.Direct() {
		config.NoProxy = ""
	}
	other, _ := config.Compile() // it compiled before
	if d.Err() != nil || t.options.Override != nil || other.Route(u).Direct() == d.Direct() {
		return nil
	}
	return other
}

func (t *Transport) probe(ctx context.Context, rules *proxy.Rules, u *url.URL) (report ProbeReport) {
	fresh := &Transport{router: proxy.NewRouter(rules), options: t.options, base: t.base, ca: t.ca, caFiles: t.caFiles, authFile: t.authFile}
	defer fresh.CloseIdleConnections()
	watch := &stopwatch{stage: StageRoute, since: time.Now(), spent: map[Stage]time.Duration{}}
	ctx = httptrace.WithClientTrace(context.WithValue(ctx, stopwatchKey{}, watch), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { watch.enter(StageRequest) },
		TLSHandshakeDone: func(state tls.ConnectionState, _ error) {
			watch.mu.Lock()
			defer watch.mu.Unlock()
			watch.chain = state.PeerCertificates
		},
	})
	req := (&http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"wayout-probe"}}, Close: true}).WithContext(ctx)
	var r route
	resp, err := fresh.send(req, &r, true)
	if report.Route = r.public(); err == nil {
		resp.Body.Close()
		if !r.direct() && fault.IsRefusal(resp) {
			err = r.refused(resp)
		} else {
			report.Status, report.ClockSkew = resp.StatusCode, clockSkew(resp.Header)
		}
	}
	report.Err = err

	var chain []*x509.Certificate
	var failed Stage
	if e := (*Error)(nil); errors.As(err, &e) {
		failed = e.Stage
	}
	report.Steps, chain = watch.stop(failed)
	if unverified := (*tls.CertificateVerificationError)(nil); failed == StageTargetTLS && errors.As(err, &unverified) {
		chain = unverified.UnverifiedCertificates
	}
	if len(chain) > 0 {
		leaf := chain[0]
		report.Certificate = &Certificate{redact.Line(leaf.Subject.String(), 200), redact.Line(leaf.Issuer.String(), 200), leaf.NotBefore, leaf.NotAfter}
		if !r.direct() {
			report.Interception = interception(r, report, resp)
		}
	}
	return report
}

func clockSkew(header http.Header) time.Duration {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return 0
	}
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 31) // a cached answer keeps its first date
	return (time.Until(date) + time.Duration(age)*time.Second).Truncate(time.Second)
}

const unknownIssuer = "the certificate's issuer is unknown, though the target may simply have a private CA"

var interceptors = regexp.MustCompile(`(?i)squid|mitmproxy|zscaler|netskope|forti(net|gate)|palo ?alto|blue ?coat|forcepoint|umbrella|sophos|(ssl|tls)[ -]?(inspect|decrypt|bump)`)

// interception returns the evidence that the proxy, not the target, ended TLS.
func interception(r route, report ProbeReport, resp *http.Response) string {
	if resp != nil {
		via := strings.ToLower(strings.Join(resp.Header.Values("Via"), ","))
		if fault.IsRefusal(resp) || strings.Contains(via, "squid") || strings.Contains(via, " "+strings.ToLower(r.proxyURL().Hostname())) {
			return "the proxy's own headers arrived inside TLS"
		}
	}
	switch {
	case interceptors.MatchString(report.Certificate.Issuer):
		return "the certificate's issuer is named like a TLS-inspecting product"
	case errors.As(report.Err, new(x509.UnknownAuthorityError)):
		return unknownIssuer
	}
	return ""
}

// forgetRules removes what the rules of otherRules put in a report, since the
// reader would look for them in the real settings.
func (r *ProbeReport) forgetRules() {
	r.Reason, r.Rule = "", ""
	if e := (*Error)(nil); errors.As(r.Err, &e) {
		bare := &Error{Route: r.Route, Stage: e.Stage, Status: e.Status, Err: e.Err, how: "direct"}
		if r.Proxy != "" {
			bare.how = "through " + r.Proxy
		}
		r.Err = bare
	}
}

// coveringEntries quotes the entries that send u direct. Removing only the one
// that decided would leave the next in force.
func coveringEntries(rules *proxy.Rules, u *url.URL) string {
	const most = 10 // each costs a pass over the list
	config := rules.Config()
	entries, _ := noproxy.Parse(config.NoProxy)
	if config.Strict {
		entries = noproxy.ParseStrict(config.NoProxy)
	}
	var quoted []string
	for range most {
		match := noproxy.New(slices.Clone(entries), noproxy.Entry{}, config.Strict).Match(u.Scheme, u.Host)
		if match == nil {
			break
		}
		quoted = append(quoted, strconv.Quote(redact.Userinfo(match.Text)))
		entries = slices.DeleteFunc(entries, func(e noproxy.Entry) bool { return e.Text == match.Text })
	}
	return strings.Join(quoted, " and ")
}

// compare draws the conclusion from a second route.
func (r *ProbeReport) compare(other *ProbeReport, rules *proxy.Rules, u *url.URL) {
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
	if other.Err != nil && (reached || other.Certificate == nil || !errors.As(other.Err, new(*tls.CertificateVerificationError))) {
		return
	}
	if other.Status >= 500 { // a gateway's way of saying that it has no route either
		return
	}
	switch d := rules.Route(u); d.Reason() {
	case proxy.ReasonUnlisted:
		r.Advice = fmt.Sprintf("direct works: add %q to %s", u.Hostname(), d.ListVariable())
	case proxy.ReasonListed:
		r.Advice = fmt.Sprintf("only the proxy works: remove %s from %s", coveringEntries(rules, u), d.ListVariable())
	default:
		r.Advice = "only the proxy works, but the in-cluster API address is always direct: check the pod's network"
	}
	if other.Err != nil {
		r.Advice += fmt.Sprintf("; the certificate there, issued by %q, must be trusted too", other.Certificate.Issuer)
	}
}
