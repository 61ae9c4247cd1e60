package trust

import "crypto/x509"

// A Cache holds certificates by their DER, for a caller that reads many files with
// much the same roots. A nil one keeps nothing.
type Cache map[string]*x509.Certificate

// ParseCertificate is [ParseCertificate], once for each certificate.
func (c Cache) ParseCertificate(der []byte) (*x509.Certificate, bool) {
	if cert, ok := c[string(der)]; ok {
		return cert, true
	}
	cert, ok := ParseCertificate(der)
	if ok && c != nil {
		c[string(der)] = cert
	}
	return cert, ok
}

// Decode is [Decode] with the cache's help.
func (c Cache) Decode(data []byte) (Bundle, error) {
	if certs, ok := c.decodeTidy(data); ok {
		return Bundle{Certs: certs}, nil
	}
	return decodeAny(data)
}
