// Package bundles works out the files and variables with which the programs on
// this host trust extra CAs, beside the public roots and the user's own.
//
// Each variable gets a bundle of its own, so that a CA which the user gave to
// one runtime does not reach the others.
package bundles

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// fallbacks give the variables, in order, that a program reads while its own is
// unset. Setting its own would hide their bundle, so the bundle is carried over.
var fallbacks = map[string][]string{
	"CURL_CA_BUNDLE":     {"SSL_CERT_FILE"},
	"REQUESTS_CA_BUNDLE": {"CURL_CA_BUNDLE", "PIP_CERT"}, // In pip, these two outrank its own.
}

// readersOfCertDir are the variables that hide SSL_CERT_DIR from httpx and curl.
var readersOfCertDir = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE"}

// A Set is some files, which are named by their content, and the settings that
// point programs at them.
type Set struct {
	Variables   environ.List
	JavaOptions []string // quoted
	Notes       []string // about files that the user's settings name, and that are missing or empty

	dir   string
	roots []*x509.Certificate // the public and the extra ones, which every file has
	files map[string]file     // by path
}

type file struct {
	data []byte
	mode fs.FileMode
}

// New reads the bundles that env names, and returns the set for the directory
// dir. It writes nothing.
func New(dir string, env environ.List, extra []*x509.Certificate) (*Set, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(dir, unicode.IsControl) {
		return nil, fmt.Errorf("the directory %q has a control character, which wget's settings cannot hold", dir)
	}
	s := &Set{dir: dir, roots: slices.Concat(truststore.PublicRoots(), extra), files: map[string]file{}}
	for _, v := range truststore.Variables {
		if v.Optional && env.Get(v.Name) == "" {
			continue
		}
		if err := s.addVariable(env, v.Name); err != nil {
			return nil, err
		}
	}
	if err := s.addWget(env); err != nil {
		return nil, err
	}
	if err := s.addJava(env); err != nil {
		return nil, err
	}
	return s, nil
}

// Write makes the files, and leaves alone those that are already right.
func (s *Set) Write() error {
	for path, f := range s.files {
		if _, err := files.Write(path, f.data, f.mode); err != nil {
			return err
		}
	}
	return nil
}

// addVariable points a variable at a bundle that has what its readers trust now.
func (s *Set) addVariable(env environ.List, name string) error {
	source := name
	for _, fallback := range fallbacks[name] {
		if env.Get(source) == "" {
			source = fallback
		}
	}
	own, err := s.readOwn(source, env.Get(source), readPEM)
	if err != nil {
		return err
	}
	if env.Get(name) == "" && slices.Contains(readersOfCertDir, name) {
		for _, dir := range filepath.SplitList(env.Get("SSL_CERT_DIR")) {
			own = append(own, readDirectory(dir)...)
		}
	}
	s.Variables = s.Variables.With(name, s.addPEM(own))
	return nil
}

// readOwn returns the certificates at the path that a setting gives, if it
// gives one. A missing or empty file has none to lose, and so gets only a note.
func (s *Set) readOwn(setting, path string, read func(string) ([]*x509.Certificate, error)) ([]*x509.Certificate, error) {
	if path == "" {
		return nil, nil
	}
	certs, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.note(setting, path, "does not exist")
		return nil, nil
	}
	if err != nil && isEmpty(path) {
		s.note(setting, path, "is empty")
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the CAs that %s names, so mend or unset it: %w", setting, err)
	}
	return certs, nil
}

// isEmpty reports whether path is an empty file or the null device.
func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return path == os.DevNull || err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// note records, once, what is wrong with the file that a setting names.
func (s *Set) note(setting, path, fault string) {
	if note := fmt.Sprintf("%s names %s, which %s", setting, path, fault); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// addPEM adds a bundle of the roots and own, and returns its path.
func (s *Set) addPEM(own []*x509.Certificate) string {
	return s.add(".pem", truststore.PEM(slices.Concat(s.roots, own)), 0o644)
}

func (s *Set) add(extension string, data []byte, mode fs.FileMode) (path string) {
	sum := sha256.Sum256(data)
	path = filepath.Join(s.dir, fmt.Sprintf("%x%s", sum[:16], extension))
	s.files[path] = file{data, mode}
	return path
}

// readPEM reads a bundle, or a directory of them, which requests also takes.
func readPEM(path string) ([]*x509.Certificate, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readDirectory(path), nil
	}
	return trust.ReadBundle(path)
}

// readDirectory returns the certificates that OpenSSL would find in a directory,
// which are in files such as 9d66eef0.0. It passes over any that it cannot read.
func readDirectory(dir string) []*x509.Certificate {
	var all []*x509.Certificate
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if hashed, _ := filepath.Match("????????.[0-9]*", entry.Name()); hashed {
			certs, _ := trust.ReadBundle(filepath.Join(dir, entry.Name()))
			all = append(all, certs...)
		}
	}
	return all
}
