package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// ProbeOptions adjust [Probe]. The zero value works.
type ProbeOptions struct {
	// OtherRoute, after a failure, also tries the route that the rules did
	// not choose: direct in place of the proxy, or the reverse. A link-local
	// address is never tried through the proxy. With Options.PAC, only the
	// script's routes are tried.
	//
	// Those on that route were not meant to see the request, so they learn only
	// the host and port: it asks for "/", and shows no client certificate.
	OtherRoute bool
}

// A ProbeReport is the way to one URL, step by step.
type ProbeReport struct {
	Route
	Steps []Step // in order, up to and including one that failed
	Err   error  // an *Error; nil if the target answered, with any status

	Unreached []*Error // the routes of Options.PAC that failed before this one

	Status       int           // of the target's answer
	Certificate  *Certificate  // the target's, trusted or not; nil if none was seen
	Interception string        // why the proxy seems to intercept TLS; empty if nothing says so
	Via          string        // the answer's Via header, safe to print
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
	table := t.router.Table()
	deciding := (*proxy.Rules)(table.For(u))
	var other *proxy.Rules
	if options.OtherRoute {
		other = t.otherRules(deciding, u, false)
	}
	first := ctx
	if deadline, ok := ctx.Deadline(); ok && other != nil {
		var cancel context.CancelFunc // a stalled route must leave time for the other
		first, cancel = context.WithTimeout(ctx, time.Until(deadline)*2/3)
		defer cancel()
	}
	report := t.probe(first, t.base, table, u)
	if other != nil && report.Err != nil && ctx.Err() == nil {
		// Options.Resolver may have sent a name direct that the rules alone would not.
		other = t.otherRules(deciding, u, report.Reason == proxy.ReasonListed)
		second, wantsCertificate := t.probeOther(ctx, other, u)
		report.compare(&second, wantsCertificate, deciding, u)
	}
	return report
}

// probe sends the request under one set of rules. It uses a copy of t that has
// no connections, and calls send so that no Event is reported.
func (t *Transport) probe(ctx context.Context, base *http.Transport, table *rules.Table, u *url.URL) (report ProbeReport) {
	watch := &stopwatch{stage: StageRoute, since: time.Now(), spent: map[Stage]time.Duration{}}
	fresh := &Transport{
		router: new(rules.Router), options: t.options, base: base, resource: t.resource,
		ca: t.ca, caFiles: t.caFiles, authFile: t.authFile, dead: t.dead, guardScope: t.guardScope, stopwatch: watch,
	}
	fresh.router.SetTable(table)
	defer fresh.CloseIdleConnections()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:          func(httptrace.GotConnInfo) { watch.enter(StageRequest) },
		TLSHandshakeDone: watch.handshakeDone,
	})
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"wayout-probe"}}, Close: true}
	r, resp, err := fresh.send(req.WithContext(ctx))
	report.Route = r.public()
	if r.script != nil {
		report.Unreached = r.script.earlier
	}
	if err == nil {
		resp.Body.Close()
		report.Via = redact.Line(strings.Join(resp.Header.Values("Via"), ", "), 200)
		if !r.direct() && (fault.IsRefusal(resp) || resp.Header.Get(fault.StageHeader) != "") {
			err = r.refused(resp)
		} else {
			report.Status = resp.StatusCode
			report.ClockSkew = clockSkew(resp.Header)
		}
	}
	report.Err = err

	var chain []*x509.Certificate
	var failed Stage
	if e := asError(err); e != nil {
		failed = e.Stage
	}
	report.Steps, chain = watch.stop(failed)
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && failed == StageTargetTLS {
		chain = unverified.UnverifiedCertificates
	}
	if len(chain) > 0 {
		leaf := chain[0]
		report.Certificate = &Certificate{
			redact.Line(leaf.Subject.String(), 200), redact.Line(leaf.Issuer.String(), 200), leaf.NotBefore, leaf.NotAfter,
		}
		if !r.direct() {
			report.Interception = interception(r, report, resp)
		}
	}
	return report
}

// clockSkew returns how far a response's Date is ahead of our clock, or zero if it has none.
func clockSkew(header http.Header) time.Duration {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return 0
	}
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 31) // a cached answer keeps its first date
	return (time.Until(date) + time.Duration(age)*time.Second).Truncate(time.Second)
}
