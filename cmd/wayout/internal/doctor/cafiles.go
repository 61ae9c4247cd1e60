package doctor

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// systemCertDirs are where systems keep their roots, one to a file. A list in
// SSL_CERT_DIR often repeats both, of which one is then missing.
var systemCertDirs = []string{"/etc/ssl/certs", "/etc/pki/tls/certs"}

var (
	// Go reads every file of a directory, and OpenSSL only those that "openssl rehash" has named.
	anyName    = lazyregexp.New(``)
	hashedName = lazyregexp.New(`^[0-9a-f]{8}\.\d+$`)
)

// caFileWarnings warns of each variable that names CAs where there are none.
func caFileWarnings(env environ.List, view containerfiles.View) []Warning {
	var warnings []Warning
	warn := func(setting string, clients []string, err error, fix string) {
		if _, unseen := view.Unseen(err); unseen {
			return // The verdict names the image's files as not checked.
		}
		warnings = append(warnings, Warning{
			Code: caFileUnusableCode, Clients: clients,
			Summary: fmt.Sprintf("%s gives its readers no CA: %v", setting, err),
			Fix:     fix + " that this user may read, or unset it",
		})
	}
	for _, v := range truststore.Variables {
		if path := env.Get(v.Name); path != "" {
			if _, err := readVariable(view, v.Name, path); err != nil {
				warn(v.Name, splitWords(v.Readers), err, "make "+v.Name+" name a PEM file of certificates")
			}
		}
	}
	dirs := filepath.SplitList(env.Get("SSL_CERT_DIR"))
	for _, dir := range dirs {
		if dir == "" || len(dirs) > 1 && slices.Contains(filepath.SplitList(sidecar.SystemDirs), dir) {
			continue
		}
		if _, err := readCertDir(view, dir, anyName); err != nil {
			warn("SSL_CERT_DIR", []string{"Go", "curl", "Python"}, err, "make SSL_CERT_DIR list directories of PEM certificates")
		}
	}
	if path := env.JavaProperty(javaStoreProperty); path != "" {
		if _, err := readJavaStore(path, env); err != nil {
			warn("-D"+javaStoreProperty, []string{"Java"}, err, "make the option name a JKS or PKCS #12 trust store")
		}
	}
	return warnings
}

// readVariable returns the certificates at the path that a variable names.
func readVariable(view containerfiles.View, name, path string) ([]*x509.Certificate, error) {
	takesDir := slices.Contains([]string{"REQUESTS_CA_BUNDLE", "PIP_CERT"}, name)
	if info, err := os.Stat(path); err == nil && info.IsDir() && takesDir {
		return readCertDir(view, path, hashedName)
	}
	return readCertFile(path)
}

// readCertFile reads a bundle as other programs do, which take only PEM in ASCII.
func readCertFile(path string) ([]*x509.Certificate, error) {
	data, err := readNonEmpty(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is saved as UTF-16, and they read only ASCII", path)
	}
	certs, err := parsePlain(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return certs, nil
}

// parsedBundles holds a function with the result of [trust.ParsePlain] for each content. One
// bundle is often named by many variables and logins, and linked to from several directories.
var parsedBundles sync.Map

// parsePlain is [trust.ParsePlain], done once for each content. The caller must not modify the list.
func parsePlain(data []byte) ([]*x509.Certificate, error) {
	parse, _ := parsedBundles.LoadOrStore(sha256.Sum256(data), sync.OnceValues(func() ([]*x509.Certificate, error) {
		return trust.ParsePlain(data)
	}))
	return parse.(func() ([]*x509.Certificate, error))()
}

// readNonEmpty reads a regular file. A pipe would block, or be used up.
func readNonEmpty(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory", path)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty", path)
	}
	return files.Read(path, maxFileSize)
}

// readCertDir returns the certificates in those files of a directory whose names match.
func readCertDir(view containerfiles.View, dir string, names *lazyregexp.Regexp) ([]*x509.Certificate, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for _, entry := range entries {
		if names.MatchString(entry.Name()) {
			found, _ := readCertFile(view.Locate(filepath.Join(dir, entry.Name()))) // Clients pass over other files too.
			certs = append(certs, found...)
		}
	}
	if len(certs) == 0 {
		return nil, fmt.Errorf("the directory %s has no certificate that they would find", dir)
	}
	return certs, nil
}

// readCertDirs is readCertDir for a list, as in SSL_CERT_DIR. It passes over faults.
func readCertDirs(view containerfiles.View, list string, names *lazyregexp.Regexp) []*x509.Certificate {
	var certs []*x509.Certificate
	for _, dir := range filepath.SplitList(list) {
		found, _ := readCertDir(view, dir, names)
		certs = append(certs, found...)
	}
	return certs
}
