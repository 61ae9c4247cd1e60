package inject

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/truststore"
)

// These are stored in clusters. A change to the salt or to the number of rounds
// restarts every injected pod.
const (
	companionLabel = "wayout.dev/companion" // "true" on the Secrets that this package writes

	keySalt   = "wayout.dev/revision"
	keyRounds = 600_000
)

// A companion is a Secret, and the workloads that share it. They share because
// the public roots are so large that a Helm release can hold only two copies.
type companion struct {
	namespace, name string
	forHooks        bool
	existing        *object // nil unless an earlier run put it in the input
	workloads       []*workload

	key  []byte
	data map[string][]byte // once a workload is injected
}

// input returns the Secret to inject with. It is nil for a workload that is left alone.
func (c *companion) input() *corev1.Secret {
	if c == nil {
		return nil
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: c.name}, Data: map[string][]byte{engine.RevisionKey: c.key}}
}

// assignCompanions gives a companion to each workload that is to be injected.
// A workload keeps the one that it has in the input. The others get one for each
// namespace, and another for the Helm hooks that run before that one exists.
func assignCompanions(found inventory, plan *engine.Plan, options Options) ([]*companion, error) {
	var companions []*companion
	for _, secret := range found.sources[engine.Secret] {
		if isCompanion(secret) {
			companions = append(companions, &companion{namespace: secret.GetNamespace(), name: secret.GetName(), existing: secret})
		}
	}
	sameNamespace := func(a, b string) bool { return cmp.Or(a, options.Namespace) == cmp.Or(b, options.Namespace) }

	var key []byte
	for _, w := range found.workloads {
		i := slices.IndexFunc(companions, func(c *companion) bool {
			return c.existing != nil && sameNamespace(c.namespace, w.GetNamespace()) && w.refersTo(c.name)
		})
		if _, alone := w.pod.LeftAlone(); i < 0 && alone {
			continue
		}
		if i < 0 {
			i = slices.IndexFunc(companions, func(c *companion) bool {
				return c.existing == nil && sameNamespace(c.namespace, w.GetNamespace()) && c.forHooks == needsHookSecret(w)
			})
		}
		if i < 0 {
			i = len(companions)
			companions = append(companions, &companion{forHooks: needsHookSecret(w)})
		}
		if key == nil {
			var err error
			if key, err = deriveKey(plan.Data()); err != nil {
				return nil, err
			}
		}
		w.companion = companions[i]
		w.companion.key = key
		w.companion.namespace = cmp.Or(w.companion.namespace, w.GetNamespace())
		w.companion.workloads = append(w.companion.workloads, w)
	}

	for _, c := range companions {
		if c.existing != nil {
			continue
		}
		c.name = c.chooseName(options.SecretName)
		for _, secret := range found.sources[engine.Secret] {
			if secret.GetName() != c.name || !sameNamespace(secret.GetNamespace(), c.namespace) {
				continue
			}
			if !isCompanion(secret) {
				return nil, secret.fault(errors.New("the injected workloads need a new Secret of this name; " +
					"choose another name for either"))
			}
			c.existing = secret
		}
	}
	return companions, nil
}

func isCompanion(secret *object) bool { return secret.GetLabels()[companionLabel] == "true" }

// deriveKey returns the key of the revision's HMAC. A random key would change
// the output on each run, and a fixed one would let whoever can read a pod test
// guesses at the password against its revision. So the key comes from the URLs
// that have a login, by a function that makes each guess slow.
func deriveKey(data map[string][]byte) ([]byte, error) {
	logins := string(data["http_proxy"]) + "\n" + string(data["https_proxy"])
	rounds := keyRounds
	if logins == "\n" {
		rounds = 1 // there is nothing to guess
	}
	return pbkdf2.Key(sha256.New, logins, []byte(keySalt), rounds, sha256.Size)
}

