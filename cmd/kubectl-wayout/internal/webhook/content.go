package webhook

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/sidecar"
)

// This file says what a namespace's Secrets should hold: what its pods need, with today's values.

// These are stored in clusters, so they stay.
const (
	// unneededAnnotation lists the keys that are about to be removed; see prune.go.
	unneededAnnotation = "wayout.dev/unneeded"

	// itself stands for the Secret in a set of its keys. No key can have this name.
	itself = "*"
)

// secretNames are those of the companion, and then of the Secrets of defaults.
var secretNames = func() (names []string) {
	for _, suffix := range append([]string{""}, inject.DefaultsSuffixes...) {
		names = append(names, cluster.CompanionSecret+suffix)
	}
	return names
}()

// proxyKeys hold a proxy's URL. A Secret of defaults has them in upper case too.
var proxyKeys = []string{"http_proxy", "https_proxy"}

// optionalRelayKeys are those that a relay reads if they are there.
var optionalRelayKeys = []string{sidecar.CAKey, sidecar.Krb5ConfKey, sidecar.KeytabKey}

func isOurs(secret metav1.Object) bool {
	return secret.GetLabels()[cluster.ManagedByLabel] == cluster.WebhookName
}

// heldKeys returns a Secret's keys, and [itself].
func heldKeys(data map[string][]byte) sets.Set[string] { return sets.KeySet(data).Insert(itself) }

func unneededKeys(secret metav1.Object) sets.Set[string] {
	return sets.New(strings.Fields(secret.GetAnnotations()[unneededAnnotation])...)
}

// needs are the keys that pods cannot do without, by the name of their Secret.
type needs map[string]sets.Set[string]

func (n needs) add(name string, keys ...string) {
	if !slices.Contains(secretNames, name) {
		return
	}
	if n[name] == nil {
		n[name] = sets.New(itself)
	}
	n[name].Insert(keys...)
}

// needsOf returns the needs of a pod that is being admitted.
func needsOf(result podinject.Result) needs {
	n := needs{}
	n.add(cluster.CompanionSecret, slices.Collect(maps.Keys(result.Secret.Data))...)
	if result.Defaults != nil {
		n.add(result.Defaults.Name)
	}
	return n
}

// addPod adds the needs of a stored pod, of any release.
func (n needs) addPod(pod *corev1.Pod, current *snapshot) {
	if pod.Annotations[cluster.InjectorAnnotation] == cluster.WebhookName {
		n.add(cluster.CompanionSecret, inject.RevisionKey)
	}
	addVolume := func(name string, items []corev1.KeyToPath) {
		if len(items) == 0 && name == cluster.CompanionSecret { // as the relay mounts it
			n.add(name, current.relayKeys...)
		}
		n.add(name)
		for _, item := range items {
			n.add(name, item.Key)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Secret != nil:
			addVolume(volume.Secret.SecretName, volume.Secret.Items)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					addVolume(source.Secret.Name, source.Secret.Items)
				}
			}
		}
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, v := range c.Env {
			if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
				n.add(v.ValueFrom.SecretKeyRef.Name, v.ValueFrom.SecretKeyRef.Key)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				n.add(from.SecretRef.Name)
			}
		}
	}
}

// inputs are what a pod's injection is worked out from.
type inputs struct {
	snapshot *snapshot
	hmacKey  []byte
}

// companion returns as much of a companion Secret as injection reads.
func (in inputs) companion(namespace string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: cluster.CompanionSecret},
		Data:       map[string][]byte{inject.RevisionKey: in.hmacKey},
	}
}

// changesTo returns the values to set in a Secret's data, where nil removes a key.
// It removes none without which a container could not start.
func (in inputs) changesTo(name string, data map[string][]byte, needed sets.Set[string]) map[string][]byte {
	var wanted map[string][]byte
	if name == cluster.CompanionSecret {
		wanted = in.companionValues(data, needed)
	} else {
		wanted = in.snapshot.defaultsValues(name, data)
	}
	maps.DeleteFunc(wanted, func(key string, want []byte) bool {
		have, held := data[key]
		return held == (want != nil) && bytes.Equal(have, want)
	})
	return wanted
}

func (in inputs) companionValues(data map[string][]byte, needed sets.Set[string]) map[string][]byte {
	keys := heldKeys(data).Union(needed)
	if keys.Has(sidecar.SettingsKey) { // a running relay takes a first keytab too
		keys.Insert(in.snapshot.relayKeys...)
	}
	values := map[string][]byte{inject.RevisionKey: in.hmacKey}
	for key, value := range in.snapshot.values {
		if keys.Has(key) {
			values[key] = value
		}
	}
	// Until this key is pruned, an older release may be writing here too. Its public roots
	// differ, and the two would replace each other's for every pod.
	if keys.Has(inject.UnusedKey) && bytes.Equal(data[inject.CAKey], in.snapshot.values[inject.CAKey]) {
		for _, key := range []string{sidecar.RootsFile, sidecar.JavaFile} {
			if data[key] != nil {
				values[key] = data[key]
			}
		}
	}
	return values
}

// defaultsValues returns what a Secret of defaults should have. In one that only older
// pods take, just the proxy follows the settings: the other variables suit those pods.
func (s *snapshot) defaultsValues(name string, data map[string][]byte) map[string][]byte {
	values := map[string][]byte{}
	current, isCurrent := s.defaults[name]
	namesRelay := strings.HasPrefix(name, cluster.CompanionSecret+"-relay")
	for key := range data {
		if lower := strings.ToLower(key); slices.Contains(proxyKeys, lower) && !namesRelay {
			values[key] = s.values[lower]
		} else if isCurrent {
			values[key] = nil
		}
	}
	for key, value := range current {
		values[key] = append([]byte{}, value...) // never nil
	}
	return values
}

// annotationsFor returns those to set with some changes to a Secret's data, where nil removes one.
func annotationsFor(data, changes map[string][]byte, unneeded sets.Set[string]) map[string]*string {
	annotations := map[string]*string{unneededAnnotation: nil}
	if len(unneeded) > 0 {
		annotations[unneededAnnotation] = new(strings.Join(sets.List(unneeded), " "))
	}
	for _, key := range proxyKeys {
		if old := loginOf(data[key]); old != "" && changes[key] != nil && loginOf(changes[key]) != old {
			annotations[cluster.LoginChangedAnnotation] = new(time.Now().UTC().Format(time.RFC3339))
		}
	}
	return annotations
}

func loginOf(proxyURL []byte) string {
	parsed, err := url.Parse(string(proxyURL))
	if err != nil {
		return ""
	}
	return parsed.User.String()
}
