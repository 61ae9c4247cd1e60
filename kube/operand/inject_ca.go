package operand

import (
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy/dialect"
)

// A CAMode says how [Inject] passes on the rules' TrustedCA. Without a
// TrustedCA, no mode changes what the containers trust.
type CAMode string

const (
	// CAAdd is the default, and trusts the bundle beside the image's roots. Of
	// the known runtimes only Go and Node can be told so; for the others, the
	// bundle is mounted and is reported as an omission.
	CAAdd CAMode = ""

	// CAEverywhere makes every common runtime trust the bundle and the public
	// roots, which are Mozilla's and take the place of the image's. With or
	// without a bundle, it also gives the route to Java and Node, which ignore
	// the proxy variables. Java's options go before a container's own
	// JAVA_TOOL_OPTIONS, and never have the proxy's password.
	CAEverywhere CAMode = "everywhere"

	// CAReplace trusts the bundle in place of the image's roots, and mounts it
	// where OpenShift does. It is for a bundle that has the public roots too,
	// as OpenShift's has.
	CAReplace CAMode = "replace"

	// CASkip leaves the containers' trust alone.
	CASkip CAMode = "skip"
)

const (
	injectedCAVolume = "wayout-ca"

	addedCADir    = "/etc/wayout/ca"
	replacedCADir = "/etc/pki/ca-trust/extracted/pem"

	// SSL_CERT_DIR takes the place of the default directories, so they are repeated.
	imageCertDirs = "/etc/ssl/certs:/etc/pki/tls/certs"
)

// addCA plans the volume that holds the bundle, and the variables that point to
// it.
func (p *injectPlan) addCA(bundle []byte, options InjectOptions) error {
	if !slices.Contains([]CAMode{CAAdd, CAEverywhere, CAReplace, CASkip}, options.CA) {
		return fmt.Errorf("the CA mode %q is not CAAdd, CAEverywhere, CAReplace or CASkip", options.CA)
	}
	if len(bundle) == 0 || options.CA == CASkip {
		return nil
	}
	bundle, err := canonicalPodBundle(bundle)
	if err != nil {
		return fmt.Errorf("the trusted CA bundle: %w", err)
	}

	dir, file := addedCADir, companionCAKey
	var roots []corev1.KeyToPath
	switch {
	case options.CA == CAEverywhere:
		roots, err = p.addRoots(bundle)
		if err != nil {
			return fmt.Errorf("the trusted CA bundle: %w", err)
		}
	case options.CA == CAReplace:
		dir, file = replacedCADir, "tls-ca-bundle.pem"
		p.addVariable("SSL_CERT_FILE", dir+"/"+file)
		p.addVariable("REQUESTS_CA_BUNDLE", dir+"/"+file)
		p.addVariable("GIT_SSL_CAINFO", dir+"/"+file)
		if options.Runtime == "" || options.Runtime == dialect.Wget {
			p.omitCA(fmt.Sprintf("wget may ignore SSL_CERT_FILE, as Debian's does; run it with --ca-certificate=%s/%s, or use CAEverywhere", dir, file))
		}
		if options.Runtime == "" || options.Runtime == dialect.Java {
			p.omitCA(fmt.Sprintf("Java reads no PEM bundle; import %s/%s into its trust store, or use CAEverywhere", dir, file))
		}
	case options.Runtime == "" || options.Runtime == dialect.Go:
		p.addVariable("SSL_CERT_DIR", dir+":"+imageCertDirs)
		if options.Runtime == "" {
			p.omitCA("only Go and Node will trust it, and curl, wget, git, Python and Java will not; use CAEverywhere, or set Runtime if the containers run only Go or Node")
		}
	case options.Runtime != dialect.Node:
		p.omitCA(fmt.Sprintf("%s cannot be told to add roots to its own; load %s/%s in the program, or use CAEverywhere", options.Runtime, dir, file))
	}
	if options.CA != CAEverywhere {
		p.addVariable("NODE_EXTRA_CA_CERTS", dir+"/"+file)
	}

	p.secret.Data[companionCAKey] = bundle
	p.watched["ca"] = bundle
	// Only these keys are mounted: the others are the proxy's password and the HMAC key.
	items := append([]corev1.KeyToPath{{Key: companionCAKey, Path: file}}, roots...)
	p.volumes = append(p.volumes, secretVolume(injectedCAVolume, p.secret.Name, items...))
	p.mounts = append(p.mounts, plannedMount{injectedCAVolume, dir, options.Containers})
	return nil
}

// omitCA reports a client that will not trust the mounted bundle.
func (p *injectPlan) omitCA(why string) {
	p.omit(dialect.OmissionTrustedCA, "TrustedCA", why)
}

// canonicalPodBundle writes each certificate once, in a fixed order and in PEM
// that every client reads. A new comment then restarts nothing, and a private
// key pasted into the bundle reaches no pod.
func canonicalPodBundle(bundle []byte) ([]byte, error) {
	certs, err := trust.Parse(bundle)
	if err != nil {
		return nil, err
	}
	blocks := make([]string, len(certs))
	for i, cert := range certs {
		blocks[i] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	slices.Sort(blocks)
	return []byte(strings.Join(slices.Compact(blocks), "")), nil
}
