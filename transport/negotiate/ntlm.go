package negotiate

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/Azure/go-ntlmssp"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/transport"
)

// ntlm logs in with NTLMv2, under the given scheme's name.
func (e *exchange) ntlm(ctx context.Context, m method, scheme string) error {
	// A handshake that loses its connection has not sent the password, so it is safe to repeat.
	const handshakes = 3
	for range handshakes {
		err := e.ntlmHandshake(ctx, m, scheme)
		if !errors.Is(err, transport.ErrChallengeLost) {
			return err
		}
	}
	return brokenLogin(transport.ErrChallengeLost)
}

func (e *exchange) ntlmHandshake(ctx context.Context, m method, scheme string) error {
	// The turn is taken first, since a proxy keeps a helper busy for each open handshake.
	try, err := e.login.accounts.begin(ctx, e.proxy.User)
	if err != nil {
		return err
	}
	defer try.end()
	opening, err := ntlmssp.NewNegotiateMessage("", "")
	if err != nil {
		return err
	}
	reply, err := e.send(transport.LoginOpen, header(scheme, opening))
	if err != nil {
		return err
	}
	if !challenged(reply) {
		return nil // This target needs no login, or is refused without one.
	}
	encoded, _ := find(reply.Challenges, scheme)
	challenge, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(challenge) == 0 {
		return e.conclude(m, reply)
	}
	password, _ := e.proxy.User.Password()
	answer, err := ntlmssp.NewAuthenticateMessage(challenge, e.proxy.User.Username(), password, nil)
	if err != nil && m == byNTLMInside {
		return errTryAnother // It is probably a refusal from a helper that knows only Kerberos.
	}
	if err != nil {
		// The library's error can quote the proxy's bytes.
		return brokenLogin(errors.New("the proxy's NTLM challenge is malformed, or asks for NTLMv1 or a session key"))
	}
	if err := try.confirm(ctx); err != nil {
		return err
	}
	try.sending()
	reply, err = e.send(transport.LoginAnswer, header(scheme, answer))
	if err != nil {
		if errors.Is(err, transport.ErrChallengeLost) {
			try.ignored()
		} else if fault.IsHangUp(err) {
			try.hungUp()
		}
		return err
	}
	if challenged(reply) {
		try.rejected(m)
		return ntlmRejection(e.proxy.User.Username())
	}
	try.accepted()
	if e.offer == nil {
		e.offer = offer{scheme}
	}
	return e.conclude(m, reply)
}

// ntlmRejection is the error for a rejected answer. It shows the form of a domain
// account's name to a user whose name lacks it, or has its backslash doubled.
func ntlmRejection(name string) error {
	hint := checkCredentials
	if strings.Count(name, `\`) != 1 && !strings.Contains(name, "@") {
		hint += `; NTLM usually needs the name as DOMAIN\user, with one backslash`
	}
	return &transport.LoginError{Code: "proxy-credentials", Hint: hint}
}

func brokenLogin(cause error) error {
	return &transport.LoginError{
		Code: "proxy-login-broken", Err: cause,
		Hint: "NTLMv2 needs a proxy that supports it and keeps the connection open for the handshake; ask the proxy's administrator",
	}
}
