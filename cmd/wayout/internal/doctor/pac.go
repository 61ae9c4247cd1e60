package doctor

import (
	"crypto/tls"
	"errors"
	"net"
	"net/url"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/transport"
)

// PACAdvice is the fix for a proxy variable that holds a PAC script's address.
const PACAdvice = "unset the variable, and give the address to --pac, which exec, connect, serve, explain and doctor take"

const fixScript = "ask the owner of the PAC script to correct it, or give --pac a corrected copy"

// fromScriptError turns a failure to open the PAC script into a result.
func fromScriptError(err error) Result {
	r := diagnosis.Fail(verify.Misconfigured, "", fault.Message(err), "check what --pac names; nothing else is contacted until then")
	var timeout net.Error
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		r.Cause, r.Fix = verify.Untrusted, "if you trust the CA of the script's server, give it with --ca-file"
	case errors.As(err, new(*net.OpError)), errors.As(err, &timeout) && timeout.Timeout():
		r.Cause, r.Fix = verify.Unreachable, "check the address in --pac, and that this machine is on the network that serves it"
	}
	return r
}

// describeScriptRoute gives in words the route that a probe took under a script.
func (s *setup) describeScriptRoute(taken transport.Route, u *url.URL) string {
	if decision, exempt := s.router.Load().Exempt(u); exempt {
		return decision.String()
	}
	if taken.Proxy == "" {
		return "direct (PAC script)"
	}
	return "through " + taken.Proxy + " (PAC script)"
}
