package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"github.com/wayout/wayout/internal/hostport"
)

// HTTPTransport returns a new [*http.Transport], for a library that takes no
// other type. It hands each request to t, so it follows the rules and CAs as
// they change.
//
// A library may clone it, or set its own roots, client certificate or Proxy on
// it. That is honoured, and net/http then makes the requests: on HTTP/1.1, with
// the CAs as they are now, over connections from [Transport.DialContext], so
// plain http takes a tunnel by the https route. A WebSocket over TLS always goes
// that way. A dialer or a limit set on the result applies only to such requests.
func (t *Transport) HTTPTransport() *http.Transport {
	view := t.view()
	view.DialContext = t.dialUnlessProxy
	// With HTTP/2, net/http would register its own round tripper for https.
	view.Protocols = new(http.Protocols)
	view.Protocols.SetHTTP1(true)
	view.TLSClientConfig.NextProtos = nil
	handOver := &handOver{to: t, view: view, given: copyTLS(view.TLSClientConfig)}
	view.RegisterProtocol("http", handOver)
	view.RegisterProtocol("https", handOver)
	return view
}

// dialUnlessProxy is DialContext, except that it reaches the rules' own proxies
// directly. A library that sets Proxy from the environment asks for those.
func (t *Transport) dialUnlessProxy(ctx context.Context, network, addr string) (net.Conn, error) {
	for _, scheme := range []string{"https", "http"} {
		u := &url.URL{Scheme: scheme, Host: addr}
		via := t.rulesFor(u).Route(u).ProxyURL()
		if via != nil && hostport.FromURL(via) == addr {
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
	sameChain := func(x, y tls.Certificate) bool { return slices.EqualFunc(x.Certificate, y.Certificate, bytes.Equal) }
	return a != nil && a.RootCAs.Equal(b.RootCAs) && a.ServerName == b.ServerName &&
		a.InsecureSkipVerify == b.InsecureSkipVerify && a.MinVersion == b.MinVersion && a.MaxVersion == b.MaxVersion &&
		slices.Equal(a.CipherSuites, b.CipherSuites) && slices.Equal(a.CurvePreferences, b.CurvePreferences) &&
		slices.EqualFunc(a.Certificates, b.Certificates, sameChain) &&
		sameCode(a.GetClientCertificate, b.GetClientCertificate) &&
		sameCode(a.VerifyPeerCertificate, b.VerifyPeerCertificate) && sameCode(a.VerifyConnection, b.VerifyConnection)
}

// sameCode reports whether two functions have the same body, or are both nil.
func sameCode[F any](a, b F) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

// copyTLS returns settings for someone else to edit. Those of [tls.Config.Clone]
// share their roots and lists, so a CA added to them would reach every client.
func copyTLS(config *tls.Config) *tls.Config {
	c := config.Clone()
	if c.RootCAs != nil {
		c.RootCAs = c.RootCAs.Clone()
	}
	c.Certificates = slices.Clone(c.Certificates)
	c.CipherSuites = slices.Clone(c.CipherSuites)
	c.CurvePreferences = slices.Clone(c.CurvePreferences)
	return c
}

// TLSConfig returns new TLS settings for a server's name or address, with the
// CAs as they are now. It is for a library, such as a database driver, that does
// its own TLS over connections from [Transport.DialContext].
//
// crypto/tls makes the usual check, so a library may clone the result, edit it or
// copy its fields. Its VerifyConnection also refuses a CA that has been removed
// since. One that is added needs a new call, so make one for each connection.
func (t *Transport) TLSConfig(serverName string) *tls.Config {
	first := t.freshTLS()
	config := copyTLS(first)
	config.ServerName = cmp.Or(serverName, first.ServerName)
	config.NextProtos = nil
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := checkStillTrusted(state, first, t.freshTLS()); err != nil || first.VerifyConnection == nil {
			return err
		}
		return first.VerifyConnection(state)
	}
	return config
}

// freshTLS returns the settings for targets, with the CA files as they are at this moment.
func (t *Transport) freshTLS() *tls.Config {
	for _, file := range t.caFiles {
		file.Fresh()
	}
	return t.withResource(t.currentGeneration().tls.target, StageTargetTLS)
}

// checkStillTrusted refuses a verified handshake whose every root was among those
// of first, and is not among those of now. Any other root is the library's own.
func checkStillTrusted(state tls.ConnectionState, first, now *tls.Config) (err error) {
	if first == now {
		return nil
	}
	for _, chain := range state.VerifiedChains {
		root := chain[len(chain)-1]
		check := func(config *tls.Config) error {
			anyUse := []x509.ExtKeyUsage{x509.ExtKeyUsageAny}
			_, err := root.Verify(x509.VerifyOptions{Roots: config.RootCAs, CurrentTime: root.NotBefore, KeyUsages: anyUse})
			return err
		}
		if err = check(now); err == nil || check(first) != nil {
			return nil
		}
		err = &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return err
}
