package inject

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
)

// smallFile is the most bytes of a trust file that one injection copies or hashes.
const smallFile = 8 << 10

// bundles are the forms of the rules' TrustedCA. Each is made when a plan first needs it.
type bundles struct {
	whole func() *bundle
	extra func() *bundle // without the public roots, which OpenShift's has too; nil if that leaves none
}

func parseBundles(text []byte) (bundles, error) {
	certs, err := trust.Parse(text)
	return bundles{
		whole: sync.OnceValue(func() *bundle { return newBundle(certs) }),
		extra: sync.OnceValue(func() *bundle {
			isPublic := func(cert *x509.Certificate) bool { return slices.ContainsFunc(PublicRoots(), cert.Equal) }
			if extra := slices.DeleteFunc(slices.Clone(certs), isPublic); len(extra) > 0 {
				return newBundle(extra)
			}
			return nil
		}),
	}, err
}

// A bundle is a set of CAs, in the forms that pods get.
type bundle struct {
	pem     *trustFile
	watched []byte // what stands for it in the revision: the PEM, or the hash of a large one

	roots  func() (map[string]*trustFile, error) // see [rootsFiles]
	hashed func() []string                       // the names by which OpenSSL looks for the CAs, sorted
}

func newBundle(certs []*x509.Certificate) *bundle {
	text := canonicalPodBundle(certs)
	b := &bundle{
		pem: &trustFile{content: text}, watched: text,
		roots:  sync.OnceValues(func() (map[string]*trustFile, error) { return rootsFiles(certs) }),
		hashed: sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(truststore.Directory(certs))) }),
	}
	if len(text) > smallFile {
		sum := sha256.Sum256(text)
		b.watched = sum[:]
	}
	return b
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

// A trustFile is a value of the companion that grows with the bundle.
type trustFile struct {
	content []byte // no caller sees it

	mu   sync.Mutex
	lent []byte
}

// lend returns the content for a Secret. The Secrets share one copy of a large file, with no room
// to append in. A caller that wipes its Secret after use wipes that copy, which is then replaced.
func (f *trustFile) lend() []byte {
	if len(f.content) <= smallFile {
		return bytes.Clone(f.content)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !bytes.HasPrefix(f.lent, f.content[:64]) {
		f.lent = slices.Clip(bytes.Clone(f.content))
	}
	return f.lent
}

// addFile plans a trust file in the companion.
func (p *Plan) addFile(key string, file *trustFile) { p.data[key], p.files[key] = file.content, file }
