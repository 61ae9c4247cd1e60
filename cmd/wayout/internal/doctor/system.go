package doctor

import (
	"cmp"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// A System describes another container, so that doctor can speak for it from
// beside it. The zero value stands for this system.
type System struct {
	File string   // its bundle of roots, which may be empty
	Dirs []string // its directories of roots

	// Files finds what a config names. The paths in variables and flags lead there already.
	Files containerfiles.View

	// OwnPath says that PATH leads to that container's programs, so that a
	// client which is not on it needs no warning.
	OwnPath bool
}

// Adopt makes this process trust that container's roots in place of the system's.
// Call it before the first handshake, and after Options.Environ has been read.
func (s System) Adopt() error {
	if s.File == "" {
		return nil
	}
	return errors.Join(
		os.Setenv("SSL_CERT_FILE", cmp.Or(os.Getenv("SSL_CERT_FILE"), s.File)),
		os.Setenv("SSL_CERT_DIR", s.certDirs(os.Environ())),
	)
}

// linkedRoots returns as PEM the CAs in that container's directories which Go would miss,
// since it follows their absolute links out to this container.
func (s System) linkedRoots(env environ.List) []byte {
	if s.Files.Root == "" {
		return nil
	}
	dirs := s.certDirs(env)
	found := rootsOf(readCertDirs(containerfiles.View{}, dirs, anyName))
	return truststore.PEM(slices.DeleteFunc(readCertDirs(s.Files, dirs, anyName), found))
}

// certDirs returns the list of directories in which Go and OpenSSL look for CAs.
func (s System) certDirs(env environ.List) string {
	return cmp.Or(env.Get("SSL_CERT_DIR"), strings.Join(s.dirs(), string(filepath.ListSeparator)))
}

// skipUnseen returns a skipped result if err is about a file that may be in an image which cannot be seen.
func (s *setup) skipUnseen(err error) (Result, bool) {
	name, unseen := s.System.Files.Unseen(err)
	summary := "it needs " + name + ", which no volume has, and the container's image cannot be seen"
	return diagnosis.Skip(summary, "check that the image has that file"), unseen
}

func (s System) bundle() []*x509.Certificate {
	if s.File == "" {
		return truststore.PublicRoots()
	}
	certs, _ := trust.ReadBundle(s.File) // An image may well have no roots.
	return certs
}

// dirs returns at least one directory.
func (s System) dirs() []string {
	switch {
	case s.File == "":
		return systemCertDirs
	case len(s.Dirs) == 0:
		return []string{os.DevNull}
	}
	return s.Dirs
}
