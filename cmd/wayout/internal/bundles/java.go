package bundles

import (
	"crypto/x509"
	"errors"
	"slices"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

const javaStoreProperty = "javax.net.ssl.trustStore"

// addJava adds a trust store that has what the store in Java's options has or,
// if they name none, what the system and the JDK's own have.
func (s *Set) addJava() error {
	var own []*x509.Certificate
	switch path := s.env.JavaProperty(javaStoreProperty); {
	case path == "NONE":
		return errors.New("cannot keep the CAs that Java trusts: " + javaStoreProperty + " is NONE, so they are in no file")
	case s.hasContent(javaStoreProperty, path):
		var err error
		if own, err = truststore.ReadJavaStore(path, s.env.JavaProperty(javaStoreProperty+"Password"), s.known); err != nil {
			return cannotKeep(javaStoreProperty, err)
		}
	default:
		// People add their own CAs to a JDK with keytool. Build tools take the one in
		// JAVA_HOME, and a shell takes the one on the PATH.
		own = slices.Concat(trust.Readable(s.system), s.rootsOfJDK(s.env.Get("JAVA_HOME")), s.rootsOfJDK(installRoot("java")))
	}
	// Java may refuse a certificate that Go cannot read, and then the whole store.
	store, err := truststore.JavaStore(slices.Concat(own, trust.Readable(s.extra)))
	if err != nil {
		return err
	}
	for _, option := range truststore.JavaOptions(s.add(".p12", store, 0o644)) {
		s.JavaOptions = append(s.JavaOptions, environ.QuoteJavaOption(option))
	}
	return nil
}

// rootsOfJDK returns the default roots of the JDK in home, or nil if it finds none.
func (s *Set) rootsOfJDK(home string) []*x509.Certificate {
	stores := []string{"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/jssecacerts", "jre/lib/security/cacerts"}
	for _, name := range stores {
		// keytool encrypts a PKCS #12 store that it makes, and this is the password of cacerts.
		if certs, err := truststore.ReadJavaStore(under(home, name), "changeit", s.known); err == nil {
			return certs
		}
	}
	return nil
}
