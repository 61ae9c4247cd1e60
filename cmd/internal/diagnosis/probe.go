package diagnosis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/transport"
)

// LimitStages shares a time limit among the stages of a connection, so that a failure names the one that was slow.
func LimitStages(options *transport.Options, limit time.Duration) {
	options.DialTimeout, options.ConnectTimeout, options.HandshakeTimeout = limit/3, limit/3, limit/3
}

// FromNetworkError splits an error into what happened and what to do. The code is the stage, if it is known.
func FromNetworkError(err error) Result {
	r := Fail(verify.Unreachable, "", err.Error(), "check that the server is up, and that this is its address")
	if e, ok := errors.AsType[*transport.Error](err); ok {
		r.Code, r.Summary, r.Fix = string(e.Stage), fmt.Sprintf("%s: %v", e.Stage, e.Err), cmp.Or(Hint(e), r.Fix)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		r.Cause = verify.Untrusted
	}
	return r
}

// FromVerifier turns what a function of package verify returned into a result.
func FromVerifier(report verify.Report, err error) Result {
	if e, ok := errors.AsType[*verify.Error](err); ok {
		return Fail(e.Kind, e.Code, e.Problem, e.Fix)
	}
	if err != nil {
		return Fail(verify.Misconfigured, "", err.Error(), "")
	}
	return Pass(fmt.Sprintf("%s accepts us as %s", report.Endpoint, report.Identity))
}

// AddProbe adds a probe's steps and, to a failure, what the other route showed.
func (r *Result) AddProbe(probe transport.ProbeReport) {
	for _, step := range probe.Steps {
		milliseconds := float64(step.Duration.Microseconds()) / 1000
		r.Steps = append(r.Steps, Step{Stage: string(step.Stage), Milliseconds: milliseconds, Failed: step.Failed})
	}
	stage := transport.Stage(r.Code)
	proxyDown := probe.Proxy != "" && (stage == transport.StageResolve || stage == transport.StageDial || stage == transport.StageProxyTLS)
	switch {
	case r.Status != Failed, probe.Advice == "":
	case stage == transport.StageProxyAuth, RelayFailed(probe.Err): // The cause, even where going around would work.
	case proxyDown, r.Cause == verify.Untrusted: // Going around mends this one host, and no other.
		r.Fix += "; also, " + probe.Advice
	default:
		r.Fix = probe.Advice
	}
}
