// Package truststore makes the files and variables with which other programs
// trust extra CAs beside the public ones. Most runtimes can only be told to
// replace their roots, so each file holds both.
package truststore

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/wayout/wayout/internal/trust"
)

// These are the names of the files. They are stored in Secrets and in users'
// directories, so they stay.
const (
	PEMFile  = "roots.pem"
	JavaFile = "roots.p12"
)

// Files returns the certificates as a PEM bundle and as a Java trust store, by
// file name. The same certificates, in any order and with any repeats, give the
// same bytes.
func Files(certs []*x509.Certificate) (map[string][]byte, error) {
	store, err := JavaStore(trust.Readable(certs)) // Java may refuse what Go does, and then the whole store.
	if err != nil {
		return nil, err
	}
	return map[string][]byte{PEMFile: PEM(certs), JavaFile: store}, nil
}

// PEM returns the [PEMFile] of [Files].
func PEM(certs []*x509.Certificate) []byte {
	const begin, end, lineBytes = "-----BEGIN CERTIFICATE-----\n", "-----END CERTIFICATE-----\n", 48
	certs = Sorted(certs)
	size := 0
	for _, cert := range certs {
		size += len(begin) + base64.StdEncoding.EncodedLen(len(cert.Raw)) + len(cert.Raw)/lineBytes + 1 + len(end)
	}
	bundle := slices.Grow([]byte(nil), size)
	for _, cert := range certs { // encoding/pem allocates several times what it writes.
		bundle = append(bundle, begin...)
		for line := range slices.Chunk(cert.Raw, lineBytes) {
			bundle = append(base64.StdEncoding.AppendEncode(bundle, line), '\n')
		}
		bundle = append(bundle, end...)
	}
	return bundle
}

// JavaStore returns the [JavaFile] of [Files].
func JavaStore(certs []*x509.Certificate) ([]byte, error) {
	var entries []pkcs12.TrustStoreEntry
	for _, cert := range Sorted(certs) {
		// Java keeps one entry for each name, and a renewed CA has the old one's subject.
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: fmt.Sprintf("%x", sha256.Sum256(cert.Raw))})
	}
	// With no password there is no salt, and nothing for a program to be told.
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return nil, fmt.Errorf("making Java's trust store: %w", err)
	}
	return store, nil
}

// Sorted returns the certificates in a fixed order, each once.
func Sorted(certs []*x509.Certificate) []*x509.Certificate {
	certs = slices.Clone(certs)
	slices.SortFunc(certs, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	return slices.CompactFunc(certs, (*x509.Certificate).Equal)
}
