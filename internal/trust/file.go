package trust

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
)

// MaxFileSize is the limit on a file of certificates. All public roots take 0.2 MiB.
const MaxFileSize = 16 << 20

var privateKeyMarker = lazyregexp.New(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----`)

// Open returns the content of a file, as [Decode] does.
func Open(path string) (Bundle, error) {
	data, err := files.Read(path, MaxFileSize)
	if err != nil {
		return Bundle{}, err
	}
	return Decode(data)
}

// ReadBundle returns the certificates in a file, as [Parse] does.
func ReadBundle(path string) ([]*x509.Certificate, error) {
	data, err := files.Read(path, MaxFileSize)
	if err != nil {
		return nil, err
	}
	certs, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return certs, nil
}

// OpenCAs returns the content of a file that a user has asked to trust. One with a
// private key is refused, since it is not the one that the CA's owner meant to hand out.
func OpenCAs(path string) (Bundle, error) {
	data, err := files.Read(path, MaxFileSize)
	if err != nil {
		return Bundle{}, err
	}
	if holdsPrivateKey(data) {
		return Bundle{}, fmt.Errorf("%s holds a private key; give a file with only the CA's certificate", path)
	}
	bundle, err := Decode(data)
	if errors.Is(err, errBinary) {
		err = fmt.Errorf("%w; from a .pfx file or a Java store, export the certificates first", err)
	}
	if err = cmp.Or(err, bundle.checkTrustsAny()); err != nil {
		return Bundle{}, fmt.Errorf("%s: %w", path, err)
	}
	return bundle, nil
}

// Notes returns a sentence for each way in which a user gets less than the file holds.
func (b Bundle) Notes() (notes []string) {
	if n := len(b.Distrusted); n > 0 {
		notes = append(notes,
			fmt.Sprintf("left out %d that its trust settings do not allow for TLS servers, such as %q", n, b.Distrusted[0].Subject))
	}
	for _, cert := range b.Certs {
		if err := Unreadable(cert); err != nil {
			notes = append(notes, fmt.Sprintf("Go and Java will not trust %q: %v", cert.Subject, err))
		}
	}
	return notes
}

// holdsPrivateKey reports whether data is a key in DER, or has one in PEM.
func holdsPrivateKey(data []byte) bool {
	_, pkcs8 := x509.ParsePKCS8PrivateKey(data)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(data)
	_, ec := x509.ParseECPrivateKey(data)
	text, _ := files.Decode(data) // The bundle is refused for that too.
	return privateKeyMarker.Match(text) || pkcs8 == nil || pkcs1 == nil || ec == nil
}
