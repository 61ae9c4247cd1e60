package trust

import (
	"crypto/x509"
	"fmt"
	"regexp"

	"github.com/wayout/wayout/internal/files"
)

// maxFileSize is the limit on a file of certificates. All public roots take 0.2 MiB.
const maxFileSize = 16 << 20

var privateKeyMarker = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----`)

// ReadBundle returns the certificates in a PEM file, as [Parse] does.
func ReadBundle(path string) ([]*x509.Certificate, error) {
	data, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	certs, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return certs, nil
}

// ReadCAs returns the certificates in a file that a user has asked to trust. It
// may be PEM, or DER as Windows exports it. A file with a private key is
// refused, since it is not the one that the CA's owner meant to hand out.
func ReadCAs(path string) ([]*x509.Certificate, error) {
	data, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	if certs, err := x509.ParseCertificates(data); err == nil && len(certs) > 0 {
		return certs, nil
	}
	if holdsPrivateKey(data) {
		return nil, fmt.Errorf("%s holds a private key; give a file with only the CA's certificate", path)
	}
	certs, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give X.509 certificates in PEM or DER, and convert a .p7b or .pfx file first", path, err)
	}
	return certs, nil
}

// holdsPrivateKey reports whether data is a key in DER, or has one in PEM.
func holdsPrivateKey(data []byte) bool {
	text, _ := files.Decode(data) // Parse reports damaged text.
	_, pkcs8 := x509.ParsePKCS8PrivateKey(data)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(data)
	_, ec := x509.ParseECPrivateKey(data)
	return privateKeyMarker.Match(text) || pkcs8 == nil || pkcs1 == nil || ec == nil
}
