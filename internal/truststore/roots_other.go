//go:build !windows

package truststore

import "crypto/x509"

func windowsRoots() []*x509.Certificate { return nil }
