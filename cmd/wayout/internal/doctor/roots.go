package doctor

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/wayout/wayout/cmd/internal/containerfiles"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/truststore"
)

// roots reports whether a client trusts a CA.
type roots func(*x509.Certificate) bool

// rootsOf returns roots that know a CA by its name and key, which a renewal keeps.
func rootsOf(lists ...[]*x509.Certificate) roots {
	type identity struct{ name, key string }
	known := map[identity]bool{}
	for _, c := range slices.Concat(lists...) {
		known[identity{string(c.RawSubject), string(c.RawSubjectPublicKeyInfo)}] = true
	}
	return func(ca *x509.Certificate) bool {
		return known[identity{string(ca.RawSubject), string(ca.RawSubjectPublicKeyInfo)}]
	}
}

// A client is another program, and the CAs that it trusts beside the public ones.
type client struct {
	name     string
	programs []string // one of these is on the PATH if it is installed
	reads    string   // where it looks for CAs, for messages
	trusts   roots
}

// A trustView is who trusts what, in one environment. A client reads the first of
// its files that is set, and its directories:
//
//	client    file                                                      directories
//	Go        SSL_CERT_FILE, the system's                               all of SSL_CERT_DIR, or the system's
//	curl      CURL_CA_BUNDLE, SSL_CERT_FILE, the system's               rehashed; CURL_CA_BUNDLE hides SSL_CERT_DIR
//	urllib    SSL_CERT_FILE, the system's                               rehashed
//	requests  REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, certifi's             none
//	httpx     SSL_CERT_FILE, certifi's                                  a rehashed SSL_CERT_DIR, with no SSL_CERT_FILE
//	Java      javax.net.ssl.trustStore, its jssecacerts, its cacerts    none
//
// A rehashed directory counts only for the names that "openssl rehash" makes.
type trustView struct {
	public  roots
	bundled roots // by the system's bundle
	golang  roots
	clients []client

	// unsure are the clients that fall back to a certifi that was not found. A
	// distribution's reads the system's bundle, and PyPI's only the public roots.
	unsure []string

	noPython bool // Python is known not to be installed

	// added are the CAs that the variables give Go beside the system's and the public ones.
	added []*x509.Certificate
}

// readTrust reads the files that Go, curl, Python and Java would.
func readTrust(env environ.List, own System) trustView {
	system := own.bundle()
	// bundle reads the first of some variables that is set, or else returns fallback.
	bundle := func(fallback []*x509.Certificate, names ...string) []*x509.Certificate {
		for _, name := range names {
			if path := env.Get(name); path != "" {
				certs, _ := readVariable(own.Files, name, path) // caFileWarnings reports a fault.
				return certs
			}
		}
		return fallback
	}
	systemDirs, dirs := own.certDirs(nil), own.certDirs(env)
	hashed := readCertDirs(own.Files, dirs, hashedName)
	curlHashed := hashed
	if env.Get("CURL_CA_BUNDLE") != "" {
		curlHashed = readCertDirs(own.Files, own.dirs()[0], hashedName)
	}
	python := []string{"python3", "python"}
	certifi := readCertifi(own.Files, findProgram(env.Get("PATH"), python...))
	httpxCerts := certifi
	if dirs := env.Get("SSL_CERT_DIR"); dirs != "" {
		httpxCerts = readCertDirs(own.Files, dirs, hashedName)
	}
	clients := []client{
		{"curl", []string{"curl"}, "CURL_CA_BUNDLE", rootsOf(bundle(system, "CURL_CA_BUNDLE", "SSL_CERT_FILE"), curlHashed)},
		{"urllib", python, "SSL_CERT_FILE", rootsOf(bundle(system, "SSL_CERT_FILE"), hashed)},
		{"requests", python, "REQUESTS_CA_BUNDLE", rootsOf(bundle(certifi, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))},
		{"httpx", python, "SSL_CERT_FILE", rootsOf(bundle(httpxCerts, "SSL_CERT_FILE"))},
		{"Java", []string{"java"}, "-D" + javaStoreProperty, javaRoots(env, own.Files)},
	}
	if runtime.GOOS != "linux" {
		clients = clients[2:] // curl and urllib may ask the system, whose roots are in no file.
	}

	goCerts := slices.Concat(bundle(system, "SSL_CERT_FILE"), readCertDirs(own.Files, dirs, anyName))
	view := trustView{
		public:  rootsOf(truststore.BuiltInRoots()),
		bundled: rootsOf(system),
		golang:  rootsOf(goCerts),
		clients: installed(clients, env.Get("PATH"), own.OwnPath),
	}
	view.noPython = own.OwnPath && findProgram(env.Get("PATH"), python...) == ""
	if certifi == nil && env.Get("REQUESTS_CA_BUNDLE")+env.Get("CURL_CA_BUNDLE") == "" {
		view.unsure = append(view.unsure, "requests")
	}
	if certifi == nil && env.Get("SSL_CERT_FILE")+env.Get("SSL_CERT_DIR") == "" {
		view.unsure = append(view.unsure, "httpx")
	}
	// A system's own roots may be there for any reason, so only a chain tells
	// that one of them matters.
	inSystem := rootsOf(system, readCertDirs(own.Files, systemDirs, anyName))
	seen := map[string]bool{}
	for _, cert := range goCerts {
		if cert.IsCA && !view.public(cert) && !inSystem(cert) && !seen[string(cert.Raw)] {
			seen[string(cert.Raw)] = true
			view.added = append(view.added, cert)
		}
	}
	return view
}

