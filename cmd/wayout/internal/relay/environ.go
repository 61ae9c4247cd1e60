package relay

import (
	"cmp"
	"net"
	"runtime"
	"slices"
	"strings"

	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
)

// Names are compared in upper case: Python and Windows read them in any.
var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
	jujuVariables  = []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY", "JUJU_CHARM_FTP_PROXY"}
)

// relayURL matches the URL of any relay, whose password comes from [rand.Text].
var relayURL = lazyregexp.New(`^http://(` + plainUser + `|` + secureUser + `):[A-Z2-7]{26,}@127\.0\.0\.1:\d+/?$`)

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
	return []string{
		"-Daether.connector.http.useSystemProperties=true", // without it, Maven 3.9 ignores the others
		"-Dhttp.proxyHost=" + host, "-Dhttp.proxyPort=" + port, "-Dhttps.proxyHost=" + host, "-Dhttps.proxyPort=" + port,
	}
}

// Environ returns env for a program, argv, that is to send its requests to the relay. The relay takes the place
// of the real proxy's URL wherever that has the login. Nothing else changes that the program may need.
func (r *Relay) Environ(env environ.List, argv ...string) environ.List {
	logins := loginsIn(env)
	var out environ.List
	var allProxy, ftpProxy, list string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		switch upper := strings.ToUpper(name); {
		case upper == "ALL_PROXY":
			allProxy = cmp.Or(env.Get("all_proxy"), allProxy, value)
		case upper == "NO_PROXY":
			list += value
		case slices.Contains(proxyVariables, upper), name == "NODE_USE_ENV_PROXY":
		default:
			if upper == "FTP_PROXY" {
				ftpProxy += value
			}
			out = append(out, strings.TrimSuffix(pair, value)+r.passOn(name, value, logins))
		}
	}
	for _, name := range proxyVariables {
		// curl would send ftp:// to all_proxy, where it went direct before.
		if name != "ALL_PROXY" || allProxy != "" {
			out = append(out, strings.ToLower(name)+"="+r.urlFor(name), name+"="+r.urlFor(name))
		}
	}
	if ftpProxy == "" && allProxy != "" && WithoutLogin(allProxy) == allProxy {
		out = out.With("FTP_PROXY", allProxy) // The relay cannot take FTP through SOCKS. wget reads neither name.
	}
	if list != "" {
		list = clientList((*rules.Rules)(r.rules).Entries(), hasOwnProxy(env) || isGivenProxy(env, argv))
		out = out.With("no_proxy", list).With("NO_PROXY", list)
	}
	return append(out, "NODE_USE_ENV_PROXY=1") // without it, Node ignores the others
}

// passOn returns the value that the command gets for a variable that is not one of the relay's own.
func (r *Relay) passOn(name, value string, logins []login) string {
	upper := strings.ToUpper(name)
	if slices.Contains(jujuVariables, upper) {
		return WithoutLogin(value) // A charm may hand these to a workload, which outlives the relay.
	}
	for _, l := range logins {
		switch {
		case upper == "FTP_PROXY" && l.address != r.ftpProxy: // The relay has no way to that proxy.
		case !slices.Contains(environ.JavaVariables, name):
			value = l.replaceURLs(value, r.urlFor(upper))
		case r.JavaOptions() != nil: // These send Java to the relay, and every JVM prints the variable.
			for _, secret := range l.spellings {
				for _, key := range []string{"-Dhttp.proxyPassword=", "-Dhttps.proxyPassword="} {
					value = strings.ReplaceAll(value, key+secret, key+redact.Hidden)
				}
			}
		}
	}
	return value
}

// loginsIn returns the logins in every proxy variable, even one that another
// outranks, since its password is as real.
func loginsIn(env environ.List) []login {
	var logins []login
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToUpper(name)
		if slices.Contains(proxyVariables, name) || slices.Contains(jujuVariables, name) {
			if l, ok := loginOf(value); ok {
				logins = append(logins, l)
			}
		}
	}
	return logins
}

// urlFor returns the relay's URL for a variable, named in upper case. Its user name carries the variable's scheme.
func (r *Relay) urlFor(name string) string {
	if strings.HasSuffix("_"+name, "_HTTP_PROXY") || strings.HasSuffix("_"+name, "_WS_PROXY") {
		return r.url(plainUser).String()
	}
	return r.url(secureUser).String()
}
