package inject

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/truststore"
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

// A KeyReader returns those keys of a source whose values are not blank, and whether
// they are known. It gives no value, so none can be revealed.
type KeyReader func(Source) (keys []string, known bool)

// SourceOf returns the object that an entry of envFrom names.
func SourceOf(from corev1.EnvFromSource) Source {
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

// sourceKeys are a source's keys that may bear on the plan.
type sourceKeys struct {
	keys  []string
	known bool
}

// keysOf reads each source once. It keeps only the keys that end the name of a
// proxy or CA variable, since every container may take the same large ConfigMap.
func (e *editor) keysOf(source Source) sourceKeys {
	found, ok := e.sources[source]
	if ok {
		return found
	}
	names := []string{
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_DIR", javaToolVariable, javaLauncherVariable, javaLastVariable,
	}
	for _, v := range truststore.Variables {
		names = append(names, strings.ToUpper(v.Name))
	}
	for _, v := range e.env {
		names = append(names, strings.ToUpper(v.Name))
	}
	keys, known := e.read(source)
	found.known = known
	for _, key := range keys {
		upper := strings.ToUpper(key)
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, upper) }) {
			found.keys = append(found.keys, key)
		}
	}
	e.sources[source] = found
	return found
}

// ownVariables returns the variables that a container has from its author, and
// the entries of envFrom whose keys are not known. A variable of envFrom has an
// empty ValueFrom, since like any with a ValueFrom, its value is not at hand.
func (e *editor) ownVariables(c *corev1.Container, before containerRecord) (own []corev1.EnvVar, unread []corev1.EnvFromSource, err error) {
	own = slices.DeleteFunc(slices.Clone(c.Env), before.hasVariable)
	if e.read == nil {
		return own, c.EnvFrom, nil
	}
	names := map[string]bool{}
	for _, from := range c.EnvFrom {
		source := e.keysOf(SourceOf(from))
		if !source.known {
			unread = append(unread, from)
		}
		e.imported += len(source.keys)
		if e.imported > maxImported {
			return nil, nil, errTooManyImported
		}
		if len(from.Prefix) > maxName {
			continue // it starts no name that matters
		}
		for _, key := range source.keys {
			names[from.Prefix+key] = true
		}
	}
	for _, v := range own {
		delete(names, v.Name) // env wins over envFrom
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		own = append(own, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{}})
	}
	return own, unread, nil
}

// unreadSources are the entries of a container's envFrom whose keys are not known.
type unreadSources struct {
	container string
	entries   []corev1.EnvFromSource
}

// reportUnread reports each unread source that may have an injected variable, in the
// containers that could not take the defaults.
func (e *editor) reportUnread(after podRecord) {
	for _, u := range e.unread {
		injected := slices.Collect(maps.Keys(after.Containers[u.container].Env))
		for _, from := range u.entries {
			mayHave := func(name string) bool { return mayGive(from, name) && !strings.HasPrefix(name, "WAYOUT_") }
			if source := SourceOf(from); !e.options.TakeOver && slices.ContainsFunc(injected, mayHave) {
				e.omit("env-from-unread", u.container, "name such a variable in env",
					"the %s %q of its envFrom is not at hand, so any proxy or CA variable there is overridden", source.Kind, source.Name)
			}
		}
	}
}
