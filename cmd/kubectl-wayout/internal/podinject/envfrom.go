package podinject

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/proxy/dialect"
)

// operand.Inject respects only the variables in env, and those win over envFrom.
// So while it runs, each key of envFrom has a stand-in in env, which it treats as
// any variable with valueFrom. Only keys are read, so no value can be revealed.

// omissionUnread reports a source of envFrom whose variables may be overridden.
const omissionUnread dialect.OmissionCode = "env-from-unread"

// standInSource marks the stand-ins. No ConfigMap can have this name.
const standInSource = "(envFrom)"

// These are the kinds of a [Source].
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

// A Source is an object in the pod's namespace that an entry of envFrom names.
type Source struct {
	Kind, Name string
	Optional   bool
}

// A KeyReader returns the keys of a source, and whether they are known. A nil
// KeyReader knows none.
type KeyReader func(Source) (keys []string, known bool)

func sourceOf(from corev1.EnvFromSource) Source {
	switch {
	case from.ConfigMapRef != nil:
		return Source{ConfigMap, from.ConfigMapRef.Name, ptr.Deref(from.ConfigMapRef.Optional, false)}
	case from.SecretRef != nil:
		return Source{Secret, from.SecretRef.Name, ptr.Deref(from.SecretRef.Optional, false)}
	}
	return Source{Kind: "source"} // of a kind that this build does not know
}

// addStandIns replaces the entries of envFrom whose keys are known with
// variables in env. Which of two sources wins does not matter, since either
// makes the name the container's own.
func addStandIns(pod *corev1.PodTemplateSpec, read KeyReader) {
	if read == nil {
		return
	}
	for _, c := range withEnvFrom(&pod.Spec) {
		var names []string
		var unread []corev1.EnvFromSource
		for _, from := range c.EnvFrom {
			keys, known := read(sourceOf(from))
			if !known {
				unread = append(unread, from)
			}
			for _, key := range keys {
				names = append(names, from.Prefix+key)
			}
		}
		c.EnvFrom = unread

		slices.Sort(names)
		injected := InjectedNames(pod.Annotations, c.Name)
		env := c.Env
		for _, name := range slices.Compact(names) {
			inEnv := slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == name })
			if !inEnv || slices.Contains(injected, name) { // otherwise the container's own env hides it
				c.Env = append(c.Env, standIn(name))
			}
		}
	}
}

func removeStandIns(pod *corev1.PodSpec) {
	for _, c := range containers(pod) {
		c.Env = slices.DeleteFunc(c.Env, isStandIn)
	}
}

func standIn(name string) corev1.EnvVar {
	ref := &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: standInSource}}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: ref}}
}

func isStandIn(v corev1.EnvVar) bool {
	return v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil && v.ValueFrom.ConfigMapKeyRef.Name == standInSource
}

// unreadSources reports the entries that addStandIns left in envFrom, unless
// their prefix rules out every injected variable.
func unreadSources(pod *corev1.PodTemplateSpec) []dialect.Omission {
	var omissions []dialect.Omission
	for _, c := range withEnvFrom(&pod.Spec) {
		injected := InjectedNames(pod.Annotations, c.Name)
		for _, from := range c.EnvFrom {
			if !slices.ContainsFunc(injected, func(name string) bool { return strings.HasPrefix(name, from.Prefix) }) {
				continue
			}
			source := sourceOf(from)
			omissions = append(omissions, dialect.Omission{
				Code: omissionUnread, Entry: c.Name,
				Why: fmt.Sprintf("the %s %q of its envFrom is not at hand, so any proxy or CA variable there is overridden; name such a variable in env", source.Kind, source.Name),
			})
		}
	}
	return omissions
}

// InjectedNames returns the variables that the record in a pod's annotations
// lists for a container. A damaged record is for operand.Inject to report.
func InjectedNames(annotations map[string]string, container string) []string {
	var record struct {
		Containers map[string]struct {
			Env map[string]string `json:"env"`
		} `json:"containers"`
	}
	if json.Unmarshal([]byte(annotations[cluster.RecordAnnotation]), &record) != nil {
		return nil
	}
	return slices.Collect(maps.Keys(record.Containers[container].Env))
}

// HasEnvFrom reports whether any container has envFrom. If none has, [Inject]
// does not call its [KeyReader].
func HasEnvFrom(pod *corev1.PodSpec) bool { return len(withEnvFrom(pod)) > 0 }

func withEnvFrom(pod *corev1.PodSpec) []*corev1.Container {
	return slices.DeleteFunc(containers(pod), func(c *corev1.Container) bool { return len(c.EnvFrom) == 0 })
}

func containers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
