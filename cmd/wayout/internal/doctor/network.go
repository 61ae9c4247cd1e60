package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/transport"
)

const (
	clockSkewCode = "clock-skew"
	maxClockSkew  = 5 * time.Minute // where clouds begin to refuse tokens and signatures
)

// urlCheck probes one URL. An answer passes, unless it is a server's error or
// shows that a clock is wrong.
func (s *setup) urlCheck(u *url.URL) check {
	return check{u.Scheme + "://" + u.Host, func(ctx context.Context) Result {
		var chains chainRecorder
		t, err := s.transport(chains.watch(nil))
		if err != nil {
			return diagnosis.Fail(verify.Misconfigured, "", err.Error(), "")
		}
		report, r := s.probe(ctx, t, u, s.OtherRoute)
		if chain := chains.last(); chain != nil && report.Err == nil {
			s.trust().judgeChain(&r, chain, report.Interception != "")
		}
		r.Warnings = append(r.Warnings, s.login.warnings(report.Proxy)...)
		switch {
		case r.Status == diagnosis.Failed:
		case report.ClockSkew.Abs() > maxClockSkew:
			r.Status, r.Cause, r.Code = diagnosis.Failed, verify.Misconfigured, clockSkewCode
			r.Summary = "this machine's clock and the server's differ by " + report.ClockSkew.Abs().String()
			r.Fix = "synchronise the clock that is wrong"
		case report.Status >= 500:
			r.Status, r.Cause = diagnosis.Failed, verify.Unreachable
			r.Fix = "the server, or a gateway on the way to it, is failing"
		case report.Status == http.StatusForbidden && u.Scheme == "http" && strings.HasPrefix(report.Proxy, "http"):
			r.AddFact("note", "over plain http, this 403 may be the proxy's and not the server's")
		}
		s.noteClusterName(ctx, &r, report, u)
		return r
	}}
}

// noteClusterName says so if a probe took the cluster's own host to a proxy. It
// goes that way because any client with these variables does.
func (s *setup) noteClusterName(ctx context.Context, r *Result, report transport.ProbeReport, u *url.URL) {
	if _, toRelay := sidecar.Address(report.Proxy); toRelay || s.UnderExec || report.Proxy == "" {
		return
	}
	if v := s.Pod.Route(ctx, s.router.Load(), s.script != nil, u); v.Direct {
		r.AddFact("note", `"wayout exec" and a pod's relay send this host direct, as `+v.Why)
	}
}

// fromProbe turns a probe's report into a result, with its steps and facts.
func (s *setup) fromProbe(report transport.ProbeReport, u *url.URL) Result {
	r := diagnosis.Pass(fmt.Sprintf("%d %s, %v", report.Status, http.StatusText(report.Status), s.describeRoute(report.Route, u)))
	if report.Err != nil {
		r = fromNetworkError(report.Err)
	}
	r.AddProbe(report)
	for _, e := range report.Unreached {
		r.AddFact("tried first", fmt.Sprintf("%s: %s: %v", cmp.Or(e.Proxy, "direct"), e.Stage, e.Err))
	}
	if c := report.Certificate; c != nil {
		from, until := c.NotBefore.UTC().Format(time.DateTime), c.NotAfter.UTC().Format(time.DateTime)
		r.AddFact("certificate", fmt.Sprintf("issued by %q, valid from %s until %s", c.Issuer, from, until))
	}
	if report.Interception != "" {
		r.AddFact("sign of interception", report.Interception)
	}
	if report.ClockSkew.Abs() > time.Minute {
		r.AddFact("clock", "the server's is ahead of ours by "+report.ClockSkew.String())
	}
	switch other := report.Other; {
	case other == nil, report.Advice != "":
	case other.Err != nil:
		r.AddFact("other route", "fails too: "+fromNetworkError(other.Err).Summary)
	default:
		r.AddFact("other route", fmt.Sprintf("fails too: %d %s", other.Status, http.StatusText(other.Status)))
	}
	return r
}

