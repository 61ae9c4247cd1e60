package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/wayout/wayout/internal/simnet"
)

func derOf(ca *simnet.CA) []byte {
	block, _ := pem.Decode(ca.PEM)
	return block.Bytes
}

func labelled(label string, parts ...[]byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: slices.Concat(parts...)})
}

func definite(tag byte, parts ...[]byte) []byte {
	der, _ := asn1.Marshal(slices.Concat(parts...))
	der[0] = tag
	return der
}

func indefinite(tag byte, parts ...[]byte) []byte {
	return slices.Concat([]byte{tag, 0x80}, slices.Concat(parts...), []byte{0, 0})
}

func pkcs7(wrap func(byte, ...[]byte) []byte, certs ...[]byte) []byte {
	version, none, content := []byte{2, 1, 1}, []byte{0x31, 0}, wrap(0x30, signedData[:len(signedData)-1], []byte{1})
	return wrap(0x30, signedData, wrap(0xa0, wrap(0x30, version, none, content, wrap(0xa0, certs...), none)))
}

// withSettings is a TRUSTED CERTIFICATE whose trust settings have these fields.
func withSettings(der []byte, fields ...[]byte) []byte {
	return labelled("TRUSTED CERTIFICATE", der, definite(0x30, fields...))
}

func uses(tag byte, use asn1.ObjectIdentifier) []byte {
	der, _ := asn1.Marshal(use)
	return definite(tag, der)
}

func TestEveryFormGivesTheSameCAs(t *testing.T) {
	const trusts, rejects = 0x30, 0xa0
	email := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 4}
	a, b, c := derOf(simnet.NewCA("a")), derOf(simnet.NewCA("b")), derOf(simnet.NewCA("c"))
	pemA, pemB, pemC := labelled("CERTIFICATE", a), labelled("CERTIFICATE", b), labelled("CERTIFICATE", c)
	both := slices.Concat(pemA, pemB)
	replace := func(text []byte, old, with string) []byte { return bytes.ReplaceAll(text, []byte(old), []byte(with)) }
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy, text []byte) []byte {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().Bytes(text)
		return encoded
	}
	wide := func(text []byte) []byte { return utf16(unicode.LittleEndian, unicode.UseBOM, text) }
	bare := func(der []byte) []byte { return append(base64.StdEncoding.AppendEncode(nil, der), '\n') }
	bareB := replace(replace(pemB, "-----BEGIN CERTIFICATE-----", ""), "-----END CERTIFICATE-----", "")
	for name, data := range map[string][]byte{
		"base64 after PEM":            slices.Concat(pemA, labelled("X509 CRL", c), bareB),
		"base64 before PEM":           slices.Concat(bare(pkcs7(indefinite, a)), pemB),
		"base64 twice, with a title":  slices.Concat([]byte("Our CAs:\n"), bare(a), bareB),
		"DER":                         slices.Concat(a, b, []byte("\r\n")),
		"DER between PEM":             slices.Concat([]byte("# a\n"), a, pemB),
		"DER after PEM":               slices.Concat(pemA, b),
		"PKCS #7":                     pkcs7(definite, a, b),
		"PKCS #7 of no stated length": pkcs7(indefinite, a, b),
		"PKCS #7 after DER":           slices.Concat(a, pkcs7(definite, b)),
		"PKCS #7 in PEM":              labelled("PKCS7", pkcs7(definite, a, b)),
		"PKCS #7 as a CERTIFICATE":    labelled("CERTIFICATE", pkcs7(definite, a, b)),
		"older labels":                slices.Concat(labelled("X509 CERTIFICATE", a), labelled("PKCS #7 SIGNED DATA", pkcs7(definite, b))),
		"base64 alone":                []byte(base64.StdEncoding.EncodeToString(pkcs7(definite, a, b))),
		"other blocks":                slices.Concat(labelled("CERTIFICATE REQUEST", c), both, labelled("X509 CRL", c)),
		"CR":                          replace(slices.Concat([]byte("# a\n"), both), "\n", "\r"),
		"one line":                    replace(both, "\n", " "),
		"JSON":                        replace(both, "\n", `\r\n`),
		"quoted in mail":              replace(both, "\n", "\n> "),
		"a margin from a web page":    replace(both, "\n", "\u200b\n\u00a0\u00a0"),
		"two files in UTF-16":         slices.Concat(wide(pemA), wide(pemB)),
		"UTF-16 with a title":         wide(slices.Concat([]byte("# 《送信用》\n"), both)),
		"a comment in Latin-1":        slices.Concat([]byte("# \xe9\n"), both, []byte{0}),
		"one commented out":           slices.Concat(both, []byte("#"), replace(pemC, "\n", "\n#")),
		"no trust settings":           slices.Concat(labelled("TRUSTED CERTIFICATE", a), withSettings(b, definite(0x0c, []byte("alias")))),
		"trusted for servers":         slices.Concat(withSettings(a, uses(trusts, serverAuth)), withSettings(b, uses(trusts, anyUsage))),
		"rejected for mail":           slices.Concat(pemA, withSettings(b, uses(rejects, email))),
		"one trusted only for mail":   slices.Concat(both, withSettings(c, uses(trusts, email))),
		"one trusted for nothing":     slices.Concat(both, withSettings(c, definite(trusts))),
		"one rejected for servers":    slices.Concat(both, withSettings(c, uses(trusts, anyUsage), uses(rejects, serverAuth))),
		"one listed and rejected":     slices.Concat(both, pemC, withSettings(c, uses(rejects, anyUsage))),
	} {
		certs, err := Parse(data)
		var got []string
		for _, cert := range certs {
			got = append(got, cert.Subject.CommonName)
		}
		if diff := cmp.Diff([]string{"a", "b"}, got); diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}

	p7b := pkcs7(indefinite, a, b)
	for name, tt := range map[string]struct {
		data    []byte
		refusal string
	}{
		"only a rejected one":      {withSettings(a, uses(rejects, serverAuth)), "do not allow TLS servers"},
		"damaged trust settings":   {slices.Concat(pemA, labelled("TRUSTED CERTIFICATE", b, []byte{0x30, 9})), "certificate 2 is cut"},
		"dashes that Word changed": {slices.Concat(pemA, replace(pemB, "-----", "—–")), "certificate 2 is cut short"},
		"cut in a marker":          {both[:len(pemA)+15], "certificate 2 is cut short"},
		"ASN.1 of another kind":    {slices.Concat(pemA, labelled("CERTIFICATE", definite(0x30, b))), "certificate 2 is cut short"},
		"DER cut short":            {slices.Concat(a, b[:len(b)-1]), "binary part"},
		"DER inside another file":  {slices.Concat(pemA, []byte("header"), b), "binary part"},
		"PKCS #7 cut short":        {p7b[:len(p7b)-2], "binary part"},
		"PEM in base64":            {base64.StdEncoding.AppendEncode(nil, both), "base64 once more"},
		"base64 cut short":         {base64.StdEncoding.AppendEncode(nil, slices.Concat(a, b[:99])), "base64 is cut short"},
		"the same after PEM":       {slices.Concat(pemA, bare(b[:99])), "base64 is cut short"},
		"PEM in base64 after PEM":  {slices.Concat(pemA, bare(pemB)), "base64 once more"},
		"UTF-16 with no mark":      {utf16(unicode.BigEndian, unicode.IgnoreBOM, both), "UTF-16"},
		"UTF-16 after UTF-8":       {slices.Concat(pemA, wide(pemB)), "UTF-16"},
		"UTF-8 after UTF-16":       {slices.Concat(wide(pemA), pemB), "UTF-16"},
		"one byte more of it":      {slices.Concat(wide(pemA), pemB, []byte("\n")), "UTF-16"},
		"endless nesting":          {bytes.Repeat([]byte{0x30, 0x80}, 1<<20), "binary part"},
	} {
		if _, err := Parse(tt.data); err == nil || !strings.Contains(err.Error(), tt.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, tt.refusal)
		}
	}
}

