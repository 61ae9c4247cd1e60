package truststore

import (
	"crypto/x509"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/wayouttest"
)

func TestFilesDependOnlyOnTheSetOfCertificates(t *testing.T) {
	certs, err := trust.Parse(slices.Concat(wayouttest.NewCA("corp").PEM, wayouttest.NewCA("corp").PEM))
	if err != nil {
		t.Fatal(err)
	}
	first, err := Files(certs)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Files([]*x509.Certificate{certs[1], certs[0], certs[1]})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(first, second); diff != "" {
		t.Error(diff)
	}
	inPEM, err := trust.Parse(first[PEMFile])
	if err != nil || len(inPEM) != 2 {
		t.Errorf("the bundle has %d certificates, want 2: %v", len(inPEM), err)
	}
	inStore, err := pkcs12.DecodeTrustStore(first[JavaFile], "")
	if err != nil || !slices.EqualFunc(inStore, inPEM, (*x509.Certificate).Equal) {
		t.Errorf("the store differs from the bundle: %v", err)
	}
}

func TestPublicRootsAreBuiltInWhereTheSystemHasNone(t *testing.T) {
	defer func(paths []string) { SystemFiles = paths }(SystemFiles)
	SystemFiles = []string{t.TempDir() + "/missing"}
	if !slices.ContainsFunc(PublicRoots(), func(c *x509.Certificate) bool { return c.Subject.CommonName == "ISRG Root X1" }) {
		t.Error("a well-known root is missing")
	}
}
