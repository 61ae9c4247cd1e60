package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// A HintCode says which hint an [Error] has, so that a program need not read
// its wording. The values are stable, and more may be added:
//
//	proxy-unreachable   the proxy's name does not resolve, or it cannot be dialled
//	proxy-not-http      the proxy's reply is not HTTP
//	proxy-not-tls       an https:// proxy does not speak TLS
//	proxy-client-cert   the proxy wants a client certificate that it trusts
//	proxy-credentials   the proxy does not accept the user name and password
//	proxy-auth-scheme   the proxy offers no kind of login that is supported and switched on
//	proxy-login-broken  the proxy breaks off an NTLM handshake, or its challenge is unusable
//	kerberos-no-ticket  there is no ticket, and no keytab or password to get one with
//	kerberos-expired    the ticket has expired
//	kerberos-clock-skew this machine's clock is too far from the KDC's
//	kerberos-service    the KDC does not know the proxy's service name
//	kerberos-kdc        no KDC can be reached
//	kerberos-config     the Kerberos settings, ticket cache or keytab cannot be used
//	kerberos-rejected   the proxy does not accept the ticket
//	proxy-silent        the proxy hung up or timed out when asked for a tunnel
//	proxy-denied        the proxy refused the target, with a status below 500
//	proxy-gateway       the proxy could not reach the target, and answered 5xx
//	relay-failed        the proxy is wayout's relay, and the failure is not the target's
//	tunnel-failed       the proxy opened no tunnel, for any other reason
//	target-listed       a NO_PROXY entry sends the target direct, where it is out of reach
//	proxy-unset         no proxy is set, and the target is out of reach
//	target-not-tls      the target does not speak TLS on this port
//	unknown-ca          the certificate's issuer is not trusted
//	roots-kept          the same, where a client keeps to roots of its own
//	wrong-name          through a proxy, the certificate is for another name
//	cert-expired        the certificate has expired, or is not valid yet
//	ca-file-broken      a handshake failed with no other hint, and a CA file cannot be reloaded
//	idle-timeout        nothing arrived within IdleReadTimeout
type HintCode string

// These are the codes whose advice ends by asking to trust the certificate's
// issuer. A program that has a way to add CAs can say here how, or that it
// would not help.
const (
	HintUnknownCA HintCode = "unknown-ca"
	HintRootsKept HintCode = "roots-kept"
)

// credentialsHint is the hint for a proxy that wants another login than the route's.
func (r route) credentialsHint() string {
	if r.user == nil {
		return proxylogin.MissingLogin().Hint
	}
	return proxylogin.WrongPassword(nil).Hint
}

// hint returns what to check or change for a failure, or nothing if it has no advice.
func (r route) hint(e *Error) (HintCode, string) {
	switch {
	case errors.Is(e.Err, context.Canceled):
	case errors.Is(e.Err, errNotHTTP):
		return "proxy-not-http", r.schemeHint()
	case e.Stage == StageResolve, e.Stage == StageDial:
		return r.dialHint(e)
	case e.Stage == StageProxyTLS, e.Stage == StageTargetTLS:
		return r.tlsHint(e)
	case e.Stage == StageProxyAuth && !errors.As(e.Err, new(authError)):
		return "proxy-credentials", r.credentialsHint()
	case e.Stage == StageConnect && (e.Timeout() || errors.Is(e.Err, io.EOF) || errors.As(e.Err, new(*net.OpError))):
		// An https:// proxy hangs up on plain HTTP, and an HTTP one sits out a SOCKS5 greeting.
		return "proxy-silent", "the proxy did not answer, so " + r.schemeHint() + "; " + r.bypassHint(e)
	case e.Stage == StageConnect:
		return "tunnel-failed", "the proxy did not open a tunnel; " + r.bypassHint(e)
	}
	return "", ""
}

// setting names where the proxy's URL is kept.
func (r route) setting() string {
	if r.overridden {
		return "the client's own proxy setting (a kubeconfig's proxy-url)"
	}
	if r.script != nil {
		return "the PAC script"
	}
	if r.ownProxy {
		return r.decision.Variable()
	}
	return r.withSource(r.decision.Variable())
}

// list names where the hosts that go direct are kept.
func (r route) list() string {
	if r.ownList {
		return r.decision.ListVariable()
	}
	return r.withSource(r.decision.ListVariable())
}

// source says where the rules are kept, or nothing for the environment, in which a reader would look first.
func (r route) source() string {
	if source := (*rules.Rules)(r.rules).Settings().Source; source != proxy.FromEnviron(nil).Source {
		return source
	}
	return ""
}

func (r route) withSource(variable string) string {
	if source := r.source(); source != "" {
		return variable + " in " + source
	}
	return variable
}

func (r route) schemeHint() string { return "check the scheme and port in " + r.setting() }

// bypassHint says how to take the proxy out of the route.
func (r route) bypassHint(e *Error) string {
	if r.overridden {
		return "if the target should be reached directly, remove " + r.setting()
	}
	return fmt.Sprintf("if the target should be reached directly, add %q to %s", e.Bypass, r.list())
}

