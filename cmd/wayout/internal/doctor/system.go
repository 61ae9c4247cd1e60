package doctor

import (
	"cmp"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// SystemRoots say where the roots of another container are, so that doctor can
// speak for it from beside it. The zero value stands for this system's own.
type SystemRoots struct {
	File string   // a PEM bundle; if it has no certificate, neither has that system
	Dirs []string // directories of PEM files
}

// Adopt makes this process trust the roots wherever it would trust the system's.
// Call it before the first handshake, and after Options.Environ has been read.
func (r SystemRoots) Adopt() error {
	if r.File == "" {
		return nil
	}
	return errors.Join(
		os.Setenv("SSL_CERT_FILE", cmp.Or(os.Getenv("SSL_CERT_FILE"), r.File)),
		os.Setenv("SSL_CERT_DIR", cmp.Or(os.Getenv("SSL_CERT_DIR"), strings.Join(r.dirs(), string(filepath.ListSeparator)))),
	)
}

func (r SystemRoots) bundle() []*x509.Certificate {
	if r.File == "" {
		return truststore.PublicRoots()
	}
	certs, _ := trust.ReadBundle(r.File) // An image may well have no roots.
	return certs
}

// dirs returns at least one directory.
func (r SystemRoots) dirs() []string {
	switch {
	case r.File == "":
		return systemCertDirs
	case len(r.Dirs) == 0:
		return []string{os.DevNull}
	}
	return r.Dirs
}
