package wayouttest

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/wayout/wayout/internal/simnet"
)

// A CA is a certificate authority that lasts a day. Its key stays in memory.
type CA struct {
	PEM  []byte         // the root, for a bundle, a Config's TrustedCA or a rest.Config's CAData
	Pool *x509.CertPool // the same root, for a tls.Config's RootCAs

	issuer *simnet.CA
}

// NewCA returns a new CA with this common name.
func NewCA(name string) *CA {
	issuer := simnet.NewCA(name)
	return &CA{PEM: issuer.PEM, Pool: issuer.Pool.Clone(), issuer: issuer}
}

// clone returns a CA with the same key, whose fields a test may change.
func (ca *CA) clone() *CA {
	return &CA{PEM: slices.Clone(ca.PEM), Pool: ca.Pool.Clone(), issuer: ca.issuer}
}

// Issue returns a certificate for one or more names or IP addresses, which suits
// both a server and a client. The first is also its common name.
func (ca *CA) Issue(hosts ...string) tls.Certificate {
	if len(hosts) == 0 {
		panic("wayouttest: a certificate needs at least one host")
	}
	return ca.issuer.Issue(hosts...)
}
