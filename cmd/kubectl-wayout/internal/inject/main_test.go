package inject

import (
	"crypto/x509"
	"testing"

	engine "github.com/wayout/wayout/internal/inject"
)

// One public root stands for all, which make each Secret slow to parse. The plugin's scripts have the real ones.
func TestMain(m *testing.M) {
	one := engine.PublicRoots()[:1]
	engine.PublicRoots = func() []*x509.Certificate { return one }
	m.Run()
}
