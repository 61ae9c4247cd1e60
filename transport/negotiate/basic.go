package negotiate

import (
	"context"
	"errors"
	"slices"

	"github.com/wayout/wayout/internal/proxylogin"
)

// basic sends the password in the clear.
func (e *exchange) basic(ctx context.Context) error {
	if e.login.scheme == Auto && isDomainAccount(e.Proxy.User) && slices.Contains(e.Account.FailedAs(), proxylogin.NTLM) {
		return proxylogin.WrongPassword(errors.New("the password was rejected as NTLM, so it is not sent as Basic"))
	}
	kind := proxylogin.Guess
	if e.worked == byBasic || e.login.scheme == Basic {
		kind = proxylogin.Known
	}
	reply, err := e.SendBasic(ctx, kind, e.answered)
	if err != nil {
		return err
	}
	e.answered = true
	if reply.Challenged() && proxylogin.ParseOffer(reply.Challenges).TakesBasic() {
		e.basicRefused = e.who
		e.refusal = proxylogin.WrongPassword(nil)
	}
	return e.conclude(byBasic, reply)
}

// socks logs in to a SOCKS5 proxy, which gets the password only if the scheme allows one in the clear.
func (l *Login) socks(session proxylogin.Session) error {
	err := session.SOCKS(l.scheme == Auto || l.scheme == Basic)
	if errors.Is(err, proxylogin.ErrNeedsPassword) {
		hint := "the login is set to " + string(l.scheme) + ", which never sends one"
		return &proxylogin.Error{Code: "proxy-auth-scheme", Hint: hint, Err: err}
	}
	return err
}
