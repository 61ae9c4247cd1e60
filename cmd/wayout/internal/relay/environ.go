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
	logins := loginsIn(environ)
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
			pair = strings.TrimSuffix(pair, value) + cleaned
			if cleaned != value && strings.HasSuffix(upper, "_PROXY") {
				pair = r.proxyVariable(name) // It named the real proxy, which needs the password.
			}
		}
		out = append(out, pair)
	}
	for _, name := range proxyVariables {
		out = append(out, r.proxyVariable(strings.ToLower(name)), r.proxyVariable(name))
	}
	return append(out, "NODE_USE_ENV_PROXY=1") // without it, Node ignores the others
}

// loginsIn returns the logins in every proxy variable, even one that another
// outranks, since its password is as real. The longest password comes first,
// because a short one may be part of it.
func loginsIn(environ []string) []login {
	var logins []login
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToUpper(name)
		if slices.Contains(proxyVariables, name) || slices.Contains(jujuVariables, name) {
			if l, ok := loginOf(value); ok {
				logins = append(logins, l)
			}
		}
	}
	slices.SortFunc(logins, func(a, b login) int { return len(b.password) - len(a.password) })
	return logins
}

// proxyVariable returns "name=URL" with the relay's URL, whose user name
// carries the scheme that the variable is for.
func (r *Relay) proxyVariable(name string) string {
	user := secureUser
	if name := "_" + strings.ToUpper(name); strings.HasSuffix(name, "_HTTP_PROXY") || strings.HasSuffix(name, "_WS_PROXY") {
		user = plainUser
	}
	return name + "=" + r.url(user).String()
}
