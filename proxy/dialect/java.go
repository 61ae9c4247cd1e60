package dialect

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// This file models the JDK's default ProxySelector, as HttpURLConnection uses
// it. It reads system properties, and none of the proxy variables.

const (
	// javaVariable gives options to every JVM, which prints it as it starts.
	javaVariable = "JAVA_TOOL_OPTIONS"

	// javaLauncherVariable outranks it, but only in the java command, from 9 on.
	javaLauncherVariable = "JDK_JAVA_OPTIONS"

	// javaBuiltInList is what Java adds to every list but an empty one.
	javaBuiltInList = "localhost|127.*|[::1]|0.0.0.0|[::0]"
)

// splitJavaOptions splits a variable at white space. Quotes keep that in an option, and there
// are no escapes. It reports false if a quote is not closed.
func splitJavaOptions(text string) (options []string, ok bool) {
	const space = " \t\n\f\r"
	for text = strings.TrimLeft(text, space); text != ""; text = strings.TrimLeft(text, space) {
		var option strings.Builder
		for text != "" && !strings.Contains(space, text[:1]) {
			var part string
			switch end := strings.IndexAny(text, space+`'"`); {
			case end < 0:
				part, text = text, ""
			case end > 0:
				part, text = text[:end], text[end:]
			default:
				if part, text, ok = strings.Cut(text[1:], text[:1]); !ok {
					return nil, false
				}
			}
			option.WriteString(part)
		}
		options = append(options, option.String())
	}
	return options, true
}

// readJava models a JVM whose command line sets no proxy property.
func readJava(env environment) client {
	properties := environment{}
	for _, name := range []string{javaVariable, javaLauncherVariable, "_JAVA_OPTIONS"} { // the last one wins
		options, ok := splitJavaOptions(env[name])
		if !ok {
			return always(fails(name + " has an unmatched quote, so Java does not start"))
		}
		for _, option := range options {
			if strings.HasPrefix(option, "@") || strings.HasPrefix(option, "-XX:VMOptionsFile=") {
				return always(unknown(name + " names a file with more options"))
			}
			if property, ok := strings.CutPrefix(option, "-D"); ok {
				key, value, _ := strings.Cut(property, "=")
				properties[key] = value
			}
		}
	}
	return func(u *url.URL) Prediction { return selectJavaProxy(properties, u) }
}

// selectJavaProxy decides by a JVM's system properties.
func selectJavaProxy(properties environment, u *url.URL) Prediction {
	host := properties.first(u.Scheme+".proxyHost", "proxyHost", "socksProxyHost")
	if host.value == "" && strings.EqualFold(properties["java.net.useSystemProxies"], "true") {
		return unknown("java.net.useSystemProxies makes Java ask the desktop's settings")
	}
	if host.value == "" {
		why := fmt.Sprintf("Java ignores the proxy variables, and %s sets no %s.proxyHost", javaVariable, u.Scheme)
		return Prediction{Outcome: Direct, Why: why}
	}
	if entry := matchJavaList(properties, "http.nonProxyHosts", u); entry != "" {
		if properties["socksProxyHost"] != "" && matchJavaList(properties, "socksNonProxyHosts", u) == "" {
			return unknown("the host is not in socksNonProxyHosts, so some of Java's clients take the SOCKS proxy")
		}
		return listed(variable{name: "http.nonProxyHosts"}, entry)
	}

	scheme := "http"
	given := properties.first(strings.TrimSuffix(host.name, "Host")+"Port", u.Scheme+".proxyPort", "proxyPort").value
	port := cmp.Or(given, hostport.DefaultPort(u.Scheme))
	if host.name == "socksProxyHost" {
		scheme, port = "socks5", cmp.Or(properties["socksProxyPort"], "1080")
	}
	via := variable{name: host.name, value: scheme + "://" + net.JoinHostPort(strings.Trim(host.value, "[]"), port)}
	if to := via.plainURL(); to == nil || to.User != nil || scheme == "socks5" && properties["socksProxyVersion"] == "4" {
		return unknown(host.name + " and its port are not the plain address of an HTTP or SOCKS5 proxy")
	}
	return via.through("Java sends no login, and reads only http.nonProxyHosts, as text with a star at either end")
}

// matchJavaList returns the entry of a list property that covers u's host, or "".
func matchJavaList(properties environment, name string, u *url.URL) string {
	list, isSet := properties[name]
	if isSet && list == "" {
		return ""
	}
	host := javaHost(strings.ToLower(u.Hostname()))
	for entry := range strings.SplitSeq(list+"|"+javaBuiltInList, "|") {
		text, anyStart := strings.CutPrefix(strings.ToLower(entry), "*")
		text, anyEnd := strings.CutSuffix(text, "*")
		if host == text || anyStart && strings.HasSuffix(host, text) || anyEnd && strings.HasPrefix(host, text) ||
			anyStart && anyEnd && strings.Contains(host, text) {
			return entry
		}
	}
	return ""
}

// javaHost returns a host as Java compares it: an IPv6 address has brackets.
func javaHost(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}
