package dialect

import (
	"cmp"
	"net/netip"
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

// urllibEntry returns the entry that covers a host, with or without its port, or "".
func urllibEntry(list, hostport string) string {
	if list == "*" {
		return list
	}
	hostport = strings.ToLower(hostport)
	host := trailingPort.ReplaceAllString(hostport, "")
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if name := strings.ToLower(strings.TrimLeft(entry, ".")); entry != "" && (inDomain(host, name) || inDomain(hostport, name)) {
			return entry
		}
	}
	return ""
}

// trailingPort matches the port at the end of a URL's host. Removing it keeps an
// IPv6 address's brackets.
var trailingPort = lazyregexp.New(`:\d*$`)

// predictUrllib models urllib.request, which compares the list with the host as
// text.
func predictUrllib(env environment, u *url.URL) Prediction {
	via, list := env.pythonProxy(u.Scheme), env.lowerOrUpper("no_proxy")
	to := via.plainURL()
	switch entry := urllibEntry(list.value, u.Host); {
	case via.value == "":
		return noProxySet(u.Scheme + "_proxy")
	case to == nil:
		return via.unknownURL()
	case entry != "":
		return listed(list, entry)
	case to.Scheme != "http" && (to.Scheme != "https" || u.Scheme == "https"):
		return unknown("urllib does not support this kind of proxy, and may speak plain HTTP to it")
	case to.Port() == "" && u.Scheme == "https":
		return unknown("urllib may take a proxy with no port to be on 443")
	}
	return via.through("urllib compares entries as text, so it knows no CIDRs, and loopback only if listed")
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

// predictRequests models requests, which tries its own reading of the list and
// then urllib's.
func predictRequests(env environment, u *url.URL) Prediction {
	via := cmp.Or(env.pythonProxy(u.Scheme), env.pythonProxy("all"))
	if via.value == "" {
		return noProxySet(u.Scheme + "_proxy and all_proxy")
	}
	host := strings.ToLower(u.Hostname())
	list := env.first("no_proxy", "NO_PROXY")
	addr, _ := netip.ParseAddr(host)
	for entry := range strings.SplitSeq(strings.ReplaceAll(list.value, " ", ""), ",") {
		block, err := netip.ParsePrefix(entry)
		switch name := strings.TrimLeft(entry, "."); {
		case entry == "":
		case !addr.Is4():
			if inDomain(host, name) || u.Port() != "" && inDomain(host+":"+u.Port(), name) {
				return listed(list, entry)
			}
		case entry == host, err == nil && block.Bits() > 0 && block.Contains(addr):
			return listed(list, entry)
		case err != nil && looseCIDR.MatchString(entry):
			return unknown("requests leaves a short or zero-padded CIDR to the C library")
		}
	}
	list = env.lowerOrUpper("no_proxy")
	if entry := urllibEntry(list.value, host); entry != "" {
		return listed(list, entry)
	}
	return via.through("requests knows only names, whole addresses and IPv4 CIDRs, and loopback only if listed")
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
	_, err := netip.ParseAddr(trailingPort.ReplaceAllString(e.String(), ""))
	return err == nil && e.Port == "" && trailingPort.MatchString(e.String())
}
