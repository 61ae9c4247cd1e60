package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
)

// An environment works out one container's variables as the kubelet does: first
// envFrom, then env, with the last of a name winning, and then the Services'
// variables for the names that are left.
//
// Unlike the kubelet it works backwards from the name that is asked for, and so
// reads no Secret that cannot affect that name.
type environment struct {
	namespace *namespace
	pod       *corev1.Pod
	spec      *corev1.Container
	injected  []string          // the entries of env that the engine wrote
	entries   memo[int, *value] // by index in env
}

func (e *environment) isInjected(name string) bool { return slices.Contains(e.injected, name) }

// A value is a variable's text, and where its parts came from. A nil *value is
// a variable that is not set.
type value struct {
	text       string
	inSpec     string // the text with only the parts that the pod's spec holds
	notSecret  string // the text without the parts from Secrets
	unexpanded bool   // it has a $(NAME) that nothing defines
	from       source // the object that gave it, or its last part that is not in the spec
}

func (v *value) String() string {
	if v == nil {
		return ""
	}
	return v.text
}

func literal(text string) *value { return &value{text: text, inSpec: text, notSecret: text} }

func (v *value) append(part *value) {
	v.text += part.text
	v.inSpec += part.inSpec
	v.notSecret += part.notSecret
	v.unexpanded = v.unexpanded || part.unexpanded
	v.from = cmp.Or(part.from, v.from)
}

// A missingError is a required object or key that does not exist, without which
// the kubelet does not start the container.
type missingError struct{ what string }

func (e missingError) Error() string { return e.what + " does not exist" }

// A hiddenError is a value that only the node knows.
type hiddenError struct{ name, why string }

func (e hiddenError) Error() string { return e.name + " " + e.why }

// lookup returns the variable that the container's process gets.
func (e *environment) lookup(name string) (*value, error) {
	return e.lookupBefore(name, len(e.spec.Env))
}

// lookupBefore returns a variable as the entry of env at index end sees it.
func (e *environment) lookupBefore(name string, end int) (*value, error) {
	for i, entry := range slices.Backward(e.spec.Env[:end]) {
		if entry.Name != name {
			continue
		}
		if v, err := e.entry(i); v != nil || err != nil {
			return v, err
		}
	}
	for _, from := range slices.Backward(e.spec.EnvFrom) {
		key, ok := strings.CutPrefix(name, from.Prefix)
		if !ok {
			continue
		}
		if v, err := e.imported(from, key); v != nil || err != nil {
			return v, err
		}
	}
	return e.serviceVariable(name)
}

// entry returns the value of one entry of env. It is nil for an optional
// reference to nothing, which leaves an earlier value in force.
func (e *environment) entry(i int) (*value, error) {
	return e.entries.get(i, func() (*value, error) {
		entry := e.spec.Env[i]
		switch from := entry.ValueFrom; {
		case entry.Value != "" || from == nil:
			return e.expand(i)
		case from.ConfigMapKeyRef != nil:
			return e.keyRef(configMap(from.ConfigMapKeyRef.Name), from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
		case from.SecretKeyRef != nil:
			return e.keyRef(secret(from.SecretKeyRef.Name), from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
		case from.FieldRef != nil && e.isInjected(entry.Name) && standIns[from.FieldRef.FieldPath] != "":
			return literal(standIns[from.FieldRef.FieldPath]), nil
		case from.FieldRef != nil:
			return fieldValue(e.pod, entry.Name, from.FieldRef.FieldPath)
		}
		return nil, hiddenError{entry.Name, "comes from a file or a resource limit on the node"}
	})
}

// imported returns a key of an entry of envFrom, or nil if it has none.
func (e *environment) imported(from corev1.EnvFromSource, key string) (*value, error) {
	switch {
	case from.ConfigMapRef != nil:
		return e.key(configMap(from.ConfigMapRef.Name), key, from.ConfigMapRef.Optional)
	case from.SecretRef != nil:
		return e.key(secret(from.SecretRef.Name), key, from.SecretRef.Optional)
	}
	return nil, nil
}

// keyRef is like key, but the key too must exist unless it is optional.
func (e *environment) keyRef(s source, key string, optional *bool) (*value, error) {
	v, err := e.key(s, key, optional)
	if v == nil && err == nil && !ptr.Deref(optional, false) {
		return nil, missingError{fmt.Sprintf("the key %s of %v", key, s)}
	}
	return v, err
}

// key returns one key of a source, or nil if it has none. The kubelet expands
// nothing in it.
func (e *environment) key(s source, key string, optional *bool) (*value, error) {
	found, err := e.namespace.read(s)
	switch {
	case apierrors.IsNotFound(err) && ptr.Deref(optional, false):
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, missingError{s.String()}
	case err != nil:
		return nil, err
	}
	data, ok := found.data[key]
	if !ok {
		return nil, nil
	}
	v := &value{text: string(data), from: s}
	if s == configMap(s.name) {
		v.notSecret = v.text
	}
	return v, nil
}

// reference matches $$, which stands for one $, and $(NAME).
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxVariable is Linux's limit. It also bounds references that double in size.
const maxVariable = 128 << 10

// expand returns the text of an entry of env, with each reference replaced by
// what the entries before it give. A reference to nothing stays as it is.
func (e *environment) expand(i int) (*value, error) {
	entry := e.spec.Env[i]
	if !strings.Contains(entry.Value, "$") {
		return literal(entry.Value), nil
	}
	expanded := &value{}
	done := 0
	for _, match := range reference.FindAllStringIndex(entry.Value, -1) {
		part, err := e.dereference(entry.Value[match[0]:match[1]], i)
		if err != nil {
			return nil, err
		}
		expanded.append(literal(entry.Value[done:match[0]]))
		expanded.append(part)
		done = match[1]
		if len(expanded.text) > maxVariable {
			return nil, fmt.Errorf("%s expands to more than Linux's limit of 128 KiB", entry.Name)
		}
	}
	expanded.append(literal(entry.Value[done:]))
	return expanded, nil
}

func (e *environment) dereference(written string, end int) (*value, error) {
	if written == "$$" {
		return literal("$"), nil
	}
	v, err := e.lookupBefore(written[len("$("):len(written)-len(")")], end)
	if v == nil && err == nil {
		return &value{text: written, unexpanded: true}, nil
	}
	return v, err
}
