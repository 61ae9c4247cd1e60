package dialect

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
	"github.com/wayout/wayout/internal/redact"
)

// httpx turns each entry into a URL pattern as it makes a client, so one that
// it cannot parse fails every request.
var (
	httpxHost   = regexp.MustCompile(`^(?:(https?|all)://)?([\w.*|;<>"' \t-]*)(?::([1-9]\d*))?(?:/[\w./|;"' *-]*(?::\d+)?)?$`)
	httpxBroken = regexp.MustCompile(`^(\[[0-9a-fA-F:]+\](:\d+|/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F]*/\d+|[\w.-]+:\*)$`)
)

func predictHTTPX(env environment, u *url.URL) Prediction {
	list := env.either("no_proxy")
	entries := strings.Split(list.value, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	if slices.Contains(entries, "*") {
		return listed(list, "*")
	}
	var via setting
	for _, scheme := range []string{"all", "http", "https"} {
		s := env.pythonProxy(scheme)
		if s.value != "" && s.url() == nil {
			return s.unusual()
		}
		if s.value != "" && (scheme == "all" || scheme == u.Scheme) {
			via = s
		}
	}
	if i := slices.IndexFunc(entries, httpxBroken.MatchString); i >= 0 {
		return fails("httpx raises InvalidURL on " + listed(list, entries[i]).Why)
	}
	match := ""
	for _, entry := range entries {
		covers, known := httpxCovers(entry, u)
		if !known {
			return unknown("httpx may raise an error on the entry " + redact.Line(redact.Userinfo(entry), 80))
		}
		if covers && match == "" {
			match = entry
		}
	}
	switch {
	case via.value == "":
		return unset(u.Scheme + "_proxy and all_proxy")
	case strings.HasPrefix(strings.ToLower(u.Host), "xn--"):
		return unknown("httpx compares this host in Unicode")
	case match != "":
		return listed(list, match)
	}
	return via.through("httpx ignores CIDRs, and knows loopback only if listed")
}

func httpxCovers(entry string, u *url.URL) (covers, known bool) {
	host := strings.ToLower(u.Hostname())
	base, _, _ := strings.Cut(entry, "/")
	if addr, err := netip.ParseAddr(base); err == nil {
		return base == u.Hostname(), addr.Zone() == "" && (addr.Is4() || base == entry)
	}
	m := httpxHost.FindStringSubmatch(strings.ToLower(entry))
	if m == nil || strings.ContainsAny(entry, "\t") || m[1] != "" && (m[2] == "" || m[2] == "*" || numericName.MatchString(m[2]) && !plainHost(&url.URL{Host: m[2]})) {
		return false, false
	}
	scheme, pattern, port := m[1], m[2], m[3]
	if scheme == "" && pattern == "" { // "all://*" is outranked by the proxies, unless it has a port
		return false, entry == ""
	}
	if scheme == "" && !strings.EqualFold(entry, "localhost") {
		pattern = "*" + pattern
	}
	// A scheme's default port is dropped, from the pattern and the URL alike.
	if port != "" && port != noproxy.DefaultPort(scheme) && (port != u.Port() || port == noproxy.DefaultPort(u.Scheme)) ||
		scheme != "" && scheme != "all" && scheme != u.Scheme {
		return false, true
	}
	switch {
	case strings.HasPrefix(pattern, "*."):
		return strings.HasSuffix(host, pattern[1:]), true
	case strings.HasPrefix(pattern, "*"):
		return under(host, pattern[1:]), true
	}
	return host == pattern, !strings.Contains(pattern, "xn--")
}

func spellHTTPX(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Kind != noproxy.Block:
		words = dotted(e)
	case e.Prefix.IsSingleIP() && (e.Port == "" || e.Prefix.Addr().Is4()):
		words = []string{e.String()}
	}
	// It compares in Unicode if the host starts with a punycode label.
	return words, impliedPort(e) || strings.HasPrefix(e.Name, "xn--")
}
