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
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

const checkCredentials = "check the proxy's user name and password"

func (r route) hint(e *Error) string {
	if errors.Is(e.Err, context.Canceled) {
		return ""
	}
	if errors.Is(e.Err, errNotHTTP) {
		return r.schemeHint()
	}
	switch e.Stage {
	case StageResolve, StageDial:
		return r.reachHint(e)
	case StageProxyTLS, StageTargetTLS:
		return r.tlsHint(e)
	case StageProxyAuth:
		if !errors.As(e.Err, new(authError)) {
			return checkCredentials
		}
	case StageConnect:
		// An https:// proxy hangs up on plain HTTP, and an HTTP one sits out a SOCKS5 greeting.
		if e.Timeout() || errors.Is(e.Err, io.EOF) || errors.As(e.Err, new(*net.OpError)) {
			return "the proxy did not answer, so " + r.schemeHint() + "; " + r.bypassHint(e)
		}
		return "the proxy did not open a tunnel; " + r.bypassHint(e)
	}
	return ""
}

// setting names where the proxy's URL is kept.
func (r route) setting() string {
	if r.overridden {
		return "the client's own proxy setting (a kubeconfig's proxy-url)"
	}
	return r.decision.Variable()
}

func (r route) schemeHint() string { return "check the scheme and port in " + r.setting() }

func (r route) bypassHint(e *Error) string {
	if r.overridden {
		return "if the target should be reached directly, remove " + r.setting()
	}
	return fmt.Sprintf("if the target should be reached directly, add %q to %s", e.Bypass, r.decision.ListVariable())
}

func (r route) reachHint(e *Error) string {
	switch {
	case !r.direct():
		return "the proxy itself cannot be reached; check " + r.setting()
	case e.Stage == StageDial && !e.Timeout() && !strings.Contains(e.Err.Error(), "unreachable") && !strings.Contains(e.Err.Error(), "no route"):
		return "" // something answered, so the route is not in doubt
	case e.Reason == proxy.ReasonListed:
		return fmt.Sprintf("if the target is only reachable through the proxy, remove %q from %s", e.Rule, r.decision.ListVariable())
	case e.Reason == proxy.ReasonUnset:
		return "if this network needs a proxy, set " + r.decision.Variable()
	}
	return ""
}

func (r route) tlsHint(e *Error) string {
	var (
		unknown x509.UnknownAuthorityError
		invalid x509.CertificateInvalidError
		name    x509.HostnameError
	)
	atProxy := e.Stage == StageProxyTLS
	switch {
	case errors.As(e.Err, &unknown) && unknown.Cert != nil:
		issuer := issuedBy(unknown.Cert)
		if atProxy || r.direct() {
			return issuer + "; if you trust that CA, add it to the trusted CAs"
		}
		return issuer + ", so the proxy may be intercepting TLS; if you trust that CA, add it to the trusted CAs"
	case errors.As(e.Err, &name) && name.Certificate != nil && !atProxy && !r.direct():
		// The name is checked before the issuer, and a proxy's forgery for an address often lacks it.
		return issuedBy(name.Certificate) + ", and the proxy may be intercepting TLS; " + r.bypassHint(e)
	case errors.As(e.Err, &invalid) && invalid.Reason == x509.Expired:
		return "check this machine's clock, and the certificate's dates"
	case errors.As(e.Err, new(tls.RecordHeaderError)) && atProxy:
		return "the proxy does not speak TLS; write http:// in " + r.setting() + ", even for https targets"
	case errors.As(e.Err, new(tls.RecordHeaderError)):
		return "the target does not speak TLS on this port"
	case atProxy && strings.Contains(e.Err.Error(), "remote error") && strings.Contains(e.Err.Error(), "certificate"):
		return "the proxy wants a client certificate that it trusts; set one in Options.ProxyTLS"
	}
	return ""
}

func issuedBy(cert *x509.Certificate) string {
	return fmt.Sprintf("the certificate was issued by %q", redact.Line(cert.Issuer.String(), 200))
}

var authScheme = regexp.MustCompile(`(?i)(?:^|,)\s*(Basic|NTLM|Negotiate|Kerberos|Digest)\b`)

func (r route) refusalHint(e *Error, header http.Header) string {
	switch {
	case e.Status >= 500:
		return "the proxy could not reach the target; " + r.bypassHint(e)
	case e.Status != http.StatusProxyAuthRequired:
		return r.bypassHint(e) + "; otherwise the proxy has to allow it"
	}
	var others []string
	basic := false
	for _, m := range authScheme.FindAllStringSubmatch(strings.Join(header.Values("Proxy-Authenticate"), ","), 8) {
		if strings.EqualFold(m[1], "basic") {
			basic = true
		} else {
			others = append(others, m[1])
		}
	}
	if len(others) == 0 {
		return checkCredentials
	}
	unsupported := strings.Join(others, " or ") + ", which is not supported; use a local relay such as px or cntlm for that"
	if basic {
		return checkCredentials + "; it also offers " + unsupported
	}
	return "the proxy asks for " + unsupported
}
