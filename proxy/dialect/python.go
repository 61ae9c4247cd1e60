package dialect

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
)

// pythonProxy returns a scheme's variable as urllib's getproxies does, on
// which requests and httpx build.
func (env environment) pythonProxy(scheme string) setting {
	if _, cgi := env["REQUEST_METHOD"]; cgi && scheme == "http" {
		return env.first("http_proxy")
	}
	return env.either(scheme + "_proxy")
}

// mixedCase returns a variable such as No_Proxy that Python may follow, or "".
// Only the lower-case name outranks one, and only one that ends otherwise.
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
		if name := strings.ToLower(strings.TrimLeft(entry, ".")); entry != "" && (under(host, name) || under(hostport, name)) {
			return entry
		}
	}
	return ""
}

var trailingPort = regexp.MustCompile(`:\d*$`)

func predictUrllib(env environment, u *url.URL) Prediction {
	via, list := env.pythonProxy(u.Scheme), env.either("no_proxy")
	to := via.url()
	switch entry := urllibEntry(list.value, u.Host); {
	case via.value == "":
		return unset(u.Scheme + "_proxy")
	case to == nil:
		return via.unusual()
	case entry != "":
		return listed(list, entry)
	case to.Scheme != "http" && (to.Scheme != "https" || u.Scheme == "https"):
		return unknown("urllib does not support this kind of proxy, and may speak plain HTTP to it")
	case to.Port() == "" && u.Scheme == "https":
		return unknown("urllib may take a proxy with no port to be on 443")
	}
	return via.through("urllib compares entries as text, so it knows no CIDRs, and loopback only if listed")
}

func spellUrllib(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == noproxy.Domain:
		words = dotted(e)
	case e.Prefix.IsSingleIP() && e.Prefix.Addr().Is6() && e.Port == "":
		words = []string{"[" + e.String() + "]"}
	case e.Prefix.IsSingleIP():
		words = []string{e.String()}
	}
	return words, impliedPort(e)
}

func predictRequests(env environment, u *url.URL) Prediction {
	via := env.pythonProxy(u.Scheme)
	if via.value == "" {
		via = env.pythonProxy("all")
	}
	if via.value == "" {
		return unset(u.Scheme + "_proxy and all_proxy")
	}
	host, list := strings.ToLower(u.Hostname()), env.first("no_proxy", "NO_PROXY")
	addr, _ := netip.ParseAddr(host)
	for entry := range strings.SplitSeq(strings.ReplaceAll(list.value, " ", ""), ",") {
		block, err := netip.ParsePrefix(entry)
		switch name := strings.TrimLeft(entry, "."); {
		case entry == "":
		case !addr.Is4():
			if under(host, name) || u.Port() != "" && under(host+":"+u.Port(), name) {
				return listed(list, entry)
			}
		case entry == host, err == nil && block.Bits() > 0 && block.Contains(addr):
			return listed(list, entry)
		case err != nil && looseCIDR.MatchString(entry):
			return unknown("requests leaves a short or zero-padded CIDR to the C library")
		}
	}
	if list = env.either("no_proxy"); urllibEntry(list.value, host) != "" {
		return listed(list, urllibEntry(list.value, host))
	}
	return via.through("requests knows only names, whole addresses and IPv4 CIDRs, and loopback only if listed")
}

var looseCIDR = regexp.MustCompile(`^\s*[0-9][0-9a-fA-FxX.]*\s*/\s*[+0-9_]+\s*$`)

func spellRequests(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == noproxy.Domain:
		return dotted(e), impliedPort(e)
	case e.Prefix.Addr().Is4() && e.Port == "":
		return blocks(e.Prefix, max(e.Prefix.Bits(), 1)), false
	}
	// It takes an address's last group for a port, so fd00::1 would cover fd00::1:5.
	return nil, false
}
