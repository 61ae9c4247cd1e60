package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/noproxy"
)

// HTTPTransport returns a new [*http.Transport], for a library that takes no
// other type. It hands each request to t, so it follows the rules and CAs as
// they change.
//
// A library may clone it, or set its own roots, client certificate or Proxy on
// it. That is honoured, and net/http then makes the requests: on HTTP/1.1, with
// the CAs as they are now, over connections from [Transport.DialContext].
func (t *Transport) HTTPTransport() *http.Transport {
	view := t.view()
	view.DialContext = t.dialUnlessProxy
	// With HTTP/2, net/http would register its own round tripper for https.
	view.Protocols = new(http.Protocols)
	view.Protocols.SetHTTP1(true)
	view.TLSClientConfig.NextProtos = nil
	handOver := &handOver{to: t, view: view, given: view.TLSClientConfig.Clone()}
	view.RegisterProtocol("http", handOver)
	view.RegisterProtocol("https", handOver)
	return view
}

// dialUnlessProxy is DialContext, except that it reaches the rules' own proxies
// directly. A library that sets Proxy from the environment asks for those.
func (t *Transport) dialUnlessProxy(ctx context.Context, network, addr string) (net.Conn, error) {
	for _, scheme := range []string{"https", "http"} {
		via := t.router.Load().Route(&url.URL{Scheme: scheme, Host: addr}).ProxyURL()
		if via != nil && noproxy.Address(via) == addr {
			return t.base.DialContext(ctx, network, addr)
		}
	}
	return t.DialContext(ctx, network, addr)
}

// A handOver takes the requests of the result of HTTPTransport, unless someone
// has since given that a setting which the Transport would ignore.
type handOver struct {
	to    *Transport
	view  *http.Transport
	given *tls.Config // the view's TLS settings, as they were handed out
}

func (h *handOver) RoundTrip(req *http.Request) (*http.Response, error) {
	if h.view.Proxy != nil || req.URL.Scheme == "https" && !sameTrust(h.view.TLSClientConfig, h.given) {
		return nil, http.ErrSkipAltProtocol
	}
	return h.to.RoundTrip(req)
}

// sameTrust reports whether a asks the same of a server as b, and shows it the same.
func sameTrust(a, b *tls.Config) bool {
	return a != nil && a.RootCAs.Equal(b.RootCAs) && a.ServerName == b.ServerName &&
		a.InsecureSkipVerify == b.InsecureSkipVerify && a.MinVersion == b.MinVersion &&
		len(a.Certificates) == len(b.Certificates) && len(a.CipherSuites) == len(b.CipherSuites) &&
		(a.GetClientCertificate == nil) == (b.GetClientCertificate == nil) &&
		(a.VerifyPeerCertificate == nil) == (b.VerifyPeerCertificate == nil) &&
		(a.VerifyConnection == nil) == (b.VerifyConnection == nil)
}

// TLSConfig returns new TLS settings for a server's name or address, which check
// its certificate against the CAs as they are at each handshake. It is for a
// library, such as a database driver, that does its own TLS over connections from
// [Transport.DialContext].
//
// crypto/tls has no hook for roots that change, so the result has
// InsecureSkipVerify set, and VerifyConnection makes the usual check in its
// place. Never replace that function. Roots set on the result are not used.
func (t *Transport) TLSConfig(serverName string) *tls.Config {
	base := cmp.Or(t.base.TLSClientConfig, new(tls.Config))
	config := base.Clone()
	config.ServerName = cmp.Or(serverName, base.ServerName)
	config.NextProtos = nil
	if base.InsecureSkipVerify {
		return config
	}
	given := config.ServerName
	config.InsecureSkipVerify = true // VerifyConnection does it.
	config.RootCAs, config.VerifyPeerCertificate = nil, nil
	config.VerifyConnection = func(state tls.ConnectionState) error {
		// The state has the name that was sent, and an address is never sent.
		return t.verify(state, cmp.Or(state.ServerName, given), base)
	}
	return config
}

// verify checks a server's certificates as crypto/tls does, with the current
// roots, and then runs the base's own checks.
func (t *Transport) verify(state tls.ConnectionState, name string, base *tls.Config) (err error) {
	if name == "" {
		return fault.Errorf("TLSConfig was given no server name to check the certificate against")
	}
	now := time.Now
	if base.Time != nil {
		now = base.Time
	}
	for _, file := range t.caFiles {
		file.Fresh()
	}
	options := x509.VerifyOptions{
		DNSName: name, CurrentTime: now(), Roots: t.currentGeneration().tls.target.RootCAs, Intermediates: x509.NewCertPool(),
	}
	var raw [][]byte
	for _, cert := range state.PeerCertificates { // crypto/tls refuses a server that shows none
		options.Intermediates.AddCert(cert)
		raw = append(raw, cert.Raw)
	}
	state.VerifiedChains, err = state.PeerCertificates[0].Verify(options)
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	if base.VerifyPeerCertificate != nil {
		if err := base.VerifyPeerCertificate(raw, state.VerifiedChains); err != nil {
			return err
		}
	}
	if base.VerifyConnection != nil {
		return base.VerifyConnection(state)
	}
	return nil
}
