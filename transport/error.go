package transport

import (
	"context"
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
	Stage    Stage
	Status   int      // the proxy's HTTP status, if it refused
	Bypass   string   // a NO_PROXY entry that would avoid the proxy; empty if none would
	Hint     string   // what to check or change, for people; may be empty
	HintCode HintCode // which hint that is, for programs; empty only if Hint is
	Notes    string   // the end of Hint that remarks on CA settings, after a failed handshake; may be empty
	Err      error    // the cause

	how   string // the route in words
	doubt string // follows the cause; see withDoubt
}

// Error gives the target, the route, the stage, the cause and the hint.
func (e *Error) Error() string { return fault.Prefix + e.Message() }

// Message is [Error.Error] without the leading "wayout: ", for a caller that
// puts it inside a message of its own.
func (e *Error) Message() string {
	cause := fmt.Sprint(e.Err)
	if isEOF(e.Err) {
		// client-go retries an EOF only if it is bare, or has these words.
		cause += " (closed, or connection reset by peer)"
	}
	text := fmt.Sprintf("%s %s: %s: %s%s", e.Target, e.how, e.Stage, cause, e.doubt)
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

// addNote adds a remark on a CA setting to the end of the hint.
func (e *Error) addNote(text string) {
	e.Hint = strings.TrimPrefix(e.Hint+"; note "+text, "; ")
	e.Notes = strings.TrimPrefix(e.Notes+"; note "+text, "; ")
}

// withDoubt adds to a failure why the router's settings may be wrong, if they may.
func (t *Transport) withDoubt(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	failure, doubt := asError(err), t.router.Doubt()
	if failure == nil || doubt == "" {
		return err
	}
	noted := *failure // requests that waited for one dial share its Error
	noted.doubt = " (and " + doubt + ")"
	return &noted
}

// asError returns the first *Error in err's chain, or nil.
func asError(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// fail makes the Error for err, or returns the one that err already holds. The
// stage is where the caller was; it is corrected where err shows another.
func (r route) fail(stage Stage, err error) *Error {
	known := asError(err)
	switch {
	case errors.As(err, new(authError)) && error(known) != err: //nolint:errorlint // An Error inside an authError is another request's.
		stage = StageProxyAuth
	case errors.As(err, new(callbackError)) && error(known) != err: //nolint:errorlint // So is one inside a callbackError.
	case known != nil:
		return known
	case stage == StageDial && errors.As(err, new(*net.DNSError)):
		stage = StageResolve
	case remoteAlert(err) != nil:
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
	// Other hints name the setting, but a login's may come from Options.Login, which knows no route.
	if stage == StageProxyAuth && !r.ownProxy && r.override == nil {
		if source := r.source(); source != "" {
			e.how += ", as set in " + source
		}
	}
	e.HintCode, e.Hint = r.hint(e)
	return e
}

// remoteAlert returns the TLS alert that the peer sent, if that caused err.
// crypto/tls marks one only by the Op of a net.OpError.
func remoteAlert(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err
	}
	return nil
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
	e.HintCode, e.Hint = r.refusalHint(e, resp.Header)
	return e
}
