package negotiate

import (
	"context"
	"errors"
	"net/http"

	"github.com/wayout/wayout/transport"
)

// basic sends the password in the clear.
func (e *exchange) basic(ctx context.Context) error {
	user, asked := e.proxy.User, e.answered
	try, err := e.login.accounts.begin(ctx, user)
	if err != nil {
		return err
	}
	defer try.end()
	if e.login.scheme == Auto && isDomainAccount(user) && try.rejectedAsNTLM() {
		return wrongPassword(errors.New("the password was rejected as NTLM, so it is not sent as Basic"))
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
	switch {
	case reply.Status == http.StatusForbidden: // A proxy can refuse a target before it looks at the password.
	case !challenged(reply) && asked:
		try.accepted()
	case !challenged(reply):
		try.passed()
	case parseOffer(reply.Challenges).takesBasic():
		try.rejected(byBasic)
		e.basicRefused = credentialOf(user)
		e.refusal = wrongPassword(nil)
	default:
		try.ignored()
	}
	return e.conclude(byBasic, reply)
}
