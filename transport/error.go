package transport

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
)

// A Stage is a step on the way to a response. The values are stable, and suit
// metric labels.
type Stage string

// The stages, in order. StageResolve and StageDial concern the proxy when the
// route has one, and the target otherwise.
const (
	StageRoute     Stage = "route"      // choosing the route
	StageResolve   Stage = "resolve"    // looking up a name
	StageDial      Stage = "dial"       // opening a TCP connection
	StageProxyTLS  Stage = "proxy-tls"  // the handshake with an https:// proxy
	StageProxyAuth Stage = "proxy-auth" // getting credentials, and the proxy accepting them
	StageConnect   Stage = "connect"    // asking the proxy for a tunnel, by CONNECT or SOCKS5
	StageTargetTLS Stage = "target-tls" // the handshake with the target
	StageRequest   Stage = "request"    // sending the request, and reading the response
)

// An Error says by which route a request or dial went, and where it failed.
// It is a [net.Error], and [errors.Is] sees through it. It holds no password.
type Error struct {
	Route
	Stage  Stage
	Status int    // the proxy's HTTP status, if it refused
	Bypass string // a NO_PROXY entry that would avoid the proxy; empty if none would
	Hint   string // what to check or change, for people; may be empty
	Err    error  // the cause

	how string // the route in words
}

// Error gives the target, the route, the stage, the cause and the hint.
func (e *Error) Error() string { return fault.Prefix + e.Message() }

// Message is [Error.Error] without the leading "wayout: ", for a caller that
// puts it inside a message of its own.
func (e *Error) Message() string {
	cause := fmt.Sprint(e.Err)
	if errors.Is(e.Err, io.EOF) || errors.Is(e.Err, io.ErrUnexpectedEOF) {
		// client-go retries an EOF only if it is bare, or has these words.
		cause += " (closed, or connection reset by peer)"
	}
	text := fmt.Sprintf("%s %s: %s: %s", e.Target, e.how, e.Stage, cause)
	if e.Hint != "" {
		text += "; " + e.Hint
	}
	return redact.Line(text, 2000)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether a time limit or a context's deadline was reached.
func (e *Error) Timeout() bool {
	var cause net.Error
	return errors.As(e.Err, &cause) && cause.Timeout()
}

// Temporary passes on the cause's answer, to satisfy [net.Error].
func (e *Error) Temporary() bool {
	var cause interface{ Temporary() bool }
	return errors.As(e.Err, &cause) && cause.Temporary()
}

func (e *Error) addNote(err error) {
	if err != nil {
		e.Hint = strings.TrimPrefix(e.Hint+"; note "+err.Error(), "; ")
	}
}

// fail describes err, which happened at about this stage.
func (r route) fail(stage Stage, err error) *Error {
	var (
		known *Error
		dns   *net.DNSError
		op    *net.OpError
	)
	switch {
	case errors.As(err, new(authError)) && !isError(err): // its cause may be another request's Error
		stage = StageProxyAuth
	case errors.As(err, &known):
		return known
	case stage == StageDial && errors.As(err, &dns):
		stage = StageResolve
	case errors.As(err, &op) && op.Op == "remote error":
		// In TLS 1.3, a refused client certificate shows only at the next read.
		if stage == StageConnect || r.url.Scheme == "http" {
			stage = StageProxyTLS
		} else if stage == StageRequest {
			stage = StageTargetTLS
		}
	}
	e := &Error{Route: r.public(), Stage: stage, Err: err, how: r.String()}
	if stage == StageRoute {
		e.how = "has no route"
	} else if !r.direct() && !r.overridden {
		e.Bypass = r.url.Hostname()
	}
	e.Hint = r.hint(e)
	return e
}

func isError(err error) bool {
	_, ok := err.(*Error) //nolint:errorlint // the outermost error alone
	return ok
}

// refused describes a proxy's refusal. The words are ours, since the proxy's
// own could hold anything.
func (r route) refused(resp *http.Response) *Error {
	stage := StageConnect
	if resp.StatusCode == http.StatusProxyAuthRequired {
		stage = StageProxyAuth
	}
	e := r.fail(stage, fmt.Errorf("the proxy answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	e.Status = resp.StatusCode
	e.Hint = r.refusalHint(e, resp.Header)
	return e
}
