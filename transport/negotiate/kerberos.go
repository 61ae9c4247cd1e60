package negotiate

import (
	"context"
	"errors"

	"github.com/wayout/wayout/transport"
)

// kerberos logs in with a ticket. If that fails, the cause is kept, and another
// method may be tried.
func (e *exchange) kerberos(ctx context.Context) error {
	token, err := e.kerberosToken(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if e.refusal == nil {
			e.refusal = err
		}
		return errTryAnother
	}
	reply, err := e.send(transport.LoginToken, header(negotiateName, token))
	if err != nil {
		return err
	}
	if challenged(reply) {
		e.refusal = &transport.LoginError{
			Code: "kerberos-rejected",
			Hint: "the proxy did not accept the Kerberos ticket; check that the user may use it, its service name, and this machine's clock",
		}
	}
	return e.conclude(byKerberos, reply)
}

// kerberosToken returns a SPNEGO token for one connection, or a [*transport.LoginError].
func (e *exchange) kerberosToken(context.Context) ([]byte, error) {
	return nil, &transport.LoginError{
		Code: "kerberos-no-ticket", Err: errors.New("there is no Kerberos ticket"),
		Hint: "the proxy asks for Negotiate; get a ticket with kinit",
	}
}
