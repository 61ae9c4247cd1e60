package truststore

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // It names files, as OpenSSL does.
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Directory returns the files of a directory of CAs, by the names under which
// OpenSSL looks for them, such as 9d66eef0.0.
func Directory(certs []*x509.Certificate) map[string][]byte {
	files, count := map[string][]byte{}, map[uint32]int{}
	for _, cert := range Sorted(certs) {
		hash := subjectHash(cert)
		files[fmt.Sprintf("%08x.%d", hash, count[hash])] = PEM([]*x509.Certificate{cert})
		count[hash]++
	}
	return files
}

// A nameSET is one part of a name. Its suffix tells encoding/asn1 that it is a set.
type nameSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// subjectHash is what "openssl x509 -hash" prints: a hash of the subject's parts,
// with their text in a canonical form.
func subjectHash(cert *x509.Certificate) uint32 {
	var parts []nameSET
	_, _ = asn1.Unmarshal(cert.RawSubject, &parts) // OpenSSL has no use for a certificate that fails here.
	sum := sha1.New()                              //nolint:gosec // See the import.
	for _, part := range parts {
		for i := range part {
			part[i].Value = canonical(part[i].Value)
		}
		encoded, _ := asn1.Marshal(part) // It was just read.
		sum.Write(encoded)
	}
	return binary.LittleEndian.Uint32(sum.Sum(nil))
}

func canonical(value asn1.RawValue) asn1.RawValue {
	text := value.Bytes
	switch value.Tag {
	case asn1.TagUTF8String, asn1.TagPrintableString, asn1.TagIA5String:
	case asn1.TagT61String:
		text, _ = charmap.ISO8859_1.NewDecoder().Bytes(text) // Neither decoder fails.
	case asn1.TagBMPString:
		text, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(text)
	default:
		return value
	}
	text = bytes.Join(bytes.FieldsFunc(text, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }), []byte(" "))
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] += 'a' - 'A'
		}
	}
	return asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: text}
}
