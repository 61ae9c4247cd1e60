package operand

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// These keys of the companion Secret are stored in clusters.
const (
	companionHMACKey = "hmac-key"
	companionCAKey   = "ca-bundle.crt"
)

// ErrCompanionNeeded is wrapped when [Inject] is given no companion Secret, and
// there is a proxy's login, a CA or a merge.
var ErrCompanionNeeded = errors.New("a companion Secret is needed")

// checkNeedsNoCompanion refuses a plan that does not fit in the template. A
// merge needs the companion's key, for the revision of its credentials.
func (p *injectPlan) checkNeedsNoCompanion(options InjectOptions) error {
	var needs []string
	if slices.ContainsFunc(p.env, p.readsCompanion) {
		needs = append(needs, "the proxy's login")
	}
	if p.secret.Data[companionCAKey] != nil {
		needs = append(needs, "the trusted CAs")
	}
	if options.Merge != nil {
		needs = append(needs, "the merge")
	}
	if len(needs) == 0 {
		return nil
	}
	return fmt.Errorf("%w for %s; pass one with a namespace and a name", ErrCompanionNeeded, strings.Join(needs, " and "))
}

// newCompanion returns a companion Secret that has only the HMAC key, so that
// no password outlives its setting. It keeps the key of current, if there is
// one. For nil it returns a stand-in with no name and no key, to plan with.
func newCompanion(current *corev1.Secret) (*corev1.Secret, error) {
	if current == nil {
		return &corev1.Secret{Data: map[string][]byte{}}, nil
	}
	if current.Name == "" || current.Namespace == "" {
		return nil, errors.New("the companion Secret needs a namespace and a name")
	}
	key := bytes.Clone(current.Data[companionHMACKey])
	if len(key) < sha256.Size { // a short one could be guessed
		key = make([]byte, sha256.Size)
		rand.Read(key)
	}
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: current.Namespace, Name: current.Name},
		Type:       corev1.SecretTypeOpaque,
		Data:       map[string][]byte{companionHMACKey: key},
	}, nil
}

func checkCompanionSize(secret *corev1.Secret) error {
	size := 0
	for _, value := range secret.Data {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		return fmt.Errorf("the companion Secret would have %d bytes, and the limit is 1 MiB; trim the CA bundle, or mount it yourself and use CASkip", size)
	}
	return nil
}

// revision returns a value that changes with what the pods read at their start.
// It is an HMAC because anyone who can list pods sees it, and could test
// guesses at a password against a plain hash. Without a companion it is "",
// since all that the pods read is then in the template.
//
// Changing this encoding restarts every injected pod.
func (p *injectPlan) revision() string {
	key := p.secret.Data[companionHMACKey]
	if key == nil {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	for _, name := range slices.Sorted(maps.Keys(p.watched)) {
		fmt.Fprintf(mac, "%d:%s%d:%s", len(name), name, len(p.watched[name]), p.watched[name])
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// secretVolume returns a volume of a Secret's items, or of all its
// keys. It spells out the mode, which the API server would fill in.
func secretVolume(name, secret string, items ...corev1.KeyToPath) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: items, DefaultMode: ptr.To(corev1.SecretVolumeSourceDefaultMode)},
	}}
}

func secretName(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return secret.Name
}
