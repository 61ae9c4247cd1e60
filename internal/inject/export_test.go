package inject

import (
	"crypto/x509"
	"testing"
)

// SetPublicRoots stands in for a release with other roots, until the test ends.
func SetPublicRoots(t *testing.T, roots []*x509.Certificate) {
	old := PublicRoots
	PublicRoots = func() []*x509.Certificate { return roots }
	t.Cleanup(func() { PublicRoots = old })
}
