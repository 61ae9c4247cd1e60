package truststore

import (
	"crypto/x509"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/wayout/wayout/internal/trust"
)

// windowsRoots returns the roots that Windows trusts for TLS servers. The user's
// store includes the machine's and those of group policy.
func windowsRoots() []*x509.Certificate {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return nil
	}
	defer windows.CertCloseStore(store, 0) //nolint:errcheck // It was only read.
	var certs []*x509.Certificate
	var entry *windows.CertContext
	for {
		if entry, err = windows.CertEnumCertificatesInStore(store, entry); err != nil {
			return certs
		}
		cert, ok := trust.ParseCertificate(unsafe.Slice(entry.EncodedCert, entry.Length))
		if !ok {
			continue
		}
		// With no roots given, Windows judges, and minds the uses that a root is limited to.
		if _, err := cert.Verify(x509.VerifyOptions{}); err == nil {
			certs = append(certs, cert)
		}
	}
}
