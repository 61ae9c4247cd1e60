package truststore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

// maxStoreSize is the limit on a Java trust store. A JDK's own takes 0.2 MiB.
const maxStoreSize = 16 << 20

// jksHeader starts a store in Java's older format: a magic number, and version 2.
var jksHeader = []byte{0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2}

// ReadJavaStore returns the certificates that a JKS or PKCS #12 trust store
// makes Java trust. Only PKCS #12 needs the password, and may have none. known may be nil.
func ReadJavaStore(path, password string, known trust.Cache) ([]*x509.Certificate, error) {
	data, err := files.Read(path, maxStoreSize)
	if err != nil {
		return nil, err
	}
	if entries, ok := bytes.CutPrefix(data, jksHeader); ok {
		certs, ok := parseJKS(entries, known)
		if !ok {
			return nil, fmt.Errorf("%s is a JKS store that is cut short or damaged", path)
		}
		return certs, nil
	}
	certs, err := pkcs12.DecodeTrustStore(data, "")
	if err != nil && password != "" {
		certs, err = pkcs12.DecodeTrustStore(data, password)
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, fmt.Errorf("%s needs its password in javax.net.ssl.trustStorePassword", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is neither a JKS store nor a PKCS #12 store of only trusted certificates: %w", path, err)
	}
	return certs, nil
}

// parseJKS reads what follows jksHeader. As Java does when it has no password,
// it leaves the final checksum unchecked, which JKS libraries refuse to do.
func parseJKS(in cryptobyte.String, known trust.Cache) (certs []*x509.Certificate, ok bool) {
	const privateKeyEntry, timestampSize = 1, 8
	var entries uint32
	if !in.ReadUint32(&entries) {
		return nil, false
	}
	for range entries {
		var tag, size uint32
		var text cryptobyte.String // an alias or a certificate's type
		if !in.ReadUint32(&tag) || !in.ReadUint16LengthPrefixed(&text) || !in.Skip(timestampSize) {
			return nil, false
		}
		chain := uint32(1)
		if tag == privateKeyEntry && (!in.ReadUint32(&size) || !in.Skip(int(size)) || !in.ReadUint32(&chain)) {
			return nil, false
		}
		for i := range chain {
			var der []byte
			if !in.ReadUint16LengthPrefixed(&text) || !in.ReadUint32(&size) || !in.ReadBytes(&der, int(size)) {
				return nil, false
			}
			// Of a key's chain, Java trusts the first certificate alone.
			if cert, ok := known.ParseCertificate(der); ok && i == 0 {
				certs = append(certs, cert)
			}
		}
	}
	return certs, true
}
