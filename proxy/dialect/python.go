package dialect

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// pythonProxy returns a scheme's variable as urllib's getproxies does, on
// which requests and httpx build.
func (env environment) pythonProxy(scheme string) variable {
	if _, cgi := env["REQUEST_METHOD"]; cgi && scheme == "http" {
		return env.first("http_proxy")
	}
	return env.lowerOrUpper(scheme + "_proxy")
}

// mixedCase returns a variable such as No_Proxy that Python may follow, or "".
// The lower-case variable outranks such a one, unless its name ends in a lower-
// case "_proxy".
func (env environment) mixedCase() string {
	found := ""
	for name := range env {
		switch lower := strings.ToLower(name); lower {
		case "http_proxy", "https_proxy", "all_proxy", "no_proxy":
			_, hasLower := env[lower]
			if name != lower && name != strings.ToUpper(name) && (!hasLower || strings.HasSuffix(name, "_proxy")) {
				found = max(found, name)
			}
		}
	}
	return found
}

// urllibList reads a list as urllib does. The function returns the entry that covers a host,
// with or without its port, or "".
func urllibList(list string) func(hostport string) string {
	words := newWords(list)
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			words = append(words, word{text: entry, name: strings.ToLower(strings.TrimLeft(entry, "."))})
		}
	}
	return func(hostport string) string {
		if list == "*" {
			return list
		}
		hostport = strings.ToLower(hostport)
		host, _ := cutPort(hostport)
		for _, w := range words {
			if inDomain(host, w.name) || len(hostport) > len(host) && inDomain(hostport, w.name) {
				return w.text
			}
		}
		return ""
	}
}

// readUrllib models urllib.request, which compares the list with the host as
// text.
func readUrllib(env environment) client {
	list := env.lowerOrUpper("no_proxy")
	find := urllibList(list.value)
	return byScheme(func(scheme string) client {
		via := env.pythonProxy(scheme)
		var unlisted Prediction
		switch to := via.plainURL(); {
		case via.value == "":
			return always(noProxySet(scheme + "_proxy"))
		case to == nil:
			return always(via.unknownURL())
		case to.Scheme != "http" && (to.Scheme != "https" || scheme == "https"):
			unlisted = unknown("urllib does not support this kind of proxy, and may speak plain HTTP to it")
		case to.Port() == "" && scheme == "https":
			unlisted = unknown("urllib may take a proxy with no port to be on 443")
		default:
			unlisted = via.through("urllib compares entries as text, so it knows no CIDRs, and loopback only if listed")
		}
		return func(u *url.URL) Prediction {
			if entry := find(u.Host); entry != "" {
				return listed(list, entry)
			}
			return unlisted
		}
	})
}

// spellUrllib writes domains and single addresses, as they appear in a URL.
func spellUrllib(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == rules.Domain:
		words = withAndWithoutDot(e)
	case e.Prefix.IsSingleIP() && e.Prefix.Addr().Is6() && e.Port == "":
		words = []string{"[" + e.String() + "]"}
	case e.Prefix.IsSingleIP():
		words = []string{e.String()}
	}
	return words, impliedPort(e)
}

// readRequests models requests, which tries its own reading of the list and
// then urllib's.
func readRequests(env environment) client {
	list, second := env.first("no_proxy", "NO_PROXY"), env.lowerOrUpper("no_proxy")
	words, findSecond := requestsWords(list.value), urllibList(second.value)
	return byScheme(func(scheme string) client {
		via := cmp.Or(env.pythonProxy(scheme), env.pythonProxy("all"))
		if via.value == "" {
			return always(noProxySet(scheme + "_proxy and all_proxy"))
		}
		unlisted := via.through("requests knows only names, whole addresses and IPv4 CIDRs, and loopback only if listed")
		return func(u *url.URL) Prediction {
			host, port := strings.ToLower(u.Hostname()), u.Port()
			addr, withPort := parseAddr(host), host+":"+port
			for _, w := range words {
				switch {
				case !addr.Is4():
					if inDomain(host, w.name) || port != "" && inDomain(withPort, w.name) {
						return listed(list, w.text)
					}
				case w.text == host, w.block.Bits() > 0 && w.block.Contains(addr):
					return listed(list, w.text)
				case w.doubtful:
					return unknown("requests leaves a short or zero-padded CIDR to the C library")
				}
			}
			if entry := findSecond(host); entry != "" {
				return listed(second, entry)
			}
			return unlisted
		}
	})
}

// requestsWords reads a list as requests does.
func requestsWords(list string) []word {
	words := newWords(list)
	for entry := range strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ",") {
		if entry != "" {
			w := word{text: entry, name: strings.TrimLeft(entry, "."), block: parseBlock(entry)}
			w.doubtful = !w.block.IsValid() && strings.Contains(entry, "/") && looseCIDR.MatchString(entry)
			words = append(words, w)
		}
	}
	return words
}

// looseCIDR matches what the C library may take for an IPv4 block, though netip
// does not.
var looseCIDR = lazyregexp.New(`^\s*[0-9][0-9a-fA-FxX.]*\s*/\s*[+0-9_]+\s*$`)

// spellRequests writes domains, and IPv4 addresses and blocks with no port.
func spellRequests(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == rules.Domain:
		return withAndWithoutDot(e), impliedPort(e)
	case e.Prefix.Addr().Is4() && e.Port == "":
		return splitBlock(e.Prefix, max(e.Prefix.Bits(), 1)), false
	}
	// It takes an address's last group for a port, so fd00::1 would cover fd00::1:5.
	return nil, false
}

// endsLikePort reports whether requests would take the entry for a port of
// another address, as it takes fd00::1:443.
func endsLikePort(e *rules.Entry) bool {
	host, _ := cutPort(e.String())
	return e.Port == "" && host != e.String() && parseAddr(host).IsValid()
}
