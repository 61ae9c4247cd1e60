package truststore

import (
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/wayout/wayout/wayouttest"
)

func TestBuiltInRootsLackNoneOfMozillas(t *testing.T) {
	roots := BuiltInRoots()
	for root := range bundle.Roots() {
		if !slices.ContainsFunc(roots, (&x509.Certificate{Raw: root.Certificate}).Equal) {
			t.Errorf("a root is missing; it is dated: %v", root.Constraint != nil)
		}
	}
}

func TestOnlyTheTrustedCAsOfAKeychainCount(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for the security command is a shell script")
	}
	listed := slices.Concat(wayouttest.NewCA("stored").PEM, wayouttest.NewCA("approved").PEM)
	script := "#!/bin/sh\ncase $1 in\nfind-certificate) echo '" + string(listed) + "';;\n" +
		"verify-cert) for file; do :; done; grep -q approved \"$file\";;\nesac\n"
	security := filepath.Join(t.TempDir(), "security")
	if err := os.WriteFile(security, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := keychainRoots(security); len(got) != 1 || got[0].Subject.CommonName != "approved" {
		t.Errorf("got %d roots, want the approved one", len(got))
	}
}

// The hash is what "openssl x509 -hash" prints for CN=é corp ca.
func TestDirectoryHasOpenSSLsNames(t *testing.T) {
	var certs []*x509.Certificate
	for _, value := range []asn1.RawValue{
		{Tag: asn1.TagUTF8String, Bytes: []byte(" é  Corp\tCA ")},
		{Tag: asn1.TagT61String, Bytes: []byte("\xe9 CORP ca")},
		{Tag: asn1.TagBMPString, Bytes: []byte{0, 0xe9, 0, ' ', 0, 'c', 0, 'o', 0, 'r', 0, 'p', 0, ' ', 0, 'C', 0, 'A'}},
	} {
		subject, err := asn1.Marshal([]nameSET{{{asn1.ObjectIdentifier{2, 5, 4, 3}, value}}})
		if err != nil {
			t.Fatal(err)
		}
		certs = append(certs, &x509.Certificate{Raw: subject, RawSubject: subject})
	}
	files := Directory(certs)
	for i := range certs {
		if name := fmt.Sprintf("dcb6b1fc.%d", i); files[name] == nil {
			t.Errorf("there is no %s", name)
		}
	}
}
