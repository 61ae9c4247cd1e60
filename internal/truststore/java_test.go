package truststore

import (
	"bytes"
	"crypto/x509"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/wayouttest"
)

// oneTrustedEntry is what stands in a JKS store between its header and the size of its one certificate.
const oneTrustedEntry = "\x00\x00\x00\x01" + "\x00\x00\x00\x02" + "\x00\x01a" + "12345678" + "\x00\x05X.509"

// The lab reads the stores that keytool makes.
func TestReadJavaStore(t *testing.T) {
	certs, err := trust.Parse(wayouttest.NewCA("corp").PEM)
	if err != nil {
		t.Fatal(err)
	}
	locked, err := pkcs12.Modern.EncodeTrustStore(certs, "secret")
	if err != nil {
		t.Fatal(err)
	}
	jks := slices.Concat(jksHeader, binary.BigEndian.AppendUint32([]byte(oneTrustedEntry), uint32(len(certs[0].Raw))), certs[0].Raw)
	for name, tt := range map[string]struct {
		data              []byte
		password, refusal string
	}{
		"JKS":            {data: jks},
		"JKS cut short":  {data: jks[:len(jks)-1], refusal: "cut short"},
		"PKCS #12":       {data: locked, password: "secret"},
		"wrong password": {data: locked, password: "other", refusal: "needs its password"},
		"empty":          {refusal: "neither"},
	} {
		path := filepath.Join(t.TempDir(), "store")
		if err := os.WriteFile(path, tt.data, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadJavaStore(path, tt.password, nil)
		if tt.refusal == "" && !slices.EqualFunc(got, certs, (*x509.Certificate).Equal) ||
			tt.refusal != "" && (err == nil || !strings.Contains(err.Error(), tt.refusal)) {
			t.Errorf("%s: got %d certificates and %v", name, len(got), err)
		}
	}
}

func FuzzJKS(f *testing.F) {
	certs, err := trust.Parse(wayouttest.NewCA("corp").PEM)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append(binary.BigEndian.AppendUint32([]byte(oneTrustedEntry), uint32(len(certs[0].Raw))), certs[0].Raw...))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := parseJKS(data, nil)
		for _, cert := range found {
			if !bytes.Contains(data, cert.Raw) {
				t.Errorf("it made up the certificate of %s", cert.Subject)
			}
		}
	})
}
