package relay

import (
	"net"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Names are compared in upper case: Python and Windows read them in any.
var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
	jujuVariables  = []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_FTP_PROXY"}

	// These hold a password only by coincidence, and nothing runs without them.
	systemVariables = []string{
		"PATH", "HOME", "USER", "LOGNAME", "USERNAME", "SHELL", "PWD", "OLDPWD", "TMPDIR", "TERM", "LANG", "HOSTNAME",
	}
)

// relayURL matches the URL of any relay, whose password comes from [rand.Text].
var relayURL = regexp.MustCompile(`^http://(` + plainUser + `|` + secureUser + `):[A-Z2-7]{26,}@127\.0\.0\.1:\d+/?$`)

// IsURL reports whether text is a URL that [Relay.Environ] gives, in any process.
func IsURL(text string) bool { return relayURL.MatchString(text) }

// JavaOptions returns the options that send a JVM's requests to the relay, which
// leave its list of direct hosts as it is. Java sends no password, so there are
// none on a system where the relay cannot tell its own user.
func (r *Relay) JavaOptions() []string {
	if runtime.GOOS != "linux" {
		return nil
	}
	host, port, _ := net.SplitHostPort(r.addr) // It came from the listener.
	return []string{"-Dhttp.proxyHost=" + host, "-Dhttp.proxyPort=" + port, "-Dhttps.proxyHost=" + host, "-Dhttps.proxyPort=" + port}
}

// WithoutPasswords returns environ with no proxy's password in it, and with
// every variable still naming the real proxy.
func WithoutPasswords(environ []string) []string {
	logins := loginsIn(environ)
	var out []string
	for _, pair := range environ {
		out = append(out, withoutPasswords(pair, logins))
	}
	return out
}

// withoutPasswords takes the logins out of one "NAME=value" pair.
func withoutPasswords(pair string, logins []login) string {
	name, value, _ := strings.Cut(pair, "=")
	cleaned := value
	switch upper := strings.ToUpper(name); {
	case slices.Contains(proxyVariables, upper), slices.Contains(jujuVariables, upper):
		before, _, after := cutUserinfo(value)
		cleaned = before + after
	case !slices.Contains(systemVariables, upper):
		for _, l := range logins {
			cleaned = l.hide(name, l.cutFromURLs(cleaned))
		}
	}
	return strings.TrimSuffix(pair, value) + cleaned
}

// Environ returns environ for a program that is to send everything to the
// relay, and is not to see the real proxy's password.
func (r *Relay) Environ(environ []string) []string {
	logins := loginsIn(environ)
	var out []string
	for _, pair := range environ {
		name, _, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		if slices.Contains(proxyVariables, upper) || upper == "NO_PROXY" || name == "NODE_USE_ENV_PROXY" {
			continue
		}
		cleaned := withoutPasswords(pair, logins)
		// A charm may hand Juju's variables to a workload, which outlives the relay.
		if cleaned != pair && strings.HasSuffix(upper, "_PROXY") && !slices.Contains(jujuVariables, upper) {
			cleaned = r.proxyVariable(name) // It named the real proxy, which needs the password.
		}
		out = append(out, cleaned)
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
