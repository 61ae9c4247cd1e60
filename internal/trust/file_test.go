package trust

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/wayout/wayout/internal/simnet"
)

func TestOpenCAs(t *testing.T) {
	ca := simnet.NewCA("corp")
	cert, _ := pem.Decode(ca.PEM)
	_, key := simnet.Encode(ca.Issue("leaf"))
	keyBlock, _ := pem.Decode(key)
	utf16 := func(text []byte) []byte {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		return encoded
	}
	for _, test := range []struct {
		name    string
		data    []byte
		refusal string
	}{
		{"PEM", ca.PEM, ""},
		{"DER", cert.Bytes, ""},
		{"UTF-16", utf16(ca.PEM), ""},
		{"empty", nil, "no PEM certificate"},
		{"a web page", []byte("<html>Sign in</html>"), "no PEM certificate"},
		{"DER cut short", cert.Bytes[:100], "no PEM certificate"},
		{"a key beside the certificate", slices.Concat(ca.PEM, key), "private key"},
		{"a key in UTF-16", utf16(slices.Concat(key, ca.PEM)), "private key"},
		{"a key in DER", keyBlock.Bytes, "private key"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "ca")
			if err := os.WriteFile(path, test.data, 0o600); err != nil {
				t.Fatal(err)
			}
			bundle, err := OpenCAs(path)
			certs := bundle.Certs
			if test.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), test.refusal) || !strings.Contains(err.Error(), path) {
					t.Fatalf("got %v, want the path and %q", err, test.refusal)
				}
				return
			}
			if err != nil || len(certs) != 1 || !certs[0].Equal(&x509.Certificate{Raw: cert.Bytes}) {
				t.Fatalf("got %d certificates and %v, want the CA", len(certs), err)
			}
		})
	}
}
