package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// A Login answers the challenges of HTTP proxies, for schemes that take more
// than one fixed header. Package negotiate has the one for NTLM and Kerberos.
// It must be safe for concurrent use.
type Login interface {
	// LogIn gets one CONNECT or plain http request past a proxy, whose URL
	// holds the current credentials, if there are any. Each call of send puts
	// the request to the proxy. LogIn returns nil once a reply's status is not
	// 407, an error from send as it is, or a [*LoginError].
	LogIn(ctx context.Context, proxy *url.URL, send func(LoginStep) (LoginReply, error)) error
}

// A LoginStep is one message to a proxy.
type LoginStep struct {
	Kind          LoginStepKind
	Authorization string // the Proxy-Authorization header; empty for none
}

// Format prints the kind alone, whatever the verb, since the header is a secret.
func (s LoginStep) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "transport.LoginStep(%d)", s.Kind) }

// A LoginStepKind tells the transport which connection a step needs, and
// whether a request's body should go with it.
type LoginStepKind int

// The first two kinds serve one request, and the others log in a connection.
const (
	// LoginKnown has a header, or none, that the proxy is known to take, such as
	// Basic after it has worked. The request's body goes with it at once.
	LoginKnown LoginStepKind = iota
	// LoginGuess is the same, but may get a 407, so a large body waits for "100 Continue".
	LoginGuess
	// LoginToken logs in a connection in one step, as a Kerberos token does.
	LoginToken
	// LoginOpen asks for a challenge, as NTLM's first message does. No body goes with it.
	LoginOpen
	// LoginAnswer answers that challenge, on the same connection.
	LoginAnswer
)

// A LoginReply is a proxy's reply to a [LoginStep].
type LoginReply struct {
	Status     int
	Challenges []string // the Proxy-Authenticate headers of a 407
}

// ErrChallengeLost is the error for a [LoginAnswer] that was not sent, because
// the connection of its challenge had closed. The login may start again.
var ErrChallengeLost = errors.New("the proxy closed the connection in the middle of the login")

// A LoginError says why a [Login] did not get past a proxy. It becomes an
// [Error] at [StageProxyAuth], with this code and hint. It must hold no secret.
type LoginError struct {
	Code HintCode
	Hint string
	Err  error // the cause; nil if there is none but the proxy's 407
}

// Error gives the cause.
func (e *LoginError) Error() string {
	if e.Err == nil {
		return "the proxy answered 407 " + http.StatusText(http.StatusProxyAuthRequired)
	}
	return e.Err.Error()
}

// Unwrap returns the cause.
func (e *LoginError) Unwrap() error { return e.Err }

// logIn runs Options.Login for the route's proxy. Its errors are of type *Error.
func (t *Transport) logIn(ctx context.Context, r route, user *url.Userinfo, send func(LoginStep) (LoginReply, error)) error {
	via := r.proxyURL()
	err := t.options.Login.LogIn(untraced(ctx), &url.URL{Scheme: via.Scheme, Host: via.Host, User: user}, send)
	if err == nil {
		return nil
	}
	var refusal *LoginError
	if !errors.As(err, &refusal) || refusal.Code == "" {
		if asError(err) == nil {
			err = authError{err}
		}
		return r.fail(StageProxyAuth, err)
	}
	e := r.fail(StageProxyAuth, authError{err}) // The wrapper keeps fail from taking an Error inside for ours.
	e.Err, e.Status = err, http.StatusProxyAuthRequired
	e.HintCode, e.Hint = refusal.Code, refusal.Hint
	return e
}

// errNoStep is the failure of a Login that reports success without a reply.
var errNoStep = errors.New("the Login sent nothing to the proxy")

func loginReply(resp *http.Response) LoginReply {
	reply := LoginReply{Status: resp.StatusCode}
	if resp.StatusCode == http.StatusProxyAuthRequired {
		reply.Challenges = resp.Header.Values("Proxy-Authenticate")
	}
	return reply
}
