package diagnosis

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// These are the codes that both doctors give an API server. They are a promise:
// docs/reference/codes.md lists them.
const (
	APIServerUntrustedCode = "api-server-untrusted"
	CertificateDroppedCode = "client-certificate-dropped"
)

// An APIServer is what a kubeconfig's current context says of its server.
type APIServer struct {
	URL             *url.URL
	ServerName      string         // tls-server-name
	Roots           *x509.CertPool // nil for this machine's
	Insecure        bool           // insecure-skip-tls-verify
	OwnProxy        bool           // it has a proxy-url
	CertificateOnly bool           // a client certificate is the only login that kubectl will use
}

// A Handshake is what a request with no credentials learnt of an API server.
type Handshake struct {
	transport.ProbeReport
	Chain []*x509.Certificate // unverified; nil if TLS did not get that far
	Asked bool                // what ends TLS asked for a client certificate
}

// Probe asks for /version, with no credentials but the proxy's. It fails only if route is unusable.
func (s APIServer) Probe(ctx context.Context, router *proxy.Router, route transport.Options, otherRoute bool) (Handshake, error) {
	var (
		state atomic.Pointer[tls.ConnectionState]
		asked atomic.Bool
	)
	t, err := transport.Wrap(&http.Transport{TLSClientConfig: &tls.Config{
		ServerName: s.ServerName,
		// A handshake that ended at a bad certificate would not show a dropped client
		// certificate behind it. CheckTrust verifies the chain, and nothing secret is sent.
		InsecureSkipVerify: true,
		VerifyConnection: func(seen tls.ConnectionState) error {
			state.Store(&seen)
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked.Store(true)
			return new(tls.Certificate), nil
		},
	}}, router, route)
	if err != nil {
		return Handshake{}, err
	}
	version := &url.URL{Scheme: s.URL.Scheme, Host: s.URL.Host, Path: path.Join("/", s.URL.Path, "version")}
	seen := Handshake{ProbeReport: transport.Probe(ctx, t, version, transport.ProbeOptions{OtherRoute: otherRoute})}
	seen.Asked = asked.Load()
	if state := state.Load(); state != nil {
		seen.Chain = state.PeerCertificates
	}
	return seen, nil
}

// CheckTrust verifies the server's certificates as kubectl would.
func (s APIServer) CheckTrust(seen Handshake) Result {
	switch {
	case len(seen.Chain) == 0:
		return Skip("the API server's address is not https, so anyone on the way can pose as it", "give its https address")
	case s.Insecure:
		return Skip("insecure-skip-tls-verify is set, so anyone on the way can read the credentials that kubectl sends",
			"remove it, and give the cluster's CA as certificate-authority")
	}
	leaf, roots := seen.Chain[0], "the kubeconfig's CA"
	if s.Roots == nil {
		roots = "this machine's roots"
	}
	err := VerifyChain(seen.Chain, cmp.Or(s.ServerName, s.URL.Hostname()), s.Roots)
	if err == nil {
		until := FormatTime(leaf.NotAfter)
		return Pass(fmt.Sprintf("the certificate, issued by %q and valid until %s, passes with %s", leaf.Issuer, until, roots))
	}

	fix := "get the cluster's current kubeconfig, or give its CA as certificate-authority"
	var invalid x509.CertificateInvalidError
	switch {
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		fix = "check this machine's clock; if that is right, renew the API server's certificate"
	case errors.As(err, new(x509.HostnameError)):
		fix = "use an address that the certificate names, or set tls-server-name"
	case seen.Proxy != "":
		fix = "if that issuer is the proxy's, " + s.AvoidInterception() + "; otherwise " + fix
	}
	summary := fmt.Sprintf("the certificate, issued by %q, fails with %s: %v", leaf.Issuer, roots, err)
	return Fail(verify.Untrusted, APIServerUntrustedCode, summary, fix)
}

// Intercepted returns the sign that something other than the API server ends TLS, or "".
// An API server that takes client certificates asks everyone for one, and sends no Via header.
// So an interceptor that asks for one too, and that the kubeconfig trusts, passes for the API
// server unless its headers or its CA's name show it.
func (h Handshake) Intercepted() string {
	switch {
	case len(h.Chain) == 0:
		return ""
	case !h.Asked:
		return "asks for none"
	case h.Interception != "":
		return "is not the API server, since " + h.Interception
	case h.Via != "":
		return fmt.Sprintf("is not the API server, since the answer came via %q", h.Via)
	}
	return ""
}

// DropsCertificate reports whether the only login is a client certificate that will
// not arrive, and gives the failure.
func (s APIServer) DropsCertificate(seen Handshake) (Result, bool) {
	if !s.CertificateOnly || seen.Intercepted() == "" {
		return Result{}, false
	}
	fix := "use an address at which nothing else ends TLS"
	if seen.Proxy != "" {
		fix = s.AvoidInterception()
	}
	summary := fmt.Sprintf("the login is a client certificate, but what ends TLS, signed by %q, %s: "+
		"the API server will see an anonymous user", seen.Chain[0].Issuer, seen.Intercepted())
	return Fail(verify.Rejected, CertificateDroppedCode, summary, "log in with a token, or "+fix), true
}

// AvoidInterception says how to keep the proxy out of the API server's TLS.
func (s APIServer) AvoidInterception() string {
	return "have the proxy's owner exempt the API server from interception, or " + s.Bypass()
}

// Bypass says how to go around the proxy.
func (s APIServer) Bypass() string {
	if s.OwnProxy {
		return "remove the kubeconfig's proxy-url if it can be reached directly"
	}
	return fmt.Sprintf("add %q to NO_PROXY if it can be reached directly", s.URL.Hostname())
}

// VerifyChain verifies the certificates that a server sent. With nil roots, this machine's count.
func VerifyChain(chain []*x509.Certificate, host string, roots *x509.CertPool) error {
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: PoolOf(chain[1:]...)})
	return err
}

// PoolOf returns a pool with just these certificates.
func PoolOf(certs ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

// FormatTime writes a time as reports do.
func FormatTime(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
