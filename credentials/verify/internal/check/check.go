// Package check holds what packages verify and verify/aws share: one request over
// the caller's client, the reading of a token's file, and failures that are safe to show.
package check

import (
	"net/url"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/redact"
)

// The values of verify.Kind, which says what each means. They are stable.
const (
	Unreachable   = "unreachable"
	Untrusted     = "untrusted"
	Rejected      = "rejected"
	Misconfigured = "misconfigured"
	Absent        = "absent"
)

// A Failure has the fields of the verify.Error that the caller will get.
type Failure struct {
	Kind, Endpoint, Code, Problem, Fix string
	Err                                error
}

func (f *Failure) Error() string { return f.Problem }

// Fail makes a Failure whose text is safe for a terminal.
func Fail(kind, endpoint, code, problem, fix string) *Failure {
	code, problem, fix = redact.Line(code, 100), redact.Line(problem, 2000), redact.Line(fix, 2000)
	return &Failure{Kind: kind, Endpoint: endpoint, Code: code, Problem: problem, Fix: fix}
}

// misconfigured makes the Failure for a fault that was found with no request.
func misconfigured(problem, fix string) *Failure { return Fail(Misconfigured, "", "", problem, fix) }

// MetadataNotAllowed makes the Failure for credentials that only a metadata service
// has. alternative is another way to supply them, and may be empty.
func MetadataNotAllowed(problem, alternative string) *Failure {
	cause := cloudconfig.MetadataError{Alternative: alternative}
	f := misconfigured(problem, cause.Fix("AllowMetadata"))
	f.Err = cause
	return f
}

// Origin returns the part of a URL that is safe to show.
func Origin(u *url.URL) string { return redact.Line(u.Scheme+"://"+u.Host, 300) }
