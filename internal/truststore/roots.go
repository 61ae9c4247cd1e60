package truststore

import (
	"crypto/x509"
	"runtime"
	"slices"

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

// PublicRoots returns this system's bundle or, if it has none, [BuiltInRoots]. On
// macOS and Windows it adds the CAs of the system's own store, which a program
// stops asking once it is given a file.
func PublicRoots() []*x509.Certificate {
	own := windowsRoots()
	if runtime.GOOS == "darwin" {
		own = keychainRoots("/usr/bin/security")
	}
	for _, path := range SystemFiles {
		if file, _ := trust.Open(path); len(file.Certs) > 0 { // One damaged block does not lose the others.
			return slices.Concat(file.Certs, own)
		}
	}
	return slices.Concat(BuiltInRoots(), own)
}

// BuiltInRoots returns Mozilla's roots as of this build. They include those that
// Mozilla trusts only for certificates issued up to a date, as the bundles of systems
// do: no bundle can say that, and such a root is listed while it still has servers.
func BuiltInRoots() []*x509.Certificate {
	var certs []*x509.Certificate
	for root := range bundle.Roots() {
		if cert, ok := trust.ParseCertificate(root.Certificate); ok {
			certs = append(certs, cert)
		}
	}
	return certs
}
