package settingsfile

import (
	"regexp"
	"strings"
)

// proxyNames is the pattern of the names that [isProxy] accepts.
const proxyNames = `(?i:(?:juju_charm_)?(?:https?|all|no)_proxy)`

var (
	proxyAssignment = regexp.MustCompile(proxyNames + `=`)
	identifier      = regexp.MustCompile(`^[A-Za-z_]\w*`)
)

// isProxy reports whether a variable holds a proxy's URL or the list of
// exceptions. Python reads them in any mix of cases.
func isProxy(name string) bool {
	switch strings.TrimPrefix(strings.ToLower(name), "juju_charm_") {
	case "http_proxy", "https_proxy", "all_proxy", "no_proxy":
		return true
	}
	return false
}

// isList reports whether a variable holds the list of exceptions.
func isList(name string) bool {
	return isProxy(name) && strings.HasSuffix(strings.ToLower(name), "no_proxy")
}

// isURL reports whether a variable holds a proxy's URL.
func isURL(name string) bool { return isProxy(name) && !isList(name) }

// bearsOnRoute keeps the rest of the environment, and its secrets, out of the
// result.
func bearsOnRoute(name string) bool {
	return identifier.FindString(name) == name && (strings.HasSuffix(strings.ToLower(name), "_proxy") ||
		strings.HasPrefix(name, "KUBERNETES_SERVICE_") || name == "NODE_OPTIONS" || name == "REQUEST_METHOD")
}
