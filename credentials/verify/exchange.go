package verify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
)

// networkFailure describes an error from the HTTP client.
func networkFailure(endpoint string, err error, secrets ...string) *Error {
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		err = wrapped.Err // the rest quotes the whole URL
	}
	kind := Unreachable
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		kind = Untrusted
	}
	text := redact.Values(fault.Message(err), secrets...)
	e := failure(kind, endpoint, "", endpoint+": "+text, "")
	if e.Err = err; text != fault.Message(err) { // net/http quotes a malformed answer, which may be an echo
		e.Err = &net.OpError{Op: "read", Err: errors.New(text)}
	}
	return e
}

const maxAnswer = 4 << 20

// An answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// exchange makes one request. It follows no redirect, which could lead the
// credentials to a host that the configuration does not name. A refusal by a
// proxy that arrives as a response counts as unreachable.
func exchange(ctx context.Context, client *http.Client, req *http.Request, secrets ...string) (answer, *Error) {
	if client == nil {
		return answer{}, misconfigured("the HTTP client is nil", "pass one, so that the check takes your route")
	}
	once := *client
	once.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := once.Do(req.WithContext(ctx))
	if err != nil {
		return answer{}, networkFailure(origin(req.URL), err, secrets...)
	}
	defer resp.Body.Close()
	if fault.IsRefusal(resp) {
		// A network error, so that conditions do not take this for the endpoint's answer.
		refusal := fmt.Errorf("a proxy answered %d %s in its place", resp.StatusCode, http.StatusText(resp.StatusCode))
		return answer{}, networkFailure(origin(req.URL), &net.OpError{Op: "proxy", Err: refusal})
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return answer{}, networkFailure(origin(req.URL), err, secrets...)
	}
	return answer{resp.StatusCode, resp.Header, body}, nil
}