// describeRoute gives the route that a probe took, in words. It differs from the
// rules' own decision where a look-up found the name's addresses listed.
func (s *setup) describeRoute(taken transport.Route, u *url.URL) string {
	if s.script != nil {
		return s.describeScriptRoute(taken, u)
	}
	decision := s.router.Load().Route(u)
	if taken.Rule != "" && !decision.Direct() {
		return fmt.Sprintf("direct (%s entry %q covers its address)", decision.ListVariable(), taken.Rule)
	}
	if _, inPod := sidecar.Address(decision.Proxy()); inPod {
		return "by the route that the pod's relay chose"
	}
	return decision.String()
}

// fromNetworkError is [diagnosis.FromNetworkError] in this command's terms: with the route, and with its flags.
func fromNetworkError(err error) Result {
	r := diagnosis.FromNetworkError(err)
	if e, ok := errors.AsType[*transport.Error](err); ok {
		bare := *e
		bare.Hint = ""
		r.Summary = bare.Message()
		r.Fix = cmp.Or(fixFor(e), r.Fix)
		if e.Stage == transport.StageRoute {
			r.Cause = verify.Misconfigured
			r.Fix = "give an http or https URL"
			if e.Reason == transport.ReasonPAC {
				r.Fix = fixScript
			}
		}
	}
	return r
}

// fixFor returns an error's hint in the command's terms: with its flags, and
// without the library's options.
func fixFor(e *transport.Error) string {
	advice, notes := strings.TrimSuffix(strings.TrimSuffix(e.Hint, e.Notes), "; "), e.Notes
	switch e.HintCode {
	case transport.HintRootsKept:
		return advice + "; this client trusts only its own CA file, so --ca-file does not count"
	case transport.HintUnknownCA:
		if e.Stage == transport.StageProxyTLS {
			return joinAdvice(advice+" (here, with --ca-file)", notes)
		}
		return joinAdvice(advice+` (here, with --ca-file): "wayout doctor --save-ca FILE URL" saves it, `+
			`and "wayout exec --trust FILE" gives it to other programs`, notes)
	}
	return diagnosis.Hint(e)
}

// joinAdvice joins two pieces of advice, of which either may be empty.
func joinAdvice(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

// A verifier is one call of package verify.
type verifier func(context.Context, *http.Client) (verify.Report, error)

// verifyCheck runs a verifier with the TLS settings of its config, which may be
// nil. If the network is at fault it probes the endpoint, with no credentials.
func (s *setup) verifyCheck(name string, own *tls.Config, run verifier) check {
	return check{name, func(ctx context.Context) Result {
		var chains chainRecorder
		t, err := s.transport(chains.watch(own))
		if err != nil {
			return diagnosis.Fail(verify.Misconfigured, "", err.Error(), "")
		}
		defer t.CloseIdleConnections()
		report, err := run(ctx, &http.Client{Transport: t})
		r := diagnosis.FromVerifier(report, err)
		if e, ok := errors.AsType[*verify.Error](err); ok {
			r = s.explainFailure(ctx, t, e, r)
		}
		r.Facts, r.NotChecked = append(report.Facts, r.Facts...), report.NotChecked
		if chain := chains.last(); chain != nil {
			s.trust().judgeChain(&r, chain, false)
		}
		return r
	}}
}

// explainFailure refines r, the result of a verifier that failed with e.
func (s *setup) explainFailure(ctx context.Context, t *transport.Transport, e *verify.Error, r Result) Result {
	if errors.Is(e, errors.ErrUnsupported) {
		return diagnosis.Skip(e.Problem, e.Fix)
	}
	if skipped, ok := s.skipUnseen(e.Err); ok {
		return skipped
	}
	switch e.Kind {
	case verify.Absent:
		r.Status, r.Cause = diagnosis.Disabled, ""
	case verify.Unreachable, verify.Untrusted:
		if errors.As(e.Err, new(*transport.Error)) {
			r = fromNetworkError(e.Err)
		}
		if u, err := url.Parse(e.Endpoint); err == nil && u.Host != "" && ctx.Err() == nil {
			// The probe knows more, unless time ran out before it got as far.
			_, probed := s.probe(ctx, t, u, s.OtherRoute)
			if probed.Status == diagnosis.Failed && (ctx.Err() == nil || probed.Code == r.Code) {
				r = probed
			}
		}
		if r.Fix != e.Fix {
			r.Fix = joinAdvice(r.Fix, e.Fix)
		}
	}
	return r
}
