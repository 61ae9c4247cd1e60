// Package bundles works out the files and variables with which the programs on
// this host trust extra CAs, beside those that they trust now.
//
// Each setting gets a bundle of its own, so that a CA which the user gave to one
// runtime does not reach the others, and a setting that names only some CAs gains
// only the extra ones.
//
// A setting that named no CAs gets the system's bundle, or else Mozilla's roots,
// and those that macOS or Windows trust for TLS. Mozilla's include roots that it
// trusts only up to a date: no bundle can hold the date, and without them servers
// that browsers accept would be refused.
//
// A setting that was unset also keeps the CAs of those that it now hides:
//
//	SSL_CERT_FILE       SSL_CERT_DIR
//	CURL_CA_BUNDLE      SSL_CERT_FILE in place of the system's, and SSL_CERT_DIR
//	REQUESTS_CA_BUNDLE  CURL_CA_BUNDLE in place of the system's; or else pip's
//	                    --cert, PIP_CERT and cert, and conda's ssl_verify
//	GIT_SSL_CAPATH      http.sslCAPath, or else /etc/ssl/certs
//	npm_config_cafile   cafile or ca in the project's, user's or global npmrc
//	CURL_HOME           cacert in the curlrc
//	WGETRC, WGET2RC     the user's file, or else the one in /etc
//	Java's trust store  the JDK in JAVA_HOME, and the one on the PATH
//
// Config files are those of the directory and Python environment in which wayout
// starts. A missing or empty file gets a note. One whose CAs cannot be read is an
// error, since they would be lost. Other users can read what is written, apart
// from a copy of a curlrc or wgetrc.
package bundles

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// maxConfigSize is the limit on a program's file of settings.
const maxConfigSize = 1 << 20

// hashedFiles matches the files that OpenSSL finds in a directory, such as 9d66eef0.0.
const hashedFiles = "????????.[0-9]*"

// A Set is some files, which are named by their content, and the settings that
// point programs at them.
type Set struct {
	Variables   environ.List
	JavaOptions []string        // quoted
	Files       map[string]File // by path
	Notes       []string        // about files that the user's settings name, and that are missing or empty

	dir     string
	env     environ.List
	command []string
	system  []*x509.Certificate // what a program trusts while no setting of its own says otherwise
	extra   []*x509.Certificate

	// Most settings come to the same roots.
	known trust.Cache
	made  []madePEM
}

// A madePEM is a bundle that the set already has.
type madePEM struct {
	own  roots
	path string
}

// A File is one to write.
type File struct {
	Data []byte
	Mode fs.FileMode
}

// roots are what some program trusts now.
type roots struct {
	certs []*x509.Certificate

	// marked are OpenSSL's TRUSTED CERTIFICATE blocks as they were, since one can reject a
	// CA that its reader would otherwise find in the system's directory.
	marked []byte
}

func (r roots) with(other roots) roots {
	return roots{slices.Concat(r.certs, other.certs), slices.Concat(r.marked, other.marked)}
}

// New reads the CAs that env and the programs' own files name, and returns the set
// for the directory dir. command is the command line that it is for, or nil. It writes nothing.
func New(dir string, env environ.List, command []string, extra []*x509.Certificate) (*Set, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(dir, func(r rune) bool { return unicode.IsControl(r) || r == filepath.ListSeparator }) {
		return nil, fmt.Errorf("the directory %q has a control character or a %q, which some settings cannot hold",
			dir, filepath.ListSeparator)
	}
	s := &Set{
		Files: map[string]File{},
		dir:   dir, env: env, command: command, system: truststore.PublicRoots(), extra: extra, known: trust.Cache{},
	}
	for _, cert := range s.system {
		s.known[string(cert.Raw)] = cert
	}
	for _, add := range []func() error{s.addVariables, s.addNpm, s.addGit, s.addCurl, s.addWget, s.addJava} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	s.addGoDebug()
	return s, nil
}

// addVariables points the variables at bundles that have what their readers trust now.
func (s *Set) addVariables() error {
	for _, v := range truststore.Variables {
		if s.env.Get(v.Name) == "" && (v.Optional || v.Name == gitFileVariable) {
			continue
		}
		own, err := s.rootsOfVariable(v.Name)
		if err != nil {
			return err
		}
		s.Variables = s.Variables.With(v.Name, s.addPEM(own))
	}
	return nil
}

// rootsOfVariable returns what the readers of a variable trust now. While it is unset,
// some read other settings, which ours would hide.
func (s *Set) rootsOfVariable(name string) (roots, error) {
	switch {
	case s.env.Get(name) != "":
		return s.readSetting(name, s.env.Get(name))
	case name == "REQUESTS_CA_BUNDLE" && s.env.Get("CURL_CA_BUNDLE") != "":
		return s.rootsOfVariable("CURL_CA_BUNDLE")
	case name == "REQUESTS_CA_BUNDLE":
		return s.rootsOfPython()
	case name == "SSL_CERT_FILE", name == "CURL_CA_BUNDLE":
		own, err := s.readSetting("SSL_CERT_FILE", s.env.Get("SSL_CERT_FILE"))
		for _, dir := range filepath.SplitList(s.env.Get("SSL_CERT_DIR")) {
			own = own.with(s.readDirectory(dir, hashedFiles))
		}
		return own, err
	}
	return roots{certs: s.system}, nil
}