// dialHint is the hint for a failed look-up or TCP dial.
func (r route) dialHint(e *Error) (HintCode, string) {
	switch {
	case !r.direct():
		return "proxy-unreachable", "the proxy itself cannot be reached; check " + r.setting()
	case e.Stage == StageDial && !e.Timeout() && !isUnreachable(e.Err):
		return "", "" // Something answered, so the route is not in doubt.
	case e.Reason == proxy.ReasonListed:
		return "target-listed", fmt.Sprintf("if the target is only reachable through the proxy, remove %q from %s", e.Rule, r.list())
	case e.Reason == proxy.ReasonUnset:
		return "proxy-unset", "if this network needs a proxy, set " + r.withSource(r.decision.Variable())
	}
	return "", ""
}

// isUnreachable reports whether the system has no route to an address. Windows
// has numbers of its own for that, which package syscall does not name.
func isUnreachable(err error) bool {
	const wsaENetUnreach, wsaEHostUnreach = 10051, 10065
	var errno syscall.Errno
	unreachable := []syscall.Errno{syscall.ENETUNREACH, syscall.EHOSTUNREACH, wsaENetUnreach, wsaEHostUnreach}
	return errors.As(err, &errno) && slices.Contains(unreachable, errno)
}

// tlsHint is the hint for a failed handshake, with the proxy or the target.
func (r route) tlsHint(e *Error) (HintCode, string) {
	var (
		unknown x509.UnknownAuthorityError
		invalid x509.CertificateInvalidError
		name    x509.HostnameError
	)
	atProxy := e.Stage == StageProxyTLS
	switch {
	case errors.As(e.Err, &unknown) && unknown.Cert != nil && (atProxy || r.direct()):
		return HintUnknownCA, issuedBy(unknown.Cert) + "; if you trust that CA, add it to the trusted CAs"
	case errors.As(e.Err, &unknown) && unknown.Cert != nil:
		return HintUnknownCA, issuedBy(unknown.Cert) + ", so the proxy may be intercepting TLS; " +
			"if you trust that CA, add it to the trusted CAs"
	case errors.As(e.Err, &name) && name.Certificate != nil && !atProxy && !r.direct():
		// The name is checked before the issuer, and a proxy's forgery for an address often lacks it.
		return "wrong-name", issuedBy(name.Certificate) + ", and the proxy may be intercepting TLS; " + r.bypassHint(e)
	case errors.As(e.Err, &invalid) && invalid.Reason == x509.Expired:
		return "cert-expired", "check this machine's clock, and the certificate's dates"
	case errors.As(e.Err, new(tls.RecordHeaderError)) && atProxy:
		return "proxy-not-tls", "the proxy does not speak TLS; write http:// in " + r.setting() + ", even for https targets"
	case errors.As(e.Err, new(tls.RecordHeaderError)):
		return "target-not-tls", "the target does not speak TLS on this port"
	case atProxy && isCertificateAlert(e.Err):
		return "proxy-client-cert", "the proxy wants a client certificate that it trusts; set one in Options.ProxyTLS"
	}
	return "", ""
}

// certificateAlerts are the TLS alerts for a certificate that is bad,
// unsupported, revoked, expired, unknown, from an unknown CA or missing
// (RFC 8446, section 6).
var certificateAlerts = []tls.AlertError{42, 43, 44, 45, 46, 48, 116}

// isCertificateAlert reports whether the peer refused our certificate, or the
// lack of one. Outside QUIC, crypto/tls gives a received alert an unexported
// type, so it can only be compared with a tls.AlertError by how each prints.
func isCertificateAlert(err error) bool {
	alert := remoteAlert(err)
	return alert != nil && slices.ContainsFunc(certificateAlerts, func(a tls.AlertError) bool { return a.Error() == alert.Error() })
}

func issuedBy(cert *x509.Certificate) string {
	return fmt.Sprintf("the certificate was issued by %q", redact.Line(cert.Issuer.String(), 200))
}

// refusalHint is the hint for a proxy that answered with an error status.
func (r route) refusalHint(e *Error, header http.Header) (HintCode, string) {
	switch stage := header.Get(fault.StageHeader); {
	// A relay that passes on the real proxy's refusal of a tunnel, or asks for its own password, is like any proxy.
	case stage != "" && stage != string(StageConnect) && e.Status != http.StatusProxyAuthRequired:
		return "relay-failed", fmt.Sprintf("the proxy is wayout's relay, which failed at %.20q; its output names the cause", stage)
	case e.Status >= 500:
		return "proxy-gateway", "the proxy could not reach the target; " + r.bypassHint(e)
	case e.Status != http.StatusProxyAuthRequired:
		return "proxy-denied", r.bypassHint(e) + "; otherwise the proxy has to allow it"
	}
	offered := proxylogin.ParseOffer(header.Values("Proxy-Authenticate"))
	others := slices.DeleteFunc(slices.Clone(offered), func(scheme string) bool { return scheme == proxylogin.Basic })
	if len(others) == 0 {
		return "proxy-credentials", r.credentialsHint()
	}
	unsupported := others.String() + ", which is not supported"
	if others.Has(proxylogin.NTLM) || others.Has(proxylogin.Negotiate) {
		unsupported = others.String() + ", which needs Options.Login from the package wayout/transport/negotiate"
	}
	if offered.Has(proxylogin.Basic) {
		return "proxy-credentials", r.credentialsHint() + "; it also offers " + unsupported
	}
	return "proxy-auth-scheme", "the proxy asks for " + unsupported
}
