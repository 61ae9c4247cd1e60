package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"weak"

	"k8s.io/client-go/util/connrotation"

	"github.com/wayout/wayout/transport"
)

type (
	proxyFunc = func(*http.Request) (*url.URL, error)
	dialFunc  = func(ctx context.Context, network, addr string) (net.Conn, error)
)

// A client stands in for one transport of client-go's.
//
// With Proxy set, client-go makes a transport for every clientset. To share
// connections all the same, a client works out its TLS identity for each
// request, and uses the one Transport for that identity. A rotated certificate
// or cluster CA is a new identity, so it applies from the next request.
type client struct {
	*wiring
	base   *http.Transport
	tls    *tls.Config
	holder http.RoundTripper // client-go stops rotating certificates once this is collected

	fixed       identity // less what rotates
	followsCA   bool
	followsCert bool

	last atomic.Pointer[binding]
}

// An identity is all that must be equal for two clients to share a connection.
type identity struct {
	settings
	roots *x509.CertPool
	cert  *tls.Certificate
}

type settings struct {
	owner                         *http.Transport // set for a transport that cannot be compared
	serverName, protocols         string
	insecure, compression, stream bool
}

func (a identity) equal(b identity) bool {
	return a.settings == b.settings && (a.roots == b.roots || a.roots.Equal(b.roots)) &&
		(a.cert == b.cert || a.cert != nil && b.cert != nil && slices.EqualFunc(a.cert.Certificate, b.cert.Certificate, bytes.Equal))
}

type binding struct {
	identity
	*transport.Transport
}

func (w *wiring) newClient(base *http.Transport, holder http.RoundTripper) *client {
	c := &client{wiring: w, base: base, holder: holder, tls: cmp.Or(base.TLSClientConfig, new(tls.Config))}
	c.fixed = identity{roots: c.tls.RootCAs, settings: settings{
		serverName: c.tls.ServerName, protocols: strings.Join(c.tls.NextProtos, ","),
		insecure: c.tls.InsecureSkipVerify, compression: !base.DisableCompression, stream: holder == nil,
	}}
	// client-go's own work, from this config, has no settings but the above.
	stock := sameCode(base.Proxy, w.proxy) && len(c.tls.Certificates) == 0 &&
		c.tls.VerifyConnection == nil && c.tls.VerifyPeerCertificate == nil &&
		(sameCode(base.DialContext, w.dial) || sameCode(base.DialContext, new(net.Dialer).DialContext) ||
			sameCode(base.DialContext, new(connrotation.Dialer).DialContext))
	if !stock {
		c.fixed.owner = base
	}
	c.followsCert = stock && c.tls.GetClientCertificate != nil
	c.followsCA = w.caFile != nil && c.tls.RootCAs.Equal(*w.caFile.Fresh())
	return c
}

func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	t, err := c.transport()
	if err != nil {
		return failing{err}.RoundTrip(req)
	}
	return t.RoundTrip(req)
}

func (c *client) transport() (*transport.Transport, error) {
	id, last := c.fixed, c.last.Load()
	if c.followsCA {
		id.roots = *c.caFile.Recent()
	}
	var err error
	if c.followsCert {
		if id.cert, err = c.tls.GetClientCertificate(new(tls.CertificateRequestInfo)); err != nil {
			err = fmt.Errorf("wayout: loading the client certificate: %w", err)
		}
	}
	if err == nil && last != nil && last.equal(id) {
		return last.Transport, nil
	}
	var t *transport.Transport
	if err == nil {
		t, err = c.shared.get(id, c.build)
	}
	switch {
	case err != nil && last != nil: // such as a key and certificate caught between two writes
		return last.Transport, nil
	case err != nil:
		return nil, err
	}
	c.last.Store(&binding{id, t})
	if last != nil {
		last.CloseIdleConnections()
	}
	return t, nil
}

func (c *client) build(id identity) (*transport.Transport, error) {
	base := c.base
	if c.followsCA || c.followsCert {
		base = base.Clone() // for its settings alone: Wrap sets HTTP/2 up afresh
		base.TLSClientConfig.RootCAs = id.roots
	}
	if c.followsCert {
		base.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cmp.Or(id.cert, new(tls.Certificate)), nil
		}
	}
	return transport.Wrap(base, c.router, c.options)
}

// WrappedRoundTripper lets client-go find the TLS settings and the dialer.
func (c *client) WrappedRoundTripper() http.RoundTripper {
	t, err := c.transport()
	if err != nil {
		return failing{err}
	}
	return t
}

func (c *client) CloseIdleConnections() {
	if last := c.last.Load(); last != nil {
		last.CloseIdleConnections()
	}
}

// sharedTransports holds a Transport for each identity that is in use, by a
// client or by an open connection.
type sharedTransports struct {
	mu  sync.Mutex
	all []sharedTransport
}

type sharedTransport struct {
	identity
	transport weak.Pointer[transport.Transport]
}

func (s *sharedTransports) get(id identity, build func(identity) (*transport.Transport, error)) (*transport.Transport, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(e sharedTransport) bool { return e.transport.Value() == nil })
	for _, e := range s.all {
		if t := e.transport.Value(); t != nil && e.equal(id) {
			return t, nil
		}
	}
	t, err := build(id)
	if err == nil {
		s.all = append(s.all, sharedTransport{id, weak.Make(t)})
	}
	return t, err
}