// addGoDebug lets programs in Go read a CA with a negative serial number, which they
// would pass over in a bundle.
func (s *Set) addGoDebug() {
	const setting = "x509negativeserial="
	isNegative := func(cert *x509.Certificate) bool { return cert.SerialNumber != nil && cert.SerialNumber.Sign() < 0 }
	if own := s.env.Get("GODEBUG"); slices.ContainsFunc(s.extra, isNegative) {
		if !strings.Contains(own, setting) {
			own = strings.TrimPrefix(own+","+setting+"1", ",")
		}
		s.Variables = s.Variables.With("GODEBUG", own)
	}
}

// readSetting returns the CAs of the file or directory that a setting names, or the
// system's if it names none.
func (s *Set) readSetting(setting, path string) (roots, error) {
	if !s.hasContent(setting, path) {
		return roots{certs: s.system}, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() { // requests takes one
		return s.readDirectory(path, hashedFiles), nil
	}
	own, err := s.readFile(path)
	return own, cannotKeep(setting, err)
}

// hasContent reports whether a setting names something to read. A missing or empty
// file has no CA to lose, and so gets only a note.
func (s *Set) hasContent(setting, path string) bool {
	var fault string
	switch info, err := os.Stat(path); {
	case path == "":
		return false
	case errors.Is(err, fs.ErrNotExist):
		fault = "does not exist"
	case path == os.DevNull, err == nil && info.Mode().IsRegular() && info.Size() == 0:
		fault = "is empty"
	default:
		return true
	}
	if note := fmt.Sprintf("%s names %s, which %s", setting, path, fault); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
	return false
}

func cannotKeep(setting string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the CAs that %s names, so mend or unset it: %w", setting, err)
}

func (s *Set) readFile(path string) (roots, error) {
	data, err := files.Read(path, trust.MaxFileSize)
	if err != nil {
		return roots{}, err
	}
	bundle, err := s.known.Decode(data)
	own := roots{bundle.Certs, markedBlocks(data)}
	if err != nil {
		return own, fmt.Errorf("%s: %w", path, err)
	}
	return own, nil
}

// markedBlocks returns the blocks for [roots.marked].
func markedBlocks(data []byte) (marked []byte) {
	const label = "TRUSTED CERTIFICATE"
	if !bytes.Contains(data, []byte(label)) {
		return nil
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == label {
			marked = append(marked, pem.EncodeToMemory(block)...)
		}
	}
	return marked
}

// readDirectory returns the CAs in the files whose names match. Like its other
// readers, it passes over what it cannot read.
func (s *Set) readDirectory(dir, pattern string) (all roots) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			own, _ := s.readFile(filepath.Join(dir, entry.Name()))
			all.certs, all.marked = append(all.certs, own.certs...), append(all.marked, own.marked...)
		}
	}
	return all
}

// addPEM adds a bundle of own and the extra CAs, and returns its path. Of two blocks
// with one certificate, OpenSSL keeps the first.
func (s *Set) addPEM(own roots) string {
	own.certs = truststore.Sorted(slices.Concat(own.certs, s.extra))
	for _, made := range s.made {
		if bytes.Equal(made.own.marked, own.marked) && slices.EqualFunc(made.own.certs, own.certs, (*x509.Certificate).Equal) {
			return made.path
		}
	}
	data := truststore.PEM(own.certs)
	if len(own.marked) > 0 {
		data = slices.Concat(own.marked, data)
	}
	path := s.add(".pem", data, 0o644)
	s.made = append(s.made, madePEM{own, path})
	return path
}

func (s *Set) add(extension string, data []byte, mode fs.FileMode) (path string) {
	path = s.pathFor(data) + extension
	s.Files[path] = File{data, mode}
	return path
}

// addDirectory adds a directory of files, which are given by name, and returns its path.
func (s *Set) addDirectory(content map[string][]byte, mode fs.FileMode) (path string) {
	var all [][]byte
	for _, name := range slices.Sorted(maps.Keys(content)) {
		all = append(all, []byte(name), content[name])
	}
	path = s.pathFor(all...)
	for name, data := range content {
		s.Files[filepath.Join(path, name)] = File{data, mode}
	}
	return path
}

func (s *Set) pathFor(content ...[]byte) string {
	sum := sha256.New()
	for _, part := range content {
		sum.Write(part)
	}
	return filepath.Join(s.dir, fmt.Sprintf("%x", sum.Sum(nil)[:16]))
}

// home returns the user's directory, or "".
func (s *Set) home() string { return cmp.Or(s.env.Get("HOME"), s.env.Get("USERPROFILE")) }

// expandHome resolves a leading "~/".
func (s *Set) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return under(s.home(), rest)
	}
	return path
}

// under returns a path in a directory, or "" if that comes from an unset variable.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// firstFile returns the first of some paths that exists, or "".
func firstFile(paths ...string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// readConfig returns a program's settings, with LF for a line end. The program itself
// passes over a file that it cannot read, or reports it.
func readConfig(path string) string {
	text, _ := files.ReadText(path, maxConfigSize)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// unquote takes the quotes off a value that has them, and the backslashes inside them.
func unquote(value string) string {
	if value == "" || value[0] != '"' && value[0] != '\'' {
		return value
	}
	var text []byte
	for i := 1; i < len(value) && value[i] != value[0]; i++ {
		if value[i] == '\\' && i+1 < len(value) {
			i++
		}
		text = append(text, value[i])
	}
	return string(text)
}

// installRoot returns the directory whose bin holds a program of the PATH, or "".
func installRoot(program string) string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(path))
}
