package settingsfile

import (
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/lazyregexp"
)

// proxyNames is the pattern of the names that [isProxy] accepts.
const proxyNames = `(?:` + containerdPrefix + `)?(?i:(?:juju_charm_)?(?:https?|all|no)_proxy)`

// containerdPrefix marks the variables that k3s and RKE2 keep for containerd.
const containerdPrefix = "CONTAINERD_"

var (
	proxyAssignment = lazyregexp.New(proxyNames + `=`)
	identifier      = lazyregexp.New(`^[A-Za-z_]\w*`)
)

// plainNames are the proxy variables' names as [plainName] gives them.
var plainNames = []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"}

// plainName returns a name in lower case and without Juju's or k3s's prefix. Python
// reads the proxy variables in any mix of cases.
func plainName(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimPrefix(name, containerdPrefix)), "juju_charm_")
}

// isProxy reports whether a variable holds a proxy's URL or the list of exceptions.
func isProxy(name string) bool { return slices.Contains(plainNames, plainName(name)) }

// mayStartProxyName reports whether the prefix of an envFrom entry could lead
// to a proxy variable's name.
func mayStartProxyName(prefix string) bool {
	return slices.ContainsFunc(plainNames, func(name string) bool { return strings.HasPrefix(name, plainName(prefix)) })
}

// isList reports whether a variable holds the list of exceptions.
func isList(name string) bool { return plainName(name) == "no_proxy" }

// isURL reports whether a variable holds a proxy's URL.
func isURL(name string) bool { return isProxy(name) && !isList(name) }

// bearsOnRoute keeps the rest of the environment, and its secrets, out of the
// result.
func bearsOnRoute(name string) bool {
	return identifier.FindString(name) == name && (strings.HasSuffix(strings.ToLower(name), "_proxy") ||
		strings.HasPrefix(name, "KUBERNETES_SERVICE_") || name == "NODE_OPTIONS" || name == "REQUEST_METHOD" ||
		slices.Contains(environ.JavaVariables, name))
}
