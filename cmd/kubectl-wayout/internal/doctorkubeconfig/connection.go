package doctorkubeconfig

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

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/transport"
)

// A handshake is what a request with no credentials learnt of the server.
type handshake struct {
	chain   []*x509.Certificate // unverified; nil without TLS
	asked   bool                // it asked for a client certificate
	proxied bool
	status  int // of /version
}

// checkRoute sends one request, with no credentials but the proxy's.
func (c checker) checkRoute(ctx context.Context, why string) (diagnosis.Result, handshake) {
	var (
		state atomic.Pointer[tls.ConnectionState]
		asked atomic.Bool
	)
	t, err := transport.Wrap(&http.Transport{TLSClientConfig: &tls.Config{
		ServerName: c.tls.ServerName,
		// A handshake that ended at a bad certificate would not show a dropped client
		// certificate behind it. checkTrust verifies the chain, and nothing secret is sent.
		InsecureSkipVerify: true,
		VerifyConnection: func(seen tls.ConnectionState) error {
			state.Store(&seen)
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked.Store(true)
			return new(tls.Certificate), nil
		},
	}}, c.router, c.route)
	if err != nil {
		return fromNetworkError(routeCheck, err), handshake{}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	version := &url.URL{Scheme: c.server.Scheme, Host: c.server.Host, Path: path.Join("/", c.server.Path, "version")}
	probe := transport.Probe(ctx, t, version, transport.ProbeOptions{OtherRoute: c.OtherRoute})

	r := passed(routeCheck, why)
	// A server that insists on a client certificate hangs up on a probe that has none.
	var failure *transport.Error
	wantsCertificate := asked.Load() && errors.As(probe.Err, &failure) &&
		(failure.Stage == transport.StageTargetTLS || failure.Stage == transport.StageRequest)
	if probe.Err != nil && !wantsCertificate {
		r = fromNetworkError(routeCheck, probe.Err)
		r.Summary = why + ": " + r.Summary
		// A wrong password is the cause even where going around the proxy would work.
		if r.Code != string(transport.StageProxyAuth) {
			r.Fix = cmp.Or(probe.Advice, r.Fix)
		}
	}
	for _, step := range probe.Steps {
		r.Steps = append(r.Steps, diagnosis.Step{Stage: string(step.Stage), Milliseconds: float64(step.Duration.Microseconds()) / 1000, Failed: step.Failed})
	}
	seen := handshake{asked: asked.Load(), proxied: probe.Proxy != "", status: probe.Status}
	if state := state.Load(); state != nil {
		seen.chain = state.PeerCertificates
	}
	return r, seen
}

// checkTrust verifies the server's certificates as client-go would.
func (c checker) checkTrust(seen handshake) diagnosis.Result {
	switch {
	case len(seen.chain) == 0:
		return skipped(trustCheck, "the API server's address is not https, so anyone on the way can pose as it", "give its https address")
	case c.config.Insecure:
		return skipped(trustCheck, "insecure-skip-tls-verify is set, so anyone on the way can read the credentials that kubectl sends",
			"remove it, and give the cluster's CA as certificate-authority")
	}
	leaf := seen.chain[0]
	options := x509.VerifyOptions{DNSName: cmp.Or(c.tls.ServerName, c.server.Hostname()), Roots: c.tls.RootCAs, Intermediates: x509.NewCertPool()}
	for _, cert := range seen.chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	roots := "the kubeconfig's CA"
	if options.Roots == nil {
		roots = "this machine's roots"
	}
	_, err := leaf.Verify(options)
	if err == nil {
		return passed(trustCheck, fmt.Sprintf("the certificate, issued by %q and valid until %s, passes with %s", leaf.Issuer, formatTime(leaf.NotAfter), roots))
	}

	fix := "get the cluster's current kubeconfig, or give its CA as certificate-authority"
	var invalid x509.CertificateInvalidError
	switch {
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		fix = "check this machine's clock; if that is right, renew the API server's certificate"
	case errors.As(err, new(x509.HostnameError)):
		fix = "use an address that the certificate names, or set tls-server-name"
	case seen.proxied:
		fix = "if that issuer is the proxy's, " + c.avoidInterception() + "; otherwise " + fix
	}
	return failed(trustCheck, verify.Untrusted, untrustedCode, fmt.Sprintf("the certificate, issued by %q, fails with %s: %v", leaf.Issuer, roots, err), fix)
}

// avoidInterception says how to keep the proxy out of the API server's TLS.
func (c checker) avoidInterception() string {
	bypass := fmt.Sprintf("add %q to NO_PROXY", c.server.Hostname())
	if c.config.Proxy != nil {
		bypass = "remove the kubeconfig's proxy-url"
	}
	return "have the proxy's owner exempt the API server from interception, or " + bypass + " if it can be reached directly"
}

// fromNetworkError splits an error into what happened and what to do.
func fromNetworkError(name string, err error) diagnosis.Result {
	r := failed(name, verify.Unreachable, "", err.Error(), "check that the API server is up, and that this is its address")
	if e := (*transport.Error)(nil); errors.As(err, &e) {
		r.Code, r.Summary, r.Fix = string(e.Stage), fmt.Sprintf("%s: %v", e.Stage, e.Err), cmp.Or(e.Hint, r.Fix)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		r.Cause = verify.Untrusted
	}
	return r
}

func formatTime(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
