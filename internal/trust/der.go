package trust

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"
)

var (
	signedData = []byte{6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 7, 2} // the content type of a .p7b file

	serverAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	anyUsage   = asn1.ObjectIdentifier{2, 5, 29, 37, 0}
)

// A certificate is the outline of one, which every library requires.
type certificate struct {
	Signed struct {
		Version   int `asn1:"optional,explicit,default:0,tag:0"`
		Serial    asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
		Issuer    asn1.RawValue
		Validity  struct{ NotBefore, NotAfter asn1.RawValue }
		Subject   asn1.RawValue
		Key       struct {
			Raw       asn1.RawContent
			Algorithm pkix.AlgorithmIdentifier
			Bits      asn1.BitString
		}
		IssuerID   asn1.BitString   `asn1:"optional,tag:1"`
		SubjectID  asn1.BitString   `asn1:"optional,tag:2"`
		Extensions []pkix.Extension `asn1:"optional,explicit,tag:3"`
	}
	Algorithm pkix.AlgorithmIdentifier
	Signature asn1.BitString
}

// trustSettings follow the certificate in OpenSSL's TRUSTED CERTIFICATE.
type trustSettings struct {
	Trust  []asn1.ObjectIdentifier `asn1:"optional"`
	Reject []asn1.ObjectIdentifier `asn1:"optional,tag:0"`
}

// allowServers judges as OpenSSL does: a rejection wins, and a list of uses rules out all others.
func (s trustSettings) allowServers() bool {
	coversServers := func(use asn1.ObjectIdentifier) bool { return use.Equal(serverAuth) || use.Equal(anyUsage) }
	return !slices.ContainsFunc(s.Reject, coversServers) && (s.Trust == nil || slices.ContainsFunc(s.Trust, coversServers))
}

// addDER adds the certificate or the PKCS #7 that starts data, and returns what follows it.
func (b *Bundle) addDER(data []byte) (rest []byte, ok bool) {
	content, rest, ok := cutBER(data, 0)
	if !ok {
		return nil, false
	}
	if content, isPKCS7 := bytes.CutPrefix(content, signedData); isPKCS7 {
		return rest, b.addSignedData(content)
	}
	cert, ok := ParseCertificate(data[:len(data)-len(rest)])
	if !ok {
		return nil, false
	}
	var settings trustSettings
	if next, _, ok := cutBER(rest, 0); ok && rest[0] == 0x30 && !bytes.HasPrefix(next, signedData) && !isCertificate(rest) {
		var err error
		if rest, err = asn1.Unmarshal(rest, &settings); err != nil {
			return nil, false
		}
	}
	if settings.allowServers() {
		b.Certs = append(b.Certs, cert)
	} else {
		b.Distrusted = append(b.Distrusted, cert)
	}
	return rest, true
}

func isCertificate(data []byte) bool {
	_, err := asn1.Unmarshal(data, new(certificate))
	return err == nil
}

// addSignedData adds the certificates of RFC 5652's SignedData, which is given in its explicit tag.
func (b *Bundle) addSignedData(data []byte) bool {
	data, _, _ = cutBER(data, 0)
	data, _, _ = cutBER(data, 0)
	for range 3 { // the version, the digests and the content
		_, data, _ = cutBER(data, 0)
	}
	certs, _, ok := cutBER(data, 0)
	if !ok || data[0] != 0xa0 {
		return false
	}
	for len(certs) > 0 {
		_, rest, _ := cutBER(certs, 0)
		cert, ok := ParseCertificate(certs[:len(certs)-len(rest)])
		if !ok {
			return false
		}
		b.Certs, certs = append(b.Certs, cert), rest
	}
	return true
}

// cutBER returns the content of the first ASN.1 value, and what follows it. Unlike
// encoding/asn1 it takes an indefinite length, with which many tools write PKCS #7.
func cutBER(data []byte, depth int) (content, rest []byte, ok bool) {
	const indefinite, maxDepth = 0x80, 16
	if len(data) < 2 || data[1] != indefinite {
		var value asn1.RawValue
		rest, err := asn1.Unmarshal(data, &value)
		return value.Bytes, rest, err == nil
	}
	for rest, ok = data[2:], depth < maxDepth; ok; _, rest, ok = cutBER(rest, depth+1) {
		if bytes.HasPrefix(rest, []byte{0, 0}) {
			return data[2 : len(data)-len(rest)], rest[2:], true
		}
	}
	return nil, nil, false
}

// ParseCertificate is [x509.ParseCertificate], but also takes what other libraries
// do. A certificate with a negative serial number is read in full, whatever GODEBUG
// says. Any other that Go refuses is [Unreadable].
func ParseCertificate(der []byte) (*x509.Certificate, bool) {
	der = bytes.Clone(der)
	if cert, err := x509.ParseCertificate(der); err == nil {
		return cert, true
	}
	var outline certificate
	if rest, err := asn1.Unmarshal(der, &outline); err != nil || len(rest) > 0 {
		return nil, false
	}
	signed := outline.Signed
	if serial := new(big.Int); len(signed.Serial.Bytes) > 0 && signed.Serial.Bytes[0] >= 0x80 {
		// The certificate's raw fields are slices of der, so they get the true byte back.
		first := signed.Serial.Bytes[0]
		signed.Serial.Bytes[0] = 1
		cert, err := x509.ParseCertificate(der)
		signed.Serial.Bytes[0] = first
		if _, serialErr := asn1.Unmarshal(signed.Serial.FullBytes, &serial); err == nil && serialErr == nil {
			cert.SerialNumber = serial
			return cert, true
		}
	}
	cert := &x509.Certificate{Raw: der, RawSubject: signed.Subject.FullBytes, RawSubjectPublicKeyInfo: signed.Key.Raw}
	var subject pkix.RDNSequence
	_, _ = asn1.Unmarshal(cert.RawSubject, &subject) // It is for messages, and may be the very fault.
	cert.Subject.FillFromRDNSequence(&subject)
	return cert, true
}

// Unreadable returns why Go cannot read a certificate of a [Bundle], or nil. Such a one,
// as with a Brainpool key, has only its bytes and names. It verifies nothing in Go, and
// is kept for the files that other programs read.
func Unreadable(cert *x509.Certificate) error {
	if cert.Version != 0 {
		return nil
	}
	_, err := x509.ParseCertificate(cert.Raw)
	return err
}

// Readable returns the certificates that are not [Unreadable].
func Readable(certs []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(certs), func(cert *x509.Certificate) bool { return Unreadable(cert) != nil })
}
