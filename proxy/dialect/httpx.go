package dialect

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/rules"
)

// httpx turns each entry into a URL pattern as it makes a client, so one that
// it cannot parse fails every request. httpxHost matches the entries that it is
// known to parse, as scheme, host and port, and httpxBroken those that it cannot.
var (
	httpxHost   = lazyregexp.New(`^(?:(https?|all)://)?([\w.*|;<>"' \t-]*)(?::([1-9]\d*))?(?:/[\w./|;"' *-]*(?::\d+)?)?$`)
	httpxBroken = lazyregexp.New(`^(\[[0-9a-fA-F:]+\](:\d+|/\d+)?|[0-9a-fA-F]*:[0-9a-fA-F:]*:[0-9a-fA-F]*/\d+|[\w.-]+:\*)$`)
)

// predictHTTPX models httpx. It reads every proxy variable and entry as it makes
// a client, so any of them can decide the outcome, whatever the URL.
func predictHTTPX(env environment, u *url.URL) Prediction {
	list := env.lowerOrUpper("no_proxy")
	entries := strings.Split(list.value, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	if slices.Contains(entries, "*") {
		return listed(list, "*")
	}
	var via variable
	for _, scheme := range []string{"all", "http", "https"} {
		s := env.pythonProxy(scheme)
		if s.value != "" && s.plainURL() == nil {
			return s.unknownURL()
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
		return noProxySet(u.Scheme + "_proxy and all_proxy")
	case strings.HasPrefix(strings.ToLower(u.Host), "xn--"):
		return unknown("httpx compares this host in Unicode")
	case match != "":
		return listed(list, match)
	}
	return via.through("httpx ignores CIDRs, and knows loopback only if listed")
}

// httpxCovers reports whether httpx takes an entry to cover u. known is false
// for an entry whose reading has not been checked.
func httpxCovers(entry string, u *url.URL) (covers, known bool) {
	host := strings.ToLower(u.Hostname())
	base, _, _ := strings.Cut(entry, "/")
	if addr, err := netip.ParseAddr(base); err == nil {
		return base == u.Hostname(), addr.Zone() == "" && (addr.Is4() || base == entry)
	}
	m := httpxHost.FindStringSubmatch(strings.ToLower(entry))
	if m == nil || strings.ContainsAny(entry, "\t") {
		return false, false
	}
	scheme, pattern, port := m[1], m[2], m[3]
	if scheme != "" && (pattern == "" || pattern == "*" || numericName.MatchString(pattern) && !plainHost(&url.URL{Host: pattern})) {
		return false, false
	}
	if scheme == "" && pattern == "" { // "all://*" is outranked by the proxies, unless it has a port
		return false, entry == ""
	}
	if scheme == "" && !strings.EqualFold(entry, "localhost") {
		pattern = "*" + pattern
	}
	// A scheme's default port is dropped, from the pattern and the URL alike.
	switch {
	case port != "" && port != hostport.DefaultPort(scheme) && (port != u.Port() || port == hostport.DefaultPort(u.Scheme)):
		return false, true
	case scheme != "" && scheme != "all" && scheme != u.Scheme:
		return false, true
	case strings.HasPrefix(pattern, "*."):
		return strings.HasSuffix(host, pattern[1:]), true
	case strings.HasPrefix(pattern, "*"):
		return inDomain(host, pattern[1:]), true
	}
	return host == pattern, !strings.Contains(pattern, "xn--")
}

// spellHTTPX writes names and single addresses. httpx ignores a block's length,
// and fails on an IPv6 address with a port.
func spellHTTPX(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Kind != rules.Block:
		words = withAndWithoutDot(e)
	case e.Prefix.IsSingleIP() && (e.Port == "" || e.Prefix.Addr().Is4()):
		words = []string{e.String()}
	}
	// It compares in Unicode if the host starts with a punycode label.
	return words, impliedPort(e) || strings.HasPrefix(e.Name, "xn--")
}

// httpxMisreads is true of an IPv6 address with anything around it, on which
// httpx fails, and of the conditions that it drops.
func httpxMisreads(e *rules.Entry) bool {
	return e.Scheme != "" || isBlockWithPort(e) || e.Prefix.Addr().Is6() && (!e.Prefix.IsSingleIP() || e.Port+e.Zone != "")
}
