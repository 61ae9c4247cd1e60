package kube

import (
	"crypto/tls"
	"strings"
	"sync/atomic"

	"github.com/wayout/wayout/internal/fault"
)

// A lastError holds the latest result of something that is tried again and again.
type lastError struct{ atomic.Pointer[error] }

// replace stores err, and reports whether it is another fault than the last.
func (l *lastError) replace(err error) bool {
	previous := l.Swap(&err)
	return previous == nil || !fault.Same(*previous, err)
}

// loadCertificate returns the client certificate, which client-go reads again at
// most once a second. A failure is reported once, however many clients meet it.
//
// Each client has a cache of its own, and may succeed for a second after another
// has failed. So only a client that has seen the failure can declare it over.
func (c *clientTransport) loadCertificate() (*tls.Certificate, error) {
	cert, err := c.tlsConfig.GetClientCertificate(new(tls.CertificateRequestInfo))
	if err == nil {
		if c.ownCertErr.Load() != nil && c.ownCertErr.Swap(nil) != nil {
			c.sharedCertErr.Store(nil)
		}
		return cert, nil
	}
	err = fault.Errorf("loading the client certificate%s: %w", strings.TrimRight(" "+c.certFile, " "), err)
	if c.ownCertErr.replace(err) && c.sharedCertErr.replace(err) {
		c.report(err)
	}
	return nil, err
}
