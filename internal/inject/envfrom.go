package inject

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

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

// A KeyReader returns the keys of a source, and whether they are known. Only
// keys are read, so no value can be revealed.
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

// mayGive reports whether an entry's prefix allows a variable of this name.
func mayGive(from corev1.EnvFromSource, name string) bool {
	return strings.HasPrefix(name, from.Prefix)
}

// ownVariables returns the variables that a container has from its author, and
// the entries of envFrom whose keys are not known. A variable of envFrom has an
// empty ValueFrom, since like any with a ValueFrom, its value is not at hand.
func (e *editor) ownVariables(c *corev1.Container, before containerRecord) (own []corev1.EnvVar, unread []corev1.EnvFromSource) {
	own = slices.DeleteFunc(slices.Clone(c.Env), before.hasVariable)
	if e.read == nil {
		return own, c.EnvFrom
	}
	names := map[string]bool{}
	for _, from := range c.EnvFrom {
		keys, known := e.read(sourceOf(from))
		if !known {
			unread = append(unread, from)
			e.unread = append(e.unread, unreadSource{c.Name, from})
		}
		for _, key := range keys {
			names[from.Prefix+key] = true
		}
	}
	for _, v := range own {
		delete(names, v.Name) // env wins over envFrom
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		own = append(own, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{}})
	}
	return own, unread
}

// An unreadSource is an entry of a container's envFrom whose keys are not known.
type unreadSource struct {
	container string
	from      corev1.EnvFromSource
}

// reportUnread reports each unread source that may have an injected variable.
func (e *editor) reportUnread(after podRecord) {
	for _, u := range e.unread {
		injected := slices.Collect(maps.Keys(after.Containers[u.container].Env))
		if source := sourceOf(u.from); slices.ContainsFunc(injected, func(name string) bool { return mayGive(u.from, name) }) {
			e.omit("env-from-unread", u.container, "name such a variable in env",
				"the %s %q of its envFrom is not at hand, so any proxy or CA variable there is overridden", source.Kind, source.Name)
		}
	}
}
