package settingsfile

import (
	"regexp"
	"strings"
)

const proxyNames = `(?i:(?:juju_charm_)?(?:https?|all|no)_proxy)`

var (
	proxyName       = regexp.MustCompile(`^` + proxyNames + `$`)
	proxyAssignment = regexp.MustCompile(proxyNames + `=`)
	identifier      = regexp.MustCompile(`^[A-Za-z_]\w*`)
)

// isProxy reports whether a variable holds a proxy's URL or the list of
// exceptions. Python reads them in any mix of cases.
func isProxy(name string) bool { return proxyName.MatchString(name) }

func isList(name string) bool {
	return isProxy(name) && strings.HasSuffix(strings.ToLower(name), "no_proxy")
}

func isURL(name string) bool { return isProxy(name) && !isList(name) }

// bearsOnRoute keeps the rest of the environment, and its secrets, out of the
// result.
func bearsOnRoute(name string) bool {
	return identifier.FindString(name) == name && (strings.HasSuffix(strings.ToLower(name), "_proxy") ||
		strings.HasPrefix(name, "KUBERNETES_SERVICE_") || name == "NODE_OPTIONS" || name == "REQUEST_METHOD")
}
