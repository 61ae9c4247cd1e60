package trust

import (
	"bytes"
	"crypto/x509"
	"slices"
	"testing"

	"github.com/wayout/wayout/wayouttest"
)

func TestBundlesAsPeopleSaveThem(t *testing.T) {
	a, b := wayouttest.NewCA("a").PEM, wayouttest.NewCA("b").PEM
	both := slices.Concat(a, b)
	for name, bundle := range map[string][]byte{
		"comments":        slices.Concat([]byte("# a\n"), a, []byte("\nBag Attributes\n"), b),
		"CRLF and a mark": append([]byte("\ufeff"), bytes.ReplaceAll(both, []byte("\n"), []byte("\r\n"))...),
		"indented":        bytes.ReplaceAll(both, []byte("\n"), []byte("\n    ")),
		"glued":           slices.Concat(bytes.TrimSpace(a), b),
	} {
		if certs, err := Parse(bundle); len(certs) != 2 || certs[1].Subject.CommonName != "b" {
			t.Errorf("%s: got %d certificates, %v", name, len(certs), err)
		}
	}
	for cut := len(a) + len("-----BEGIN CERTIFICATE-----"); cut < len(both)-1; cut++ {
		if _, err := Parse(both[:cut]); err == nil {
			t.Fatalf("a bundle cut at byte %d of %d is accepted", cut, len(both))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(wayouttest.NewCA("a").PEM)
	f.Add([]byte("\xff\xfe-\x00\x3d\xd8\x11\xdd"))
	f.Fuzz(func(t *testing.T, bundle []byte) {
		certs, err := Parse(bundle)
		if (err == nil) != (len(certs) > 0) || slices.Contains(certs, (*x509.Certificate)(nil)) {
			t.Fatalf("got %d certificates, and %v", len(certs), err)
		}
	})
}
