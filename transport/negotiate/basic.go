package negotiate

import (
	"context"
	"errors"
	"net/http"

	"github.com/wayout/wayout/transport"
)

// basic sends the password in the clear. Only a domain account's tries are limited.
func (e *exchange) basic(ctx context.Context) error {
	user := e.proxy.User
	var try *attempt
	if isDomainAccount(user) {
		var err error
		try, err = e.login.accounts.begin(ctx, user)
		if err != nil {
			return err
		}
		defer try.end()
		if e.login.scheme == Auto && try.rejectedAsNTLM() {
			return wrongPassword(errors.New("the password was rejected as NTLM, so it is not sent as Basic"))
		}
	}
	kind := transport.LoginGuess
	if e.worked == byBasic || e.login.scheme == Basic {
		kind = transport.LoginKnown
	}
	password, _ := user.Password()
	try.sending()
	reply, err := e.send(kind, header(basicName, []byte(user.Username()+":"+password)))
	if err != nil {
		return err
	}
	switch offered := parseOffer(reply.Challenges); {
	case reply.Status == http.StatusForbidden: // A proxy can refuse a target before it looks at the password.
	case !challenged(reply):
		try.accepted()
	case offered.has(basicName) || len(offered) == 0:
		if try == nil && offered.has(ntlmName) && e.login.scheme == Auto {
			e.login.accounts.noteRejection(user) // NTLM is next, and both count against the account.
		}
		try.rejected(byBasic)
		e.basicRefused = credentialOf(user)
		e.refusal = wrongPassword(nil)
	}
	return e.conclude(byBasic, reply)
}
