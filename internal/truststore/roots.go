package truststore

import (
	"crypto/x509"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/wayout/wayout/internal/trust"
)

// SystemFiles are where systems keep their roots as one PEM bundle. crypto/x509
// reads such a file too, but does not give out its certificates.
var SystemFiles = []string{
	"/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu, Alpine
	"/etc/pki/tls/certs/ca-bundle.crt",                  // Red Hat
	"/etc/ssl/ca-bundle.pem",                            // SUSE
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
	"/etc/ssl/cert.pem",                                 // macOS, BSD
}

// PublicRoots returns this system's roots or, if it has no bundle,
// [BuiltInRoots]. It reads no variable.
func PublicRoots() []*x509.Certificate {
	for _, path := range SystemFiles {
		if certs, err := trust.ReadBundle(path); err == nil {
			return certs
		}
	}
	return BuiltInRoots()
}

// BuiltInRoots returns Mozilla's roots as of this build. Those that Mozilla
// trusts only up to a date are left out, since no bundle can say that.
func BuiltInRoots() []*x509.Certificate {
	var certs []*x509.Certificate
	for root := range bundle.Roots() {
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil && root.Constraint == nil {
			certs = append(certs, cert)
		}
	}
	return certs
}
