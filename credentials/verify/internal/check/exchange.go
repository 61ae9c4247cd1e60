package check

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
)

// A noAnswerError says that the endpoint never answered, where the HTTP client
// has no error of its own that could be passed on.
type noAnswerError string

func (e noAnswerError) Error() string { return string(e) }

// Unreachable is the method by which the conditions of package operand tell a
// network failure from the endpoint's refusal.
func (noAnswerError) Unreachable() bool { return true }

// networkFailure describes an error from the HTTP client.
func networkFailure(endpoint string, err error, secrets ...string) *Failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the rest quotes the whole URL
	}
	kind := Unreachable
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		kind = Untrusted
	}
	text := redact.Values(fault.Message(err), secrets...)
	e := Fail(kind, endpoint, "", endpoint+": "+text, "")
	e.Err = err
	if text != fault.Message(err) {
		e.Err = noAnswerError(text) // net/http quotes a malformed answer, which may echo a secret
	}
	return e
}

// maxAnswer is how many bytes of a response are read.
const maxAnswer = 4 << 20

// An Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// IsOutage reports whether a status says that a server is failing or busy.
func IsOutage(status int) bool { return status >= 500 || status == http.StatusTooManyRequests }

// Exchange makes one request. It follows no redirect, which could lead the
// credentials to a host that the configuration does not name. A refusal by a
// proxy that arrives as a response counts as unreachable.
func Exchange(ctx context.Context, client *http.Client, req *http.Request, secrets ...string) (Answer, *Failure) {
	if client == nil {
		return Answer{}, misconfigured("the HTTP client is nil", "pass one, so that the check takes your route")
	}
	once := *client
	once.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := once.Do(req.WithContext(ctx))
	if err != nil {
		return Answer{}, networkFailure(Origin(req.URL), err, secrets...)
	}
	defer resp.Body.Close()
	if fault.IsRefusal(resp) {
		refusal := fmt.Sprintf("a proxy answered %d %s in its place", resp.StatusCode, http.StatusText(resp.StatusCode))
		return Answer{}, networkFailure(Origin(req.URL), noAnswerError(refusal))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return Answer{}, networkFailure(Origin(req.URL), err, secrets...)
	}
	return Answer{resp.StatusCode, resp.Header, body}, nil
}
