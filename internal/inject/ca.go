package inject

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy/dialect"
)

// A CAMode is one of operand's, which describes each.
type CAMode string

// The ways to pass on the rules' TrustedCA. With none, the runtime decides.
const (
	CAAdd        CAMode = "add"
	CAEverywhere CAMode = "everywhere"
	CAReplace    CAMode = "replace"
	CASkip       CAMode = "skip"
)

const (
	caVolume = "wayout-ca"

	addedCADir    = sidecar.MountDir
	replacedCADir = "/etc/pki/ca-trust/extracted/pem"

	// SSL_CERT_DIR takes the place of the default directories, so they are repeated.
	imageCertDirs = "/etc/ssl/certs:/etc/pki/tls/certs"
)

// addCA plans the volume that holds the bundle, and the variables that point to
// it.
func (p *Plan) addCA() error {
	options, bundle := p.options, p.rules.Config().TrustedCA
	if !slices.Contains([]CAMode{"", CAAdd, CAEverywhere, CAReplace, CASkip}, options.CA) {
		return fmt.Errorf("the CA mode %q is not CAAdd, CAEverywhere, CAReplace or CASkip", options.CA)
	}
	if len(bundle) == 0 || options.CA == CASkip && !p.HasRelay() {
		return nil
	}
	certs, err := trust.Parse(bundle)
	if err != nil {
		return fmt.Errorf("the trusted CA bundle: %w", err)
	}
	switch options.CA {
	case CASkip: // The relay still has to trust an https:// proxy.
		p.data[CAKey] = canonicalPodBundle(certs)
		return nil
	case CAEverywhere:
		return p.addRoots(certs)
	}

	dir, file := addedCADir, CAKey
	switch {
	case options.CA == CAReplace:
		dir, file = replacedCADir, "tls-ca-bundle.pem"
		p.addVariable("SSL_CERT_FILE", dir+"/"+file)
		p.addVariable("REQUESTS_CA_BUNDLE", dir+"/"+file)
		p.addVariable("GIT_SSL_CAINFO", dir+"/"+file)
		if options.Runtime == "" || options.Runtime == dialect.Wget {
			p.omitCA("wget may ignore SSL_CERT_FILE, as Debian's does",
				"run it with --ca-certificate="+dir+"/"+file+", or use CAEverywhere")
		}
		if options.Runtime == "" || options.Runtime == dialect.Java {
			p.omitCA("Java reads no PEM bundle", "import "+dir+"/"+file+" into its trust store, or use CAEverywhere")
		}
	case options.Runtime == "" || options.Runtime == dialect.Go:
		p.addVariable("SSL_CERT_DIR", dir+":"+imageCertDirs)
		if options.Runtime == "" {
			p.omitCA("only Go and Node will trust it, and curl, wget, git, Python and Java will not",
				"leave out CAAdd, or set Runtime if the containers run only Go or Node")
		}
	case options.Runtime != dialect.Node:
		p.omitCA(string(options.Runtime)+" cannot be told to add roots to its own",
			"load "+dir+"/"+file+" in the program, or use CAEverywhere")
	}
	p.addVariable("NODE_EXTRA_CA_CERTS", dir+"/"+file)
	p.addBundle(certs, dir)
	p.volumes = append(p.volumes, secretVolume(caVolume, "", corev1.KeyToPath{Key: CAKey, Path: file}))
	return nil
}

// addBundle stores the CAs, and plans the mount of the volume that shows them. That
// must list its keys, since the Secret has the proxy's password too.
func (p *Plan) addBundle(certs []*x509.Certificate, dir string) {
	p.data[CAKey] = canonicalPodBundle(certs)
	p.watched["ca"] = p.data[CAKey]
	p.mounts = append(p.mounts, plannedMount{caVolume, dir, p.options.Containers})
}

// omitCA reports a client that will not trust the mounted bundle.
func (p *Plan) omitCA(why, advice string) {
	p.omit(dialect.OmissionTrustedCA, "TrustedCA", advice, "%s", why)
}

// canonicalPodBundle writes each certificate once, in a fixed order and in PEM
// that every client reads. A new comment then restarts nothing, and a private
// key pasted into the bundle reaches no pod.
func canonicalPodBundle(certs []*x509.Certificate) []byte {
	blocks := make([]string, len(certs))
	for i, cert := range certs {
		blocks[i] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	slices.Sort(blocks)
	return []byte(strings.Join(slices.Compact(blocks), ""))
}
