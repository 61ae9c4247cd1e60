package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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

// These are the types of rest.Config's Proxy and Dial.
type (
	proxyFunc = func(*http.Request) (*url.URL, error)
	dialFunc  = func(ctx context.Context, network, addr string) (net.Conn, error)
)

// A clientTransport takes the place of one of client-go's transports.
//
// With Proxy set, client-go makes a transport for every clientset. To share
// connections all the same, a clientTransport works out its [transportKey] for
// each request, and uses the one Transport for that key. A rotated certificate
// or cluster CA gives a new key, so it applies from the next request.
type clientTransport struct {
	*transportFactory
	base      *http.Transport // the transport that client-go made
	tlsConfig *tls.Config     // that of base, and never nil

	// original is base as client-go handed it over. It is kept because client-go
	// stops rotating certificates once it is collected. A stream has none.
	original http.RoundTripper

	baseKey     transportKey // the key before any rotation
	reloadsCA   bool
	reloadsCert bool
	ownCertErr  lastError // set while this client cannot load its certificate

	last atomic.Pointer[keyedTransport] // what the latest request used
}

// A keyedTransport is a Transport with the key that it was made for.
type keyedTransport struct {
	key transportKey
	*transport.Transport
}

// newClientTransport returns the replacement for base.
func (f *transportFactory) newClientTransport(base *http.Transport, original http.RoundTripper) *clientTransport {
	tlsConfig := cmp.Or(base.TLSClientConfig, new(tls.Config))
	c := &clientTransport{transportFactory: f, base: base, tlsConfig: tlsConfig, original: original}
	c.baseKey = transportKey{roots: tlsConfig.RootCAs, transportSettings: transportSettings{
		serverName: tlsConfig.ServerName, nextProtos: strings.Join(tlsConfig.NextProtos, ","),
		insecure: tlsConfig.InsecureSkipVerify, compression: !base.DisableCompression, stream: original == nil,
	}}
	// A transport that client-go made from this config has no settings but those
	// in the key. Any other may have hooks, which cannot be compared.
	knownDialer := sameCode(base.DialContext, f.dial) || sameCode(base.DialContext, new(net.Dialer).DialContext) ||
		sameCode(base.DialContext, new(connrotation.Dialer).DialContext)
	customTLS := len(tlsConfig.Certificates) > 0 || tlsConfig.VerifyConnection != nil || tlsConfig.VerifyPeerCertificate != nil
	if knownDialer && !customTLS && sameCode(base.Proxy, f.proxy) {
		c.reloadsCert = tlsConfig.GetClientCertificate != nil
	} else {
		c.baseKey.custom = base
	}
	c.reloadsCA = f.caFile != nil && tlsConfig.RootCAs.Equal(*f.caFile.Fresh())
	return c
}

// reuse returns the clientTransport before c if the two are alike, so that each
// clientset does not keep a transport and a pool of roots that it never uses. One
// with a client certificate stays, since only its own callback knows the next certificate.
func (f *transportFactory) reuse(c *clientTransport) *clientTransport {
	if c.reloadsCert || c.baseKey.custom != nil {
		return c
	}
	if latest := f.latest.Load(); latest != nil && latest.reloadsCA == c.reloadsCA && latest.baseKey.equal(c.baseKey) {
		return latest
	}
	f.latest.Store(c)
	return c
}

func (c *clientTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return c.WrappedRoundTripper().RoundTrip(withoutSecretCompression(req))
}

// WrappedRoundTripper returns the Transport for the next request. client-go
// calls it to find the TLS settings and the dialer.
func (c *clientTransport) WrappedRoundTripper() http.RoundTripper {
	t, err := c.currentTransport()
	if err == nil {
		return t
	}
	// The last one outlives a failure, such as a key and certificate that were
	// read between their two writes.
	if last := c.last.Load(); last != nil {
		return last.Transport
	}
	return errorTransport{err}
}

// currentTransport returns the Transport for the present certificate and CA. If
// those have changed, it closes the idle connections of the one before.
func (c *clientTransport) currentTransport() (*transport.Transport, error) {
	last := c.last.Load()
	key := c.baseKey
	if c.reloadsCA {
		key.roots = *c.caFile.Recent()
	}
	if c.reloadsCert {
		cert, err := c.loadCertificate()
		if err != nil {
			return nil, err
		}
		key.cert = cert
	}
	if last != nil && last.key.equal(key) {
		return last.Transport, nil
	}
	t, err := c.cache.get(key, c.newTransport)
	if err != nil {
		return nil, err
	}
	c.last.Store(&keyedTransport{key, t})
	if last != nil {
		last.CloseIdleConnections()
	}
	return t, nil
}

// newTransport makes a Transport that keeps to the key's certificate and CA.
func (c *clientTransport) newTransport(key transportKey) (*transport.Transport, error) {
	base := c.base
	if c.reloadsCA || c.reloadsCert {
		base = base.Clone() // for its settings alone: Wrap sets HTTP/2 up afresh
		base.TLSClientConfig.RootCAs = key.roots
	}
	if c.reloadsCert {
		base.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cmp.Or(key.cert, new(tls.Certificate)), nil
		}
	}
	return c.route(base)
}

func (c *clientTransport) CloseIdleConnections() {
	if last := c.last.Load(); last != nil {
		last.CloseIdleConnections()
	}
}

// A transportKey is all that must be equal for two clients to share a connection.
type transportKey struct {
	transportSettings
	roots *x509.CertPool
	cert  *tls.Certificate
}

// transportSettings are the parts of a [transportKey] that == can compare.
type transportSettings struct {
	custom                        *http.Transport // set for a transport that shares with no other
	member                        int             // which member of a pooledTransport
	serverName, nextProtos        string
	insecure, compression, stream bool
}

func (a transportKey) equal(b transportKey) bool {
	sameRoots := a.roots == b.roots || a.roots.Equal(b.roots)
	sameCert := a.cert == b.cert || a.cert != nil && b.cert != nil && slices.EqualFunc(a.cert.Certificate, b.cert.Certificate, bytes.Equal)
	return a.transportSettings == b.transportSettings && sameRoots && sameCert
}

// A transportCache holds a Transport for each key that is in use, by a client
// or by an open connection. Its pointers are weak, so the others are collected.
type transportCache struct {
	mu      sync.Mutex
	entries []cacheEntry
}

// A cacheEntry is one Transport in a [transportCache].
type cacheEntry struct {
	key       transportKey
	transport weak.Pointer[transport.Transport]
}

// get returns the Transport for key, and calls build if there is none.
func (c *transportCache) get(key transportKey, build func(transportKey) (*transport.Transport, error)) (*transport.Transport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = slices.DeleteFunc(c.entries, func(e cacheEntry) bool { return e.transport.Value() == nil })
	for _, e := range c.entries {
		if t := e.transport.Value(); t != nil && e.key.equal(key) {
			return t, nil
		}
	}
	t, err := build(key)
	if err != nil {
		return nil, err
	}
	c.entries = append(c.entries, cacheEntry{key, weak.Make(t)})
	return t, nil
}
