package inject

import (
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/truststore"
)

// This file has the files and variables of CAEverywhere. Java's options are in
// java.go.

const podRootsFile = addedCADir + "/" + truststore.PEMFile

// publicRoots are those of this build and not of this host, so that every
// replica of an operator writes the same Secret.
var publicRoots = sync.OnceValue(truststore.BuiltInRoots)

// outranks gives, for a CA variable, those that some client stops reading once
// it is set: requests falls back to curl's variable, and curl to OpenSSL's.
var outranks = map[string][]string{
	"REQUESTS_CA_BUNDLE": {"CURL_CA_BUNDLE"},
	"CURL_CA_BUNDLE":     {"SSL_CERT_FILE", "SSL_CERT_DIR"},
}

// hiddenRoots says what becomes of the CA variables that ours outrank all the
// same. To withhold ours for their sake would leave other clients without the CAs.
var hiddenRoots = map[string]string{
	"PIP_CERT":     "which pip ignores beside REQUESTS_CA_BUNDLE, so its CAs belong in TrustedCA",
	"SSL_CERT_DIR": "which httpx ignores beside SSL_CERT_FILE, so its CAs belong in TrustedCA",
}

// addRoots plans the public roots together with a canonical bundle's certs, in
// each form that a runtime reads. It returns the Secret's keys to mount.
//
// The revision does not cover these files. The public roots change with
// releases of this package, and an upgrade alone restarts no pod.
func (p *Plan) addRoots(bundle []byte, certs []*x509.Certificate) ([]corev1.KeyToPath, error) {
	files, err := rootsFiles(bundle, certs)
	if err != nil {
		return nil, err
	}
	for _, v := range rootsVariables() {
		p.addVariable(v.Name, v.Value)
	}
	p.java.trust = truststore.JavaOptions(addedCADir + "/" + truststore.JavaFile)
	p.hasRoots = true

	var items []corev1.KeyToPath
	for _, key := range slices.Sorted(maps.Keys(files)) {
		p.data[key] = files[key]
		items = append(items, corev1.KeyToPath{Key: key, Path: key})
	}
	return items, nil
}

// lastRoots keeps the latest result of rootsFiles. Encoding the public roots
// takes milliseconds, which a webhook would otherwise add to each new pod.
var lastRoots atomic.Pointer[encodedRoots]

type encodedRoots struct {
	bundle string
	files  map[string][]byte
}

// rootsFiles returns the files for a bundle, by key. The caller must not change
// them.
func rootsFiles(bundle []byte, extra []*x509.Certificate) (map[string][]byte, error) {
	if last := lastRoots.Load(); last != nil && last.bundle == string(bundle) {
		return last.files, nil
	}
	files, err := truststore.Files(slices.Concat(publicRoots(), extra))
	if err != nil {
		return nil, err
	}
	files[wgetKey] = []byte(truststore.WgetSetting(podRootsFile))
	lastRoots.Store(&encodedRoots{string(bundle), files})
	return files, nil
}

// rootsVariables returns the variables that point to the mounted roots.
func rootsVariables() []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, v := range truststore.Variables {
		if !v.Optional {
			env = append(env, corev1.EnvVar{Name: v.Name, Value: podRootsFile})
		}
	}
	return append(env, corev1.EnvVar{Name: "WGETRC", Value: addedCADir + "/" + wgetKey})
}

// hidesOwnRoots reports whether the planned variable with this name would make
// a client pass over one of a container's own.
func (p *Plan) hidesOwnRoots(name string, own []corev1.EnvVar) bool {
	return slices.ContainsFunc(own, func(v corev1.EnvVar) bool {
		return slices.Contains(outranks[name], v.Name) && p.namesOtherRoots(v)
	})
}

// namesOtherRoots reports whether a container's own variable gives some client
// other roots than the ones that the plan mounts.
func (p *Plan) namesOtherRoots(own corev1.EnvVar) bool {
	isCAVariable := own.Name == "SSL_CERT_DIR" ||
		slices.ContainsFunc(truststore.Variables, func(v truststore.Variable) bool { return v.Name == own.Name })
	return p.hasRoots && isCAVariable && (own.ValueFrom != nil || own.Value != "" && own.Value != podRootsFile)
}
