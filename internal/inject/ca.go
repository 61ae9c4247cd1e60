package inject

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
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
func (p *Plan) addCA(d *derived) error {
	options := p.options
	if !slices.Contains([]CAMode{"", CAAdd, CAEverywhere, CAReplace, CASkip}, options.CA) {
		return fmt.Errorf("the CA mode %q is not CAAdd, CAEverywhere, CAReplace or CASkip", options.CA)
	}
	if !d.hasCA || options.CA == CASkip && !p.HasRelay() {
		return nil
	}
	bundles, err := d.bundles()
	if err != nil {
		return fmt.Errorf("the trusted CA bundle: %w", err)
	}
	switch options.CA {
	case CASkip: // The relay still has to trust an https:// proxy.
		p.addFile(CAKey, bundles.whole().pem)
		return nil
	case CAEverywhere:
		return p.addRoots(bundles.extra())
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
	p.addBundle(bundles.whole(), dir)
	p.volumes = append(p.volumes, secretVolume(caVolume, "", corev1.KeyToPath{Key: CAKey, Path: file}))
	return nil
}

// addBundle stores the CAs, and plans the mount of the volume that shows them. That
// must list its keys, since the Secret has the proxy's password too.
func (p *Plan) addBundle(b *bundle, dir string) {
	p.addFile(CAKey, b.pem)
	p.watched["ca"] = b.watched
	p.mounts = append(p.mounts, plannedMount{volume: caVolume, path: dir})
}

// omitCA reports a client that will not trust the mounted bundle.
func (p *Plan) omitCA(why, advice string) {
	p.omit(dialect.OmissionTrustedCA, "TrustedCA", advice, "%s", why)
}
