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

// logInWithBasic is the login of a transport that has no Options.Login. Like net/http, it
// does not wait to be asked, since some proxies never do. It stops once a proxy has asked for something else.
func (t *Transport) logInWithBasic(ctx context.Context, s proxylogin.Session) error {
	if s.SOCKS != nil {
		return s.SOCKS(true)
	}
	if s.Proxy.User == nil {
		_, err := s.Send(proxylogin.Step{Kind: proxylogin.Known})
		return err
	}
	_, noBasic := t.noBasic.Load(s.Proxy.Host)
	ask := s.AskFirst || noBasic
	if ask {
		reply, err := s.Send(proxylogin.Step{Kind: proxylogin.Guess})
		if err != nil || !reply.Challenged() || noBasic && !proxylogin.ParseOffer(reply.Challenges).TakesBasic() {
			return err
		}
		t.noBasic.Delete(s.Proxy.Host)
	}
	reply, err := s.SendBasic(ctx, proxylogin.Known, ask)
	if reply.Challenged() && !proxylogin.ParseOffer(reply.Challenges).TakesBasic() {
		t.noBasic.Store(s.Proxy.Host, true)
	}
	return err
}

// A sendFunc puts one step of a login to the proxy.
type sendFunc = func(proxylogin.Step) (proxylogin.Reply, error)

// logIn logs in to the route's HTTP proxy. Its errors are of type *Error.
func (g *generation) logIn(ctx context.Context, r route, send sendFunc) error {
	event := LoginEvent{Proxy: r.proxyURL().Host, User: r.user.Username()}
	account := g.guardFor(ctx, r, r.user)
	event.Err = g.runLogin(ctx, r, proxylogin.Session{
		Account:   account,
		AccountOf: func(user *url.Userinfo) proxylogin.Account { return g.guardFor(ctx, r, user) },
		AskFirst:  r.isCheck || len(account.FailedAs()) > 0,
		Send: func(step proxylogin.Step) (proxylogin.Reply, error) {
			reply, err := send(step)
			if err == nil {
				event.note(step, reply)
			}
			return reply, err
		},
	})
	if g.options.ObserveLogin != nil && !r.isCheck {
		g.options.ObserveLogin(event)
	}
	if event.Err != nil {
		return event.Err
	}
	return nil
}

// runLogin gives a session its proxy, and hands it to the transport's login.
func (t *Transport) runLogin(ctx context.Context, r route, session proxylogin.Session) *Error {
	via := r.proxyURL()
	session.Proxy = &url.URL{Scheme: via.Scheme, Host: via.Host, User: r.user}
	session.PasswordOnly = !r.inheritsLogin()
	logIn := t.logInWithBasic
	if t.options.Login != nil {
		logIn = t.options.Login.LogIn
	}
	if err := logIn(untraced(ctx), session); err != nil {
		return r.loginFailure(err)
	}
	return nil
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
