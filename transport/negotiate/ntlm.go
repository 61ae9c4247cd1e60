package negotiate

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/Azure/go-ntlmssp"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
)

// ntlm logs in with NTLMv2, under the given scheme's name.
func (e *exchange) ntlm(ctx context.Context, m method, scheme string) error {
	// A handshake that loses its connection has not sent the password, so it is safe to repeat.
	const handshakes = 3
	for range handshakes {
		// The turn is taken first, since a proxy keeps a helper busy for each open handshake.
		err := e.Account.Try(ctx, proxylogin.NTLM, func() (proxylogin.Verdict, error) { return e.ntlmHandshake(m, scheme) })
		if !errors.Is(err, proxylogin.ErrChallengeLost) {
			return err
		}
	}
	return brokenLogin(proxylogin.ErrChallengeLost)
}

func (e *exchange) ntlmHandshake(m method, scheme string) (proxylogin.Verdict, error) {
	opening, err := ntlmssp.NewNegotiateMessage("", "")
	if err != nil {
		return proxylogin.Unused, err
	}
	reply, err := e.send(proxylogin.Open, proxylogin.Header(scheme, opening))
	if err != nil {
		return proxylogin.Unused, err
	}
	if !reply.Challenged() {
		return proxylogin.Unused, nil // This target needs no login, or is refused without one.
	}
	encoded, _ := proxylogin.Find(reply.Challenges, scheme)
	challenge, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(challenge) == 0 {
		return proxylogin.Unused, e.conclude(m, reply)
	}
	password, _ := e.Proxy.User.Password()
	answer, err := ntlmssp.NewAuthenticateMessage(withoutTargetName(challenge), e.Proxy.User.Username(), password, nil)
	if err != nil && m == byNTLMInside {
		return proxylogin.Unused, errTryAnother // It is probably a refusal from a helper that knows only Kerberos.
	}
	if err != nil {
		// The library's error can quote the proxy's bytes.
		return proxylogin.Unused, brokenLogin(errors.New("the proxy's NTLM challenge is malformed, or asks for NTLMv1 or a session key"))
	}
	if err := e.Account.HeldBack(); err != nil {
		return proxylogin.Unused, err // Another request has had it rejected meanwhile.
	}
	reply, err = e.send(proxylogin.Answer, proxylogin.Header(scheme, answer))
	switch {
	case errors.Is(err, proxylogin.ErrChallengeLost):
		return proxylogin.Unused, err
	case fault.IsHangUp(err):
		return proxylogin.HungUp, err
	case err != nil:
		return proxylogin.Unanswered, err
	case reply.Challenged():
		return proxylogin.Rejected, ntlmRejection(e.Proxy.User.Username())
	}
	if e.offer == nil {
		e.offer = proxylogin.Offer{scheme}
	}
	return proxylogin.Accepted, e.conclude(m, reply)
}

// withoutTargetName returns a challenge with no target name. No answer uses it, but
// the library refuses one that it cannot decode, as from Squid's ntlm_fake_auth. A
// challenge of the old, short form has that name where the target information's
// place would be given, and is brought to the long form (MS-NLMP, section 2.2.1.2).
func withoutTargetName(challenge []byte) []byte {
	const nameField, nonceEnd, infoField, headerSize = 12, 32, 40, 48
	if len(challenge) < nonceEnd {
		return challenge
	}
	inPayload := func(field int) bool {
		size, at := uint64(binary.LittleEndian.Uint16(challenge[field:])), uint64(binary.LittleEndian.Uint32(challenge[field+4:]))
		return at >= headerSize && at+size <= uint64(len(challenge))
	}
	if len(challenge) < headerSize || !inPayload(nameField) && !inPayload(infoField) {
		challenge = append(challenge[:nonceEnd:nonceEnd], make([]byte, headerSize-nonceEnd)...)
	}
	clear(challenge[nameField : nameField+8])
	return challenge
}

// ntlmRejection is the error for a rejected answer. It shows the form of a domain
// account's name to a user whose name lacks it, or has its backslash doubled.
func ntlmRejection(name string) error {
	refusal := proxylogin.WrongPassword(nil)
	if strings.Count(name, `\`) != 1 && !strings.Contains(name, "@") {
		refusal.Hint += `; NTLM usually needs the name as DOMAIN\user, with one backslash`
	}
	return refusal
}

func brokenLogin(cause error) error {
	return &proxylogin.Error{
		Code: "proxy-login-broken", Err: cause,
		Hint: "NTLMv2 needs a proxy that supports it and keeps the connection open for the handshake; ask the proxy's administrator",
	}
}
