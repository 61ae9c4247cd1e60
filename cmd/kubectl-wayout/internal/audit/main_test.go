package audit

import (
	"crypto/x509"
	"testing"

	"github.com/wayout/wayout/internal/inject"
)

// One public root stands for all, which make each Secret slow to parse. The plugin's scripts have the real ones.
func TestMain(m *testing.M) {
	one := inject.PublicRoots()[:1]
	inject.PublicRoots = func() []*x509.Certificate { return one }
	m.Run()
}
