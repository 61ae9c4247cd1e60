package truststore

import (
	"bytes"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/wayout/wayout/internal/trust"
)

// keychainRoots returns the roots that an administrator or the user has told macOS to
// trust for TLS. security is the path of its command. A keychain holds certificates
// that nobody trusts too, so macOS is asked about each.
func keychainRoots(security string) []*x509.Certificate {
	listed, _ := exec.Command(security, "find-certificate", "-a", "-p").Output() // With no keychain there are none.
	bundle, _ := trust.Decode(listed)
	dir, err := os.MkdirTemp("", "wayout-keychain-")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "certificate")
	return slices.DeleteFunc(bundle.Certs, func(cert *x509.Certificate) bool {
		if !cert.IsCA && !bytes.Equal(cert.RawSubject, cert.RawIssuer) || os.WriteFile(file, cert.Raw, 0o600) != nil {
			return true
		}
		// -l lets a CA be the leaf, and -L keeps off the network.
		return exec.Command(security, "verify-cert", "-l", "-L", "-p", "ssl", "-c", file).Run() != nil
	})
}
