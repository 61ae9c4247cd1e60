package relay

import (
	"slices"
	"strings"
)

// Names are compared in upper case: Python and Windows read them in any.
var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
	jujuVariables  = []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_FTP_PROXY"}

	// These hold a password only by coincidence, and nothing runs without them.
	systemVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "USERNAME", "SHELL", "PWD", "OLDPWD", "TMPDIR", "TERM", "LANG", "HOSTNAME"}
)

// Environ returns environ for a program that is to send everything to the
// relay, and is not to see the real proxy's password.
func (r *Relay) Environ(environ []string) []string {
	// Settings that were passed over count too: their passwords are as real.
	var logins []login
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if name = strings.ToUpper(name); slices.Contains(proxyVariables, name) || slices.Contains(jujuVariables, name) {
			if l, ok := loginOf(value); ok {
				logins = append(logins, l)
			}
		}
	}
	// A short password may be part of a longer one.
	slices.SortFunc(logins, func(a, b login) int { return len(b.password) - len(a.password) })

	var out []string
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		switch {
		case slices.Contains(proxyVariables, upper), upper == "NO_PROXY", name == "NODE_USE_ENV_PROXY":
			continue
		case slices.Contains(jujuVariables, upper):
			// A charm may hand these to a workload, which outlives the relay.
			before, _, after := cutUserinfo(value)
			pair = name + "=" + before + after
		case !slices.Contains(systemVariables, upper):
			cleaned := value
			for _, l := range logins {
				cleaned = l.hide(name, l.cutFromURLs(cleaned))
			}
			if cleaned != value {
				if pair = name + "=" + cleaned; strings.HasSuffix(upper, "_PROXY") {
					pair = r.point(name)
				}
			}
		}
		out = append(out, pair)
	}
	for _, name := range proxyVariables {
		out = append(out, r.point(strings.ToLower(name)), r.point(name))
	}
	return append(out, "NODE_USE_ENV_PROXY=1") // without it, Node ignores the others
}

// point sets a proxy variable to the relay.
func (r *Relay) point(name string) string {
	user := secureUser
	if name := "_" + strings.ToUpper(name); strings.HasSuffix(name, "_HTTP_PROXY") || strings.HasSuffix(name, "_WS_PROXY") {
		user = plainUser
	}
	return name + "=" + r.url(user).String()
}