// readCertifi returns the roots of the certifi that pip has put beside a Python, or nil.
func readCertifi(view containerfiles.View, python string) []*x509.Certificate {
	found, _ := filepath.Glob(filepath.Join(python, "../../lib/python3*/site-packages/certifi/cacert.pem"))
	if python == "" || len(found) != 1 {
		return nil
	}
	certs, _ := readCertFile(view.Locate(found[0]))
	return certs
}

// installed returns the clients that are on a PATH. If none is, doctor may be in
// a container of its own beside the real one, so it returns them all, unless the
// PATH is certain.
func installed(clients []client, path string, certain bool) []client {
	found := slices.DeleteFunc(slices.Clone(clients), func(c client) bool { return findProgram(path, c.programs...) == "" })
	if len(found) == 0 && !certain {
		return clients
	}
	return found
}

// findProgram returns the first of some programs on a PATH, or "".
func findProgram(path string, names ...string) string {
	for _, dir := range filepath.SplitList(path) {
		for _, name := range names {
			for _, file := range []string{filepath.Join(dir, name), filepath.Join(dir, name+".exe")} {
				if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
					return file
				}
			}
		}
	}
	return ""
}

// addedCAWarnings warns of the CAs that Go was given and other clients were not.
// It needs no connection: behind a proxy, such a CA is most likely the proxy's.
func (v trustView) addedCAWarnings() []Warning {
	var warnings []Warning
	for _, ca := range v.added {
		for _, w := range v.unsharedWarnings([]*x509.Certificate{ca}) {
			// A whole bundle may be missing, and one of its CAs is enough to say so.
			if !slices.ContainsFunc(warnings, func(seen Warning) bool { return slices.Equal(seen.Clients, w.Clients) }) {
				warnings = append(warnings, w)
			}
		}
	}
	return warnings
}

// judgeChain makes r warn of the clients that will refuse a chain that doctor has
// verified. A CA that only --ca-file gave is the user's own business, unless
// the proxy is seen to sign with it.
func (v trustView) judgeChain(r *Result, chain []*x509.Certificate, intercepted bool) {
	if slices.ContainsFunc(chain, v.public) {
		return
	}
	if intercepted || slices.ContainsFunc(chain, v.golang) {
		r.Warnings = v.unsharedWarnings(chain)
		for _, c := range v.clients {
			if v.cannotTell(c, chain) {
				r.NotChecked = append(r.NotChecked, "whether "+c.name+" reads the system's CAs or needs "+c.reads)
			}
		}
	}
	if !v.noPython {
		r.Warnings = append(r.Warnings, strictWarnings(chain)...)
	}
}

// cannotTell reports whether a client's trust in a chain depends on who packaged it.
func (v trustView) cannotTell(c client, chain []*x509.Certificate) bool {
	return slices.Contains(v.unsure, c.name) && slices.ContainsFunc(chain, v.bundled)
}

// unsharedWarnings warns of the clients that trust no certificate of a chain.
func (v trustView) unsharedWarnings(chain []*x509.Certificate) []Warning {
	var names, settings []string
	for _, c := range v.clients {
		if slices.ContainsFunc(chain, c.trusts) || v.cannotTell(c, chain) {
			continue
		}
		names = append(names, c.name)
		if !slices.Contains(settings, c.reads) {
			settings = append(settings, c.reads)
		}
	}
	if len(names) == 0 {
		return nil
	}
	trusting := "Go"
	if !slices.ContainsFunc(chain, v.golang) {
		trusting = "doctor, with --ca-file,"
		names = append([]string{"Go"}, names...)
	}
	summary := fmt.Sprintf("%s trusts the CA %q, but %s will refuse what it signs", trusting, chain[len(chain)-1].Subject, inWords(names))
	return []Warning{{
		Code: caNotSharedCode, Clients: names, Summary: summary,
		Fix: `run them under "wayout exec --trust FILE", or have wayout inject the pod with the CA; ` +
			"by hand, give the CA and the public roots in " + inWords(settings),
	}}
}