// chooseName names the Secret after one of its workloads, unless the user has
// named it. No other release in the namespace can have that workload, so none
// has this Secret. Jobs and Pods come last, as their names often change with
// each release, and a new name for the Secret restarts all of its pods.
func (c *companion) chooseName(given string) string {
	if given != "" && c.forHooks {
		return given + "-hooks"
	}
	if given != "" {
		return given
	}
	candidates := slices.DeleteFunc(slices.Clone(c.workloads), runsOnce)
	if len(candidates) == 0 {
		candidates = c.workloads
	}
	w := slices.MinFunc(candidates, func(a, b *workload) int {
		return cmp.Or(cmp.Compare(a.name(), b.name()), cmp.Compare(a.kind, b.kind))
	})
	name, suffix := cmp.Or(w.name(), "unnamed"), "-"+strings.ToLower(w.kind)+"-wayout"
	if room := validation.DNS1123SubdomainMaxLength - len(suffix); len(name) > room {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s%x", name[:room-16], sum[:8])
	}
	return name + suffix
}

func runsOnce(w *workload) bool { return w.kind == "Job" || w.kind == "Pod" }

// writeCompanion adds a Secret to the stream, or brings the one there up to date.
func (r *Result) writeCompanion(c *companion) error {
	if c.data == nil {
		return nil // none of its workloads is in the input, or they opted out
	}
	first := slices.IndexFunc(c.workloads, func(w *workload) bool { return w.refersTo(c.name) })
	if first < 0 {
		c.removeExisting()
		return nil
	}
	if c.data[truststore.PEMFile] != nil {
		r.RootCopies++
	}
	secret := newSecret{
		APIVersion: "v1",
		Kind:       secretKind.Kind,
		Metadata:   metav1.ObjectMeta{Namespace: c.namespace, Name: c.name, Labels: map[string]string{companionLabel: "true"}},
		Type:       corev1.SecretTypeOpaque,
		Data:       c.data,
	}
	if c.forHooks {
		secret.Metadata.Annotations = hookAnnotations(c.workloads)
	}
	if c.existing == nil {
		d := c.workloads[first].document
		d.secrets = append(d.secrets, secret)
	} else {
		c.patchExisting(c.data)
	}
	return r.checkSize(describe(secret.Kind, c.namespace, c.name), secret)
}

// A newSecret is a Secret with its fields in the order that people write them.
type newSecret struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Type       corev1.SecretType `json:"type"`
	Data       map[string][]byte `json:"data"`
}

// removeExisting takes out a Secret that no pod needs any longer, so that no
// password outlives its setting. It loses only our keys if it has others, or is in
// a list, since the patches of the other items go by their places.
func (c *companion) removeExisting() {
	switch {
	case c.existing == nil:
	case c.existing.path == "" && !hasOthersKeys(c.existing, "data") && !hasOthersKeys(c.existing, "stringData"):
		c.existing.document.removed = true
	default:
		c.patchExisting(map[string][]byte{})
	}
}

func hasOthersKeys(secret *object, field string) bool {
	return slices.ContainsFunc(secret.keys(field), func(key string) bool { return !engine.IsCompanionKey(key) })
}

// patchExisting makes data the Secret's keys of ours, and keeps whatever else it has gained.
func (c *companion) patchExisting(data map[string][]byte) {
	secret := c.existing
	patch := func(op, path string, value any) {
		secret.document.patch = append(secret.document.patch, podinject.Operation{Op: op, Path: secret.path + path, Value: value})
	}
	for _, key := range secret.keys("stringData") {
		if engine.IsCompanionKey(key) { // it would win over the one in data
			patch(podinject.Remove, "/stringData/"+key, nil)
		}
	}
	old, _ := secret.Object["data"].(map[string]any)
	same := func(text any, value []byte) bool { return text == base64.StdEncoding.EncodeToString(value) }
	if !hasOthersKeys(secret, "data") {
		if !maps.EqualFunc(old, data, same) {
			patch(podinject.Add, "/data", data)
		}
		return
	}
	for _, key := range secret.keys("data") {
		if engine.IsCompanionKey(key) && data[key] == nil {
			patch(podinject.Remove, "/data/"+key, nil)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !same(old[key], data[key]) {
			patch(podinject.Add, "/data/"+key, data[key])
		}
	}
}
