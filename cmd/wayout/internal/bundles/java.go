package bundles

import (
	"crypto/x509"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/truststore"
)

const javaStoreProperty = "javax.net.ssl.trustStore"

// addJava adds a trust store that has what the store in Java's options has or,
// if they name none, what the JDK's own has.
func (s *Set) addJava(env environ.List) error {
	path := env.JavaProperty(javaStoreProperty)
	if path == "NONE" {
		return errors.New("cannot keep the CAs that Java trusts: " + javaStoreProperty + " is NONE, so they are in no file")
	}
	own, err := s.readOwn(javaStoreProperty, path, func(path string) ([]*x509.Certificate, error) {
		return truststore.ReadJavaStore(path, env.JavaProperty(javaStoreProperty+"Password"))
	})
	if err != nil {
		return err
	}
	if own == nil {
		own = jdkRoots(env)
	}
	store, err := truststore.JavaStore(slices.Concat(s.roots, own))
	if err != nil {
		return err
	}
	for _, option := range truststore.JavaOptions(s.add(".p12", store, 0o644)) {
		s.JavaOptions = append(s.JavaOptions, environ.QuoteJavaOption(option))
	}
	return nil
}

// jdkRoots returns the default roots of the JDK in JAVA_HOME or on the PATH, to
// which people add their own with keytool. It returns nil if it finds none.
func jdkRoots(env environ.List) []*x509.Certificate {
	home := env.Get("JAVA_HOME")
	if home == "" {
		java, err := exec.LookPath("java")
		if err != nil {
			return nil
		}
		java, err = filepath.EvalSymlinks(java)
		if err != nil {
			return nil
		}
		home = filepath.Dir(filepath.Dir(java))
	}
	for _, name := range []string{"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/jssecacerts", "jre/lib/security/cacerts"} {
		if certs, err := truststore.ReadJavaStore(filepath.Join(home, name), ""); err == nil {
			return certs
		}
	}
	return nil
}
