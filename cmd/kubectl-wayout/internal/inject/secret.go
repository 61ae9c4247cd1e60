package inject

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/truststore"
)

// This file adds our Secrets to the stream, and mends or removes those of an earlier run.

// companionLabel is "true" on the Secrets that this package writes. It is stored in clusters.
const companionLabel = "wayout.dev/companion"

func isOurs(o *object) bool {
	return o.kind == engine.Secret && o.GetLabels()[companionLabel] == "true"
}

// isDefaults reports whether a Secret of ours is one of [podinject.Result.Defaults].
func isDefaults(secret *object) bool {
	return slices.Contains(secret.keys("data"), "NO_PROXY") && strings.HasSuffix(secret.GetName(), "-env")
}

// A newSecret is a Secret with its fields in the order that people write them.
type newSecret struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Type       corev1.SecretType `json:"type"`
	Data       map[string][]byte `json:"data"`
}

// writeSecrets leaves in the stream the Secrets that the injected workloads refer to.
func (r *Result) writeSecrets(in *inventory, companions []*companion) error {
	for _, c := range companions {
		for _, secret := range []*corev1.Secret{c.secret, c.defaults} {
			if secret == nil {
				continue
			}
			if err := r.writeSecret(in, c, secret); err != nil {
				return err
			}
		}
	}
	// A Secret that no workload of the input referred to may serve others.
	needed := map[*object]bool{}
	for _, w := range in.workloads {
		for _, secret := range w.earlier {
			needed[secret] = needed[secret] || w.refersTo(secret.GetName())
		}
	}
	for secret, isNeeded := range needed {
		if !isNeeded && !secret.isWritten {
			removeSecret(secret)
		}
	}
	return nil
}

// writeSecret adds a Secret to the stream, or brings the one there up to date.
func (r *Result) writeSecret(in *inventory, c *companion, wanted *corev1.Secret) error {
	users := slices.DeleteFunc(slices.Clone(c.workloads), func(w *workload) bool { return !w.refersTo(wanted.Name) })
	if len(users) == 0 {
		return nil
	}
	if wanted.Data[truststore.PEMFile] != nil {
		r.RootCopies++
	}
	secret := newSecret{
		APIVersion: "v1",
		Kind:       engine.Secret,
		Metadata: metav1.ObjectMeta{
			Name:        wanted.Name,
			Labels:      map[string]string{companionLabel: "true"},
			Annotations: orderFor(c.timing, users),
		},
		Type: corev1.SecretTypeOpaque,
		Data: wanted.Data,
	}
	for _, w := range users {
		secret.Metadata.Namespace = cmp.Or(secret.Metadata.Namespace, w.GetNamespace())
	}
	switch existing := in.sources[objectName{engine.Secret, c.namespace, wanted.Name}]; {
	case existing == nil:
		users[0].document.secrets = append(users[0].document.secrets, secret)
	case isOurs(existing):
		existing.isWritten = true
		patchOrder(existing, secret.Metadata.Annotations)
		patchData(existing, secret.Data)
	default:
		return existing.fault(errors.New("the injected workloads need a new Secret of this name; choose another name for either"))
	}
	return r.checkSize(describe(secret.Kind, secret.Metadata.Namespace, wanted.Name), secret)
}

// removeSecret takes out a Secret that no pod needs any longer, so that no
// password outlives its setting. It loses only our keys if it has others, or is in
// a list, since the patches of the other items go by their places.
func removeSecret(secret *object) {
	if secret.path == "" && !hasOthersKeys(secret, "data") && !hasOthersKeys(secret, "stringData") {
		secret.document.removed = true
	} else {
		patchData(secret, map[string][]byte{})
	}
}

// patchOrder gives a Secret the annotations of order. It keeps a wave that comes early enough.
func patchOrder(secret *object, order annotations) {
	had := secret.annotations
	wanted := annotations{}
	maps.Copy(wanted, had)
	for _, key := range []string{helmHook, helmWeight, helmDeletion, argoHook, argoWave, argoDeletion} {
		delete(wanted, key)
	}
	maps.Copy(wanted, order)
	if wave, ok := had[argoWave]; ok && had.wave() <= order.wave() {
		wanted[argoWave] = wave
	}
	switch {
	case maps.Equal(had, wanted):
	case len(wanted) == 0:
		secret.patch(podinject.Remove, "/metadata/annotations", nil)
	default:
		secret.patch(podinject.Add, "/metadata/annotations", wanted)
	}
}

func hasOthersKeys(secret *object, field string) bool {
	return slices.ContainsFunc(secret.keys(field), func(key string) bool { return !engine.IsCompanionKey(key) })
}

// patchData makes data the Secret's keys of ours, and keeps whatever else it has gained.
func patchData(secret *object, data map[string][]byte) {
	for _, key := range secret.keys("stringData") {
		if engine.IsCompanionKey(key) { // it would win over the one in data
			secret.patch(podinject.Remove, "/stringData/"+key, nil)
		}
	}
	old, _ := secret.Object["data"].(map[string]any)
	same := func(text any, value []byte) bool { return text == base64.StdEncoding.EncodeToString(value) }
	if !hasOthersKeys(secret, "data") {
		if !maps.EqualFunc(old, data, same) {
			secret.patch(podinject.Add, "/data", data)
		}
		return
	}
	for _, key := range secret.keys("data") {
		if _, stays := data[key]; engine.IsCompanionKey(key) && !stays {
			secret.patch(podinject.Remove, "/data/"+key, nil)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !same(old[key], data[key]) {
			secret.patch(podinject.Add, "/data/"+key, data[key])
		}
	}
}
