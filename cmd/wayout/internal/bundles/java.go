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
		// People add their own CAs to a JDK with keytool. Build tools take the one in
		// JAVA_HOME, and a shell takes the one on the PATH.
		own = slices.Concat(rootsOfJDK(env.Get("JAVA_HOME")), rootsOfJDK(jdkOnPath()))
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

// jdkOnPath returns the home of the java command, or "" if there is none.
func jdkOnPath() string {
	java, err := exec.LookPath("java")
	if err != nil {
		return ""
	}
	java, err = filepath.EvalSymlinks(java)
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(java))
}

// rootsOfJDK returns the default roots of the JDK in home, or nil if it finds none.
func rootsOfJDK(home string) []*x509.Certificate {
	if home == "" {
		return nil
	}
	stores := []string{"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/jssecacerts", "jre/lib/security/cacerts"}
	for _, name := range stores {
		if certs, err := truststore.ReadJavaStore(filepath.Join(home, name), ""); err == nil {
			return certs
		}
	}
	return nil
}
