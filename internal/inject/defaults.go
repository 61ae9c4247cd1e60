package inject

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
)

// A variable in env outranks every source of envFrom. So a container with a source
// that cannot be read gets the plan's variables as defaults: from a Secret that comes
// first in its envFrom, which each later source outranks. The lists and Java's options
// are empty there, so that env can refer to whatever the container has.

// joinedVariables are those whose value in env includes the one from envFrom.
var joinedVariables = []string{lowerList, upperList, javaLauncherVariable, javaLastVariable}

// Defaults returns the data of the Secret of defaults.
func (p *Plan) Defaults() map[string][]byte {
	data := map[string][]byte{}
	for _, name := range joinedVariables {
		if p.servesJava() || !slices.Contains(javaVariables, name) {
			data[name] = []byte{}
		}
	}
	for _, v := range p.env {
		data[v.Name] = slices.Clone(p.watched["env/"+v.Name])
	}
	return data
}

// DefaultsSuffixes end the names of the Secrets of defaults, which start as the
// companion's does. There is one for each set of variables, so that a container
// which restarts never gets a variable whose file or relay its pod lacks.
var DefaultsSuffixes = []string{"-env", "-ca-env", "-relay-env", "-relay-ca-env", "-ca-only-env"}

// DefaultsSuffix returns the plan's own among [DefaultsSuffixes].
func (p *Plan) DefaultsSuffix() string {
	suffix := "-env"
	switch {
	case p.data[CAKey] != nil && p.list.words == nil:
		suffix = "-ca-only-env"
	case p.data[CAKey] != nil:
		suffix = "-ca-env"
	}
	if p.HasRelay() {
		return "-relay" + suffix
	}
	return suffix
}

// defaultsName names the Secret of defaults. An operator writes one Secret, so its
// companion serves.
func (e *editor) defaultsName() string {
	if e.options.Foreign {
		return e.companion + e.DefaultsSuffix()
	}
	return e.companion
}

// canDefault reports whether a container needs the defaults, and all of them suit it.
func (e *editor) canDefault(unread []corev1.EnvFromSource, own, wanted []corev1.EnvVar) bool {
	mayBeOwn := func(v corev1.EnvVar) bool {
		return slices.ContainsFunc(unread, func(from corev1.EnvFromSource) bool { return mayGive(from, v.Name) })
	}
	isWithheld := func(v corev1.EnvVar) bool {
		return !slices.ContainsFunc(wanted, hasName(v.Name)) && !slices.ContainsFunc(own, hasName(v.Name))
	}
	isExtra := func(v corev1.EnvVar) bool { return !slices.Contains(e.env, v) && v.ValueFrom == nil }
	isShared := e.port == 0 || e.port == sidecar.DefaultPort
	return e.companion != "" && isShared && !e.options.TakeOver &&
		!slices.ContainsFunc(e.env, isWithheld) && !slices.ContainsFunc(wanted, isExtra) &&
		(slices.ContainsFunc(e.env, mayBeOwn) || len(e.env) > 0 && mayBeOwn(corev1.EnvVar{Name: upperList}))
}

// takeDefaults puts the defaults first in a container's envFrom. If they are in the
// companion, it returns the empty variables that hide that Secret's other keys.
func (e *editor) takeDefaults(c *corev1.Container) (masks []corev1.EnvVar) {
	e.defaulted = true
	secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: e.defaultsName()}}
	c.EnvFrom = slices.Insert(c.EnvFrom, 0, corev1.EnvFromSource{SecretRef: secret})
	if !e.options.Foreign {
		for _, key := range fileKeys {
			masks = append(masks, corev1.EnvVar{Name: key})
		}
	}
	return masks
}

// storeDefaults gives a result the defaults, if some container takes them. A
// companion that has them keeps them, since templates may share it.
func (e *editor) storeDefaults(result *Result, current *corev1.Secret) {
	switch {
	case current == nil || len(e.env) == 0:
	case e.options.Foreign && e.defaulted:
		result.Defaults = newSecret(current.Namespace, e.defaultsName(), e.Defaults())
	case !e.options.Foreign:
		if _, had := current.Data[upperList]; had || e.defaulted {
			maps.Copy(result.Secret.Data, e.Defaults())
		}
	}
}
