package transport

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/proxylogin"
)

// A Login answers the challenges of HTTP proxies, for schemes that take more than one
// fixed header. Package negotiate makes one; its methods are for the transport alone.
type Login interface {
	// LogIn gets one request past a proxy. It returns nil once the proxy's reply is final.
	LogIn(ctx context.Context, session proxylogin.Session) error
	// Guard returns the guard of all transports that have this Login.
	Guard() *Guard
}

// A LoginEvent is the outcome of one login at an HTTP proxy. It holds no password.
type LoginEvent struct {
	Proxy    string   // the host and port, as in its URL
	User     string   // empty if no name was given, as with a Kerberos ticket
	Offered  []string // the schemes that the proxy listed, if it was asked
	Accepted string   // the scheme that it accepted: Basic, NTLM or Negotiate; empty if none
	Err      *Error   // why the login failed; nil if it did not, or only the proxy's 407 says so
}

// note adds what one step and its reply show.
func (e *LoginEvent) note(step proxylogin.Step, reply proxylogin.Reply) {
	switch {
	case reply.Challenged():
		// In the middle of a handshake, a proxy names only that scheme.
		if step.Kind == proxylogin.Known || step.Kind == proxylogin.Guess {
			e.Offered = proxylogin.ParseOffer(reply.Challenges)
		}
	case step.Kind != proxylogin.Open && reply.Status != http.StatusForbidden: // A proxy can refuse a target first.
		e.Accepted, _, _ = strings.Cut(step.Authorization, " ")
	}
}

// logInWithBasic is the login of a transport that has no Options.Login.
func logInWithBasic(ctx context.Context, s proxylogin.Session) error {
	if s.Proxy.User == nil {
		_, err := s.Send(proxylogin.Step{Kind: proxylogin.Known})
		return err
	}
	// With a password in doubt, it first asks without: the target may need none, and then costs no try.
	ask := len(s.Account.FailedAs()) > 0
	if ask {
		if reply, err := s.Send(proxylogin.Step{Kind: proxylogin.Guess}); err != nil || !reply.Challenged() {
			return err
		}
	}
	_, err := s.SendBasic(ctx, proxylogin.Known, ask)
	return err
}

// A sendFunc puts one step of a login to the proxy.
type sendFunc = func(proxylogin.Step) (proxylogin.Reply, error)

// logIn logs in to the route's proxy. Its errors are of type *Error.
func (t *Transport) logIn(ctx context.Context, r route, user *url.Userinfo, send sendFunc) error {
	via := r.proxyURL()
	event := LoginEvent{Proxy: via.Host, User: user.Username()}
	session := proxylogin.Session{Proxy: &url.URL{Scheme: via.Scheme, Host: via.Host, User: user}}
	session.Account, session.AccountOf = t.guard.account(user), t.guard.account
	session.Send = func(step proxylogin.Step) (proxylogin.Reply, error) {
		reply, err := send(step)
		if err == nil {
			event.note(step, reply)
		}
		return reply, err
	}
	logIn := logInWithBasic
	if t.options.Login != nil {
		logIn = t.options.Login.LogIn
	}
	err := logIn(untraced(ctx), session)
	if err != nil {
		event.Err = r.loginFailure(err)
		err = event.Err
	}
	if t.options.ObserveLogin != nil {
		t.options.ObserveLogin(event)
	}
	return err
}

// loginFailure makes the Error for a login that failed.
func (r route) loginFailure(err error) *Error {
	refusal, ok := errors.AsType[*proxylogin.Error](err)
	if !ok {
		if asError(err) == nil {
			err = authError{err}
		}
		return r.fail(StageProxyAuth, err)
	}
	e := r.fail(StageProxyAuth, authError{err}) // The wrapper keeps fail from taking an Error inside for ours.
	e.Err, e.HintCode, e.Hint = err, HintCode(refusal.Code), refusal.Hint
	if r.viaHTTPProxy() {
		e.Status = http.StatusProxyAuthRequired
	}
	return e
}

func loginReply(resp *http.Response) proxylogin.Reply {
	reply := proxylogin.Reply{Status: resp.StatusCode}
	if resp.StatusCode == http.StatusProxyAuthRequired {
		reply.Challenges = resp.Header.Values("Proxy-Authenticate")
	}
	return reply
}
