package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
)

// HTTPTransport returns a new [*http.Transport], for a library that takes no
// other type. It hands each request to t, so it follows the rules and CAs as
// they change.
//
// A library may clone it, or set its own roots, client certificate or Proxy on
// it. That is honoured, and net/http then makes the requests: on HTTP/1.1, with
// the CAs as they are now, over connections from [Transport.DialContext]. So
// it does for a WebSocket over TLS. A dialer or a limit set on the result applies
// only to such requests.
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

// TLSConfig returns new TLS settings for a server's name or address, which check
// its certificate against the CAs as they are at each handshake. It is for a
// library, such as a database driver, that does its own TLS over connections from
// [Transport.DialContext].
//
// crypto/tls has no hook for roots that change, so the result has
// InsecureSkipVerify set, and VerifyConnection makes the usual check in its
// place. Never replace that function.
//
// A ServerName or RootCAs set on the result is honoured. On a clone of it, only a
// new host name is: the check cannot see a clone's roots, nor an address.
func (t *Transport) TLSConfig(serverName string) *tls.Config {
	base := cmp.Or(t.base.TLSClientConfig, new(tls.Config))
	config := copyTLS(base)
	config.ServerName = cmp.Or(serverName, base.ServerName)
	config.NextProtos = nil
	if base.InsecureSkipVerify {
		return config
	}
	config.InsecureSkipVerify = true // VerifyConnection does it.
	config.RootCAs, config.VerifyPeerCertificate = nil, nil
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return t.verify(state, config, base)
	}
	return config
}

// nameToVerify returns the name that a handshake asked for, or "" if that is
// unknown. An address is never sent, so only config has it. If config has a host
// name and none was sent, the handshake was a clone's, and for some other server.
func nameToVerify(state tls.ConnectionState, config *tls.Config) string {
	if _, err := netip.ParseAddr(strings.Trim(config.ServerName, "[]")); err == nil && state.ServerName == "" {
		return config.ServerName
	}
	return state.ServerName
}

// verify checks a server's certificates as crypto/tls does, with config's roots
// or else the current ones, and then runs the base's own checks.
func (t *Transport) verify(state tls.ConnectionState, config, base *tls.Config) (err error) {
	name := nameToVerify(state, config)
	if name == "" {
		return fault.Errorf("there is no server name to check the certificate against; give TLSConfig this server's name or address")
	}
	now := time.Now
	if base.Time != nil {
		now = base.Time
	}
	for _, file := range t.caFiles {
		file.Fresh()
	}
	roots := cmp.Or(config.RootCAs, t.currentGeneration().tls.target.RootCAs)
	options := x509.VerifyOptions{DNSName: name, CurrentTime: now(), Roots: roots, Intermediates: x509.NewCertPool()}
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
