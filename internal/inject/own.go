package inject

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy/dialect"
)

const omissionOverridden dialect.OmissionCode = "variable-overridden"

// IsProxyVariable reports whether name is one of the three that give the route.
func IsProxyVariable(name string) bool {
	return slices.Contains([]string{"http_proxy", "https_proxy", "no_proxy"}, strings.ToLower(name))
}

// reportOwnVariables adds an omission for each variable of a container's own
// that keeps it from following the plan. Values may hold passwords, so none is
// quoted.
func (e *editor) reportOwnVariables(container string, own []corev1.EnvVar) {
	reported := map[string]bool{}
	for _, v := range own {
		if reported[v.Name] {
			continue
		}
		if effect := e.overrideEffect(v); effect != "" {
			reported[v.Name] = true
			e.omit(omissionOverridden, container+"/"+v.Name, "remove it from the template, or leave the container out",
				"container %q has its own %s, %s", container, v.Name, effect)
		}
	}
}

// overrideEffect says what a container's own variable does to the plan, or
// returns "" if it does no harm.
func (e *editor) overrideEffect(own corev1.EnvVar) string {
	if planned, ok := e.variable(own.Name); ok {
		if e.sameValue(own, planned) {
			return ""
		}
		return "so it does not get the value that the settings give"
	}
	if e.namesOtherRoots(own) {
		return cmp.Or(hiddenRoots[own.Name], "so the clients that read it may not trust the CAs")
	}
	_, http := e.variable("http_proxy")
	_, https := e.variable("https_proxy")
	name := strings.ToLower(own.Name)
	namesProxy := name == "http_proxy" || name == "https_proxy" || name == "all_proxy" && (!http || !https)
	if namesProxy && (own.Value != "" || own.ValueFrom != nil) {
		return "so it uses a proxy where the settings have none"
	}
	return ""
}

// variable returns the planned variable with this name, in any letter case.
func (e *editor) variable(name string) (corev1.EnvVar, bool) {
	i := slices.IndexFunc(e.env, func(v corev1.EnvVar) bool { return strings.EqualFold(v.Name, name) })
	if i < 0 {
		return corev1.EnvVar{}, false
	}
	return e.env[i], true
}

// sameValue reports whether a container's own variable is known to have the
// planned value. A slash at the end of a proxy's URL makes no difference.
func (e *editor) sameValue(own, planned corev1.EnvVar) bool {
	if own.ValueFrom != nil {
		return fingerprint(own) == fingerprint(planned)
	}
	return strings.TrimSuffix(own.Value, "/") == string(e.watched["env/"+planned.Name])
}
