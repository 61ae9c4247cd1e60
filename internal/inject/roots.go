package inject

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/truststore"
)

// This file has the files and variables of CAEverywhere. Java's options are in
// java.go. Wherever a client has a setting that adds to its image's roots, that is
// the one used. The others get the public roots and the extra CAs in one file.

const (
	podRootsFile = addedCADir + "/" + sidecar.RootsFile

	// podCertDirs is read by OpenSSL, and so by Python, and by Go. They find the image's roots in the other directories.
	podCertDirs = addedCADir + "/" + sidecar.SystemDirs

	// maxHashed bounds the CAs that a Secret's volume shows under their hashed names.
	// Each such file is the whole bundle, so that it needs no key of its own.
	maxHashed = 24
)

// PublicRoots are those of this build and not of this host, so that every
// replica of an operator writes the same Secret. Only tests replace them.
var PublicRoots = sync.OnceValue(truststore.BuiltInRoots)

// replacingVariables name a bundle that takes the place of the system's.
var replacingVariables = []string{
	"REQUESTS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
}

// hiddenRoots says what becomes of the CA variables that ours outrank all the
// same. To withhold ours for their sake would leave other clients without the CAs.
var hiddenRoots = map[string]string{
	"SSL_CERT_DIR": "which httpx ignores beside SSL_CERT_FILE, so its CAs belong with the proxy's",
	"PIP_CERT":     "which pip ignores beside REQUESTS_CA_BUNDLE, so its CAs belong with the proxy's",
}

// addRoots plans the public roots together with the extra CAs, in each form that a
// runtime reads. The relay makes the files; without it, they are in the Secret.
//
// The revision does not cover the public roots. They change with releases of this
// package, and an upgrade alone restarts no pod.
func (p *Plan) addRoots(extra *bundle) error {
	if extra == nil {
		return nil
	}
	p.addBundle(extra, addedCADir)
	// Java finds a store's type by itself. If told ours, Java 8 could not open a program's own JKS.
	p.hasRoots, p.java.trust = true, []string{"-Djavax.net.ssl.trustStore=" + addedCADir + "/" + sidecar.JavaFile}
	p.addVariable("SSL_CERT_DIR", podCertDirs)
	// An image's own value of these would keep curl and httpx from the directories.
	p.addVariable("SSL_CERT_FILE", podRootsFile)
	p.addVariable("CURL_CA_BUNDLE", podRootsFile)
	p.addVariable("GIT_SSL_CAPATH", addedCADir)
	p.addVariable("NODE_EXTRA_CA_CERTS", addedCADir+"/"+sidecar.ExtraFile)
	p.addVariable("WGETRC", addedCADir+"/"+sidecar.WgetFile)
	p.addVariable("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", podRootsFile)
	p.addVariable("HTTPLIB2_CA_CERTS", podRootsFile)
	if p.HasRelay() {
		p.addVariable("REQUESTS_CA_BUNDLE", addedCADir+"/"+sidecar.RequestsFile)
		p.addRelayVolume(memoryVolume(caVolume), sidecar.TrustDir)
		return nil
	}
	p.addVariable("REQUESTS_CA_BUNDLE", podRootsFile)

	files, err := extra.roots()
	if err != nil {
		return fmt.Errorf("the trusted CA bundle: %w", err)
	}
	items := []corev1.KeyToPath{{Key: CAKey, Path: CAKey}, {Key: CAKey, Path: sidecar.SystemDirs + "/" + CAKey}}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		p.addFile(key, files[key])
		items = append(items, corev1.KeyToPath{Key: key, Path: key})
	}
	if hashed := extra.hashed(); len(hashed) > maxHashed {
		p.addVariable("GIT_SSL_CAINFO", podRootsFile)
	} else {
		for _, name := range hashed {
			items = append(items, corev1.KeyToPath{Key: CAKey, Path: name})
		}
	}
	p.volumes = append(p.volumes, secretVolume(caVolume, "", items...))
	return nil
}

// rootsFiles returns, by key, the files that have the public roots beside some extra CAs.
func rootsFiles(extra []*x509.Certificate) (map[string]*trustFile, error) {
	files, err := truststore.Files(slices.Concat(PublicRoots(), extra))
	if err != nil {
		return nil, err
	}
	files[wgetKey] = []byte(truststore.WgetSetting(podRootsFile))
	byKey := map[string]*trustFile{}
	for key, content := range files {
		byKey[key] = &trustFile{content: content}
	}
	return byKey, nil
}

// isCAVariable reports whether a variable tells some client which CAs to trust.
func isCAVariable(name string) bool {
	return name == "SSL_CERT_DIR" || name == "GIT_SSL_CAPATH" || name == "WGETRC" ||
		slices.ContainsFunc(truststore.Variables, func(v truststore.Variable) bool { return v.Name == name })
}

// besideOwnRoots changes the wanted variables so that no client passes over the CAs that a
// container mounts or names, and as many as can be still get ours.
func (p *Plan) besideOwnRoots(wanted, own []corev1.EnvVar, roots ownRoots) []corev1.EnvVar {
	find := func(name string) (corev1.EnvVar, bool) {
		if i := lastOwnVariable(own, name); i >= 0 && p.namesOtherRoots(own[i]) {
			return own[i], true
		}
		return corev1.EnvVar{}, false
	}
	remove := func(names ...string) {
		wanted = slices.DeleteFunc(wanted, func(v corev1.EnvVar) bool { return slices.Contains(names, v.Name) })
	}
	add := func(name, value string) {
		if remove(name); !slices.ContainsFunc(own, hasName(name)) {
			wanted = append(wanted, corev1.EnvVar{Name: name, Value: value})
		}
	}
	if roots.pem {
		remove(replacingVariables...)
	}
	file, hasFile := find("SSL_CERT_FILE")
	_, hasDirs := find("SSL_CERT_DIR")
	switch _, hasCurls := find("CURL_CA_BUNDLE"); {
	case hasCurls: // to which requests falls back
		remove("REQUESTS_CA_BUNDLE")
	case hasDirs:
		remove("CURL_CA_BUNDLE")
	case hasFile && !roots.pem && file.ValueFrom == nil && !strings.Contains(file.Value, "$"):
		add("CURL_CA_BUNDLE", file.Value) // curl passes over SSL_CERT_FILE beside SSL_CERT_DIR
	case hasFile:
		remove("CURL_CA_BUNDLE", "SSL_CERT_DIR")
	}
	return wanted
}

// namesOtherRoots reports whether a container's own variable gives some client
// other roots than the ones that the plan mounts.
func (p *Plan) namesOtherRoots(own corev1.EnvVar) bool {
	return p.hasRoots && isCAVariable(own.Name) && (own.ValueFrom != nil || own.Value != "" && !strings.HasPrefix(own.Value, addedCADir))
}
