package inject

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
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/truststore"
)

// ErrCompanionNeeded is operand.ErrCompanionNeeded.
var ErrCompanionNeeded = errors.New("a companion Secret is needed")

// Data returns what the plan keeps in a companion Secret, but for [RevisionKey].
func (p *Plan) Data() map[string][]byte {
	data := maps.Clone(p.data)
	for key, value := range data {
		data[key] = bytes.Clone(value)
	}
	return data
}

// fileKeys are the keys of an operator's companion that are no variables.
var fileKeys = []string{RevisionKey, CAKey, wgetKey, truststore.PEMFile, truststore.JavaFile, sidecar.SettingsKey}

// IsCompanionKey reports whether a key is one that some plan writes, or wrote.
// Any other key in a companion is someone else's.
func IsCompanionKey(key string) bool {
	others := []string{nodeProxySwitch, sidecar.Krb5ConfKey}
	return IsRetiredWithSettings(key) || isCAVariable(key) || slices.Contains(slices.Concat(fileKeys, joinedVariables, others), key)
}

// IsRetiredWithSettings reports whether a companion's key must go once the plan
// lacks it, whoever wrote it last, so that no password outlives its setting.
func IsRetiredWithSettings(key string) bool {
	return isProxyURL(key) || key == sidecar.SettingsKey || key == sidecar.KeytabKey || key == UnusedKey
}

func isProxyURL(name string) bool {
	return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy"}, strings.ToLower(name))
}

// Key returns the revision's key in a companion's data, or else a new one.
func Key(data map[string][]byte) []byte {
	key := bytes.Clone(data[RevisionKey])
	if len(key) < sha256.Size { // a short one could be guessed
		key = make([]byte, sha256.Size)
		rand.Read(key)
	}
	return key
}

// keySeed never leaves the process.
var keySeed = sync.OnceValue(func() []byte { return Key(nil) })

// keyFor returns a companion's key. One that has none may be a cache's miss, so it gets the
// key that these rules last saw in it, or else the one that this process always makes for its name.
func (p *Plan) keyFor(companion *corev1.Secret) []byte {
	name, seen := companion.Namespace+"/"+companion.Name, derivedFrom(p.rules).keys
	if key := companion.Data[RevisionKey]; len(key) >= sha256.Size {
		seen.Add(name, string(key))
		return bytes.Clone(key)
	}
	last, _ := seen.Get(name)
	if key, ok := last.(string); ok {
		return []byte(key)
	}
	mac := hmac.New(sha256.New, keySeed())
	mac.Write([]byte(name))
	return mac.Sum(nil)
}

// newCompanion returns the companion as it should be. Of current's data it keeps
// only the key, so that no password outlives its setting.
func (p *Plan) newCompanion(current *corev1.Secret) (*corev1.Secret, error) {
	if current == nil {
		return nil, p.checkNeedsNoCompanion()
	}
	if m := p.options.Merge; m != nil {
		if err := m.checkCompanion(current); err != nil {
			return nil, err
		}
	}
	if relay := p.options.Relay; relay != nil && relay.LoginSecret == current.Name {
		return nil, fmt.Errorf("the relay's login is in the Secret %q, which the companion Secret would overwrite; "+
			"give the companion another name", current.Name)
	}
	data := map[string][]byte{RevisionKey: p.keyFor(current)}
	for key, value := range p.data {
		if file := p.files[key]; file != nil {
			data[key] = file.lend()
		} else {
			data[key] = bytes.Clone(value)
		}
	}
	return newSecret(current.Namespace, current.Name, data), nil
}

func newSecret(namespace, name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Type:       corev1.SecretTypeOpaque,
		Data:       data,
	}
}

// checkSize refuses a plan whose data, with the key, fits in no Secret.
func (p *Plan) checkSize() error {
	size := sha256.Size
	for _, value := range p.data {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		return fmt.Errorf("the companion Secret would have %d bytes, and the limit is 1 MiB; "+
			"trim the CA bundle, or leave it out and mount it yourself", size)
	}
	return nil
}

// checkNeedsNoCompanion refuses a plan that does not fit in the template. A
// merge needs the companion's key, for the revision of its credentials.
func (p *Plan) checkNeedsNoCompanion() error {
	var needs []string
	if p.hasLoginVariable() {
		needs = append(needs, "the proxy's login")
	}
	if p.HasRelay() {
		needs = append(needs, "the relay's settings")
	}
	if p.data[CAKey] != nil {
		needs = append(needs, "the trusted CAs")
	}
	if p.options.Merge != nil {
		needs = append(needs, "the merge")
	}
	if len(needs) == 0 {
		return nil
	}
	return fmt.Errorf("%w for %s; pass one with a namespace and a name", ErrCompanionNeeded, strings.Join(needs, " and "))
}

func (p *Plan) hasLoginVariable() bool {
	return slices.ContainsFunc(p.env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil })
}

// Revision returns a value that changes with what the pods read at their start.
// It is an HMAC because anyone who can list pods sees it, and could test
// guesses at a password against a plain hash. Without a companion it is "",
// since all that the pods read is then in the template. So is an empty plan's.
//
// An operator may read its companion from a cache, so its revision takes the key only
// if it covers something to guess: a login in a variable, or a merge's credentials.
//
// Changing this encoding restarts every injected pod.
func (p *Plan) Revision(companion *corev1.Secret) string {
	if companion == nil || p.Empty() {
		return ""
	}
	var key []byte
	if p.options.Foreign || p.hasLoginVariable() || p.options.Merge != nil {
		key = companion.Data[RevisionKey]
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
		Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: items, DefaultMode: new(corev1.SecretVolumeSourceDefaultMode)},
	}}
}

// SecretName returns the name of a Secret that may be nil.
func SecretName(secret *corev1.Secret) string {
	if secret == nil {
		return ""
	}
	return secret.Name
}