func TestOtherProgramsReadOnlyPlainPEM(t *testing.T) {
	der := derOf(simnet.NewCA("a"))
	plain := labelled("CERTIFICATE", der)
	for name, tt := range map[string]struct {
		data []byte
		read bool
	}{
		"PEM":      {plain, true},
		"CRLF":     {bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")), true},
		"DER":      {der, false},
		"PKCS #7":  {labelled("CERTIFICATE", pkcs7(definite, der)), false},
		"indented": {bytes.ReplaceAll(plain, []byte("\n"), []byte("\n  ")), false},
	} {
		certs, err := ParsePlain(tt.data)
		_, poolErr := Pool(tt.data)
		if (len(certs) == 1) != tt.read || (err == nil) != tt.read || (poolErr == nil) != tt.read {
			t.Errorf("%s: got %d certificates, %v, and for a pool %v", name, len(certs), err, poolErr)
		}
	}
}

// Nothing checks a root's own signature, so these tests may change its bytes.

func TestANegativeSerialVerifiesInGo(t *testing.T) {
	ca := simnet.NewCA("corp")
	der := derOf(ca)
	var outline certificate
	if _, err := asn1.Unmarshal(der, &outline); err != nil {
		t.Fatal(err)
	}
	outline.Signed.Serial.Bytes[0] = 0x90
	if _, err := x509.ParseCertificate(der); err == nil {
		t.Fatal("Go itself reads it")
	}
	certs, err := Parse(der)
	if err != nil || !bytes.Equal(certs[0].Raw, der) || certs[0].SerialNumber.Sign() >= 0 {
		t.Fatalf("it is not read as it is: %v", err)
	}
	pool, _ := Pool(labelled("CERTIFICATE", der))
	if _, err := ca.Issue("leaf").Leaf.Verify(x509.VerifyOptions{Roots: pool}); err != nil {
		t.Error(err)
	}
}

func TestACertificateThatGoCannotReadIsKeptForOthers(t *testing.T) {
	odd := bytes.ReplaceAll(derOf(simnet.NewCA("corp-ca")), []byte("corp-ca"), []byte("corp_ca")) // not a PrintableString
	if _, err := Parse(odd); err == nil || !strings.Contains(err.Error(), "PrintableString") {
		t.Errorf("alone: got %v, want Go's reason", err)
	}
	certs, err := Parse(slices.Concat(simnet.NewCA("plain").PEM, odd))
	if err != nil || len(certs) != 2 || !bytes.Equal(certs[1].Raw, odd) || Unreadable(certs[0]) != nil || Unreadable(certs[1]) == nil {
		t.Errorf("beside another: got %d certificates, %v", len(certs), err)
	}
}
