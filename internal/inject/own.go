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
		if effect := e.overrideEffect(v); effect != "" && !reported[v.Name] {
			reported[v.Name] = true
			e.omit(omissionOverridden, container+"/"+v.Name, "remove it from the template, or leave the container out",
				"container %q has its own %s, %s", container, v.Name, effect)
		}
	}
}

// overrideEffect says what a container's own variable does to the plan, or
// returns "" if it does no harm.
func (e *editor) overrideEffect(own corev1.EnvVar) string {
	if i := variableIndex(e.env, own.Name); i >= 0 {
		if e.sameValue(own, e.env[i]) {
			return ""
		}
		if !e.namesOtherRoots(own) || hiddenRoots[own.Name] == "" {
			return "so it does not get the value that the settings give"
		}
	}
	if listsAll(own) && e.list.words != nil {
		return "which turns the proxy off"
	}
	if e.namesOtherRoots(own) {
		return cmp.Or(hiddenRoots[own.Name], "so the clients that read it may not trust the CAs")
	}
	lacksProxy := variableIndex(e.env, "http_proxy") < 0 || variableIndex(e.env, "https_proxy") < 0
	name := strings.ToLower(own.Name)
	namesProxy := name == "http_proxy" || name == "https_proxy" || name == "all_proxy" && lacksProxy
	if namesProxy && (own.Value != "" || own.ValueFrom != nil) {
		return "so it uses a proxy where the settings have none"
	}
	return ""
}

// followsRoute reports whether a container's own variables leave it on the planned route.
func (e *editor) followsRoute(own []corev1.EnvVar) bool {
	return !slices.ContainsFunc(own, func(v corev1.EnvVar) bool { return IsProxyVariable(v.Name) && e.overrideEffect(v) != "" })
}

// variableIndex returns the index of the variable with this name, in any letter
// case, or -1.
func variableIndex(env []corev1.EnvVar, name string) int {
	return slices.IndexFunc(env, func(v corev1.EnvVar) bool { return strings.EqualFold(v.Name, name) })
}

// sameValue reports whether a container's own variable is known to have the
// planned value. A slash at the end of a proxy's URL makes no difference.
func (e *editor) sameValue(own, planned corev1.EnvVar) bool {
	if own.ValueFrom != nil {
		return fingerprint(own) == fingerprint(planned)
	}
	return strings.TrimSuffix(own.Value, "/") == escapeForKubelet(string(e.watched["env/"+planned.Name]))
}
