// Package verify asks a cloud whether it accepts some credentials, and if it
// does not, says why: the endpoint is unreachable, its certificate is
// untrusted, it rejected them, or they are misconfigured.
//
// Every check goes over the caller's HTTP client, makes no retry, and contacts
// only the endpoints that the configuration names. Nothing that it returns
// holds a token, password or key, or a control character.
//
// AWS is checked by [github.com/wayout/wayout/credentials/verify/aws], which alone links an SDK.
package verify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wayout/wayout/credentials/verify/internal/check"
	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/redact"
)

// A Report is what a check learnt. After a failure it holds as much as was known.
type Report struct {
	Endpoint string `json:"endpoint,omitempty"` // scheme and host
	Identity string `json:"identity,omitempty"` // who the endpoint takes us for
	Facts    []Fact `json:"facts,omitempty"`

	// NotChecked names what else the credentials' consumer needs, and the check did not try.
	NotChecked []string `json:"notChecked,omitempty"`
}

// A Fact is one detail for people, such as a token's audience.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (r *Report) add(name, format string, args ...any) {
	r.Facts = append(r.Facts, Fact{name, redact.Line(fmt.Sprintf(format, args...), 1000)})
}

// A Kind says what sort of thing has to change. The values are stable:
// each is its constant's name in lower case.
type Kind string

// The kinds of failure.
const (
	Unreachable   Kind = check.Unreachable   // no usable answer: the network, the proxy, or an outage
	Untrusted     Kind = check.Untrusted     // the endpoint's certificate does not verify
	Rejected      Kind = check.Rejected      // the endpoint answered, and refused the credentials
	Misconfigured Kind = check.Misconfigured // the settings are incomplete, unreadable or point at the wrong place
	Absent        Kind = check.Absent        // the credentials work, and the cloud does not offer the service
)

// An Error is a failed check.
type Error struct {
	Kind     Kind
	Endpoint string // scheme and host; empty if nothing was contacted
	Code     string // the service's own code, if it gave one
	Problem  string // for people
	Fix      string // for people; may be empty
	Err      error  // the HTTP client's error, if that is the cause
}

// Error gives the kind, the problem and the fix.
func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", e.Kind, e.Problem, e.Fix), "; ")
}

// Unwrap returns the HTTP client's error, or nil.
func (e *Error) Unwrap() error { return e.Err }

// Reason returns the kind as a condition's reason, such as "Rejected".
func (e *Error) Reason() string {
	if e.Kind == "" {
		return ""
	}
	return strings.ToUpper(string(e.Kind[:1])) + string(e.Kind[1:])
}

// Absent reports whether the service is not offered, which means Disabled and not broken.
func (e *Error) Absent() bool { return e.Kind == Absent }

// failure makes an Error whose text is safe for a terminal.
func failure(kind Kind, endpoint, code, problem, fix string) *Error {
	return asError(check.Fail(string(kind), endpoint, code, problem, fix))
}

// misconfigured makes the Error for a fault that was found with no request.
func misconfigured(problem, fix string) *Error { return failure(Misconfigured, "", "", problem, fix) }

// unsupported makes the Error for a config that may well work, in a way that we cannot check.
func unsupported(problem, fix string) *Error {
	e := misconfigured(problem, fix)
	e.Err = errors.ErrUnsupported
	return e
}

// fromConfig makes the Error for a config that gives no login to try.
func fromConfig(p *cloudconfig.LoginProblem) *Error {
	if p.Unsupported {
		return unsupported(p.Problem, p.Fix)
	}
	return misconfigured(p.Problem, p.Fix)
}

// exchange makes one request, as [check.Exchange] does.
func exchange(ctx context.Context, client *http.Client, req *http.Request, secrets ...string) (check.Answer, *Error) {
	got, f := check.Exchange(ctx, client, req, secrets...)
	return got, asError(f)
}

// readToken returns the projected service account token in a file.
func readToken(path string) (string, *Error) {
	token, _, f := check.ReadTokenFile(path)
	return token, asError(f)
}

// asError returns a failure, which may be nil, as callers get it.
func asError(f *check.Failure) *Error {
	if f == nil {
		return nil
	}
	return &Error{Kind(f.Kind), f.Endpoint, f.Code, f.Problem, f.Fix, f.Err}
}
