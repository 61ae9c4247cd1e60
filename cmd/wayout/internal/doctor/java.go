package doctor

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/truststore"
)

const javaStoreProperty = "javax.net.ssl.trustStore"

// javaRoots returns what a JVM trusts, unless its command line names a store.
func javaRoots(env environ.List, view containerfiles.View) roots {
	paths := []string{env.JavaProperty(javaStoreProperty)}
	if home := javaHome(env, view); home != "" {
		for _, name := range []string{"jssecacerts", "cacerts"} {
			paths = append(paths, view.Locate(filepath.Join(home, "lib/security", name)))
		}
	}
	// Java takes the first that exists, and says nothing of the others.
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil || path == "NONE" {
			store, _ := readJavaStore(path, env) // caFileWarnings reports a fault.
			return store
		}
	}
	return rootsOf(nil)
}

// javaHome returns the directory of the Java on the PATH, or else JAVA_HOME.
func javaHome(env environ.List, view containerfiles.View) string {
	if java := findProgram(env.Get("PATH"), "java"); java != "" {
		if target, err := view.EvalSymlinks(java); err == nil {
			return filepath.Dir(filepath.Dir(target))
		}
	}
	return env.Get("JAVA_HOME")
}

// readJavaStore reads a trust store. One that Java may understand, though
// wayout does not, is taken to hold every CA, so that nothing is said of it.
func readJavaStore(path string, env environ.List) (roots, error) {
	unknown := func(*x509.Certificate) bool { return true }
	kind := strings.ToUpper(env.JavaProperty(javaStoreProperty + "Type"))
	if path == "NONE" || !slices.Contains([]string{"", "PKCS12", "JKS"}, kind) {
		return unknown, nil
	}
	data, err := readNonEmpty(path)
	if err != nil {
		return rootsOf(nil), err
	}
	password := env.JavaProperty(javaStoreProperty + "Password")
	certs, err := truststore.ReadJavaStore(path, password, nil)
	if err != nil {
		if _, _, _, notKeys := pkcs12.DecodeChain(data, password); notKeys == nil {
			return unknown, nil // A key store may serve as a trust store too.
		}
	}
	if err == nil && len(certs) == 0 {
		err = fmt.Errorf("%s holds no certificate", path)
	}
	return rootsOf(certs), err
}
