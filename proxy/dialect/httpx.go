package dialect

import (
	"cmp"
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

// readHTTPX models httpx. It reads every proxy variable and entry as it makes
// a client, so any of them can decide the outcome, whatever the URL.
func readHTTPX(env environment) client {
	list := env.lowerOrUpper("no_proxy")
	entries := strings.Split(list.value, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	if slices.Contains(entries, "*") {
		return always(listed(list, "*"))
	}
	for _, scheme := range []string{"all", "http", "https"} {
		if s := env.pythonProxy(scheme); s.value != "" && s.plainURL() == nil {
			return always(s.unknownURL())
		}
	}
	patterns := make([]httpxPattern, len(entries))
	for i, entry := range entries {
		if strings.Contains(entry, ":") && strings.ContainsAny(entry, "[/*") && httpxBroken.MatchString(entry) {
			return always(fails("httpx raises InvalidURL on " + listed(list, entry).Why))
		}
		patterns[i] = parseHTTPX(entry)
	}
	return byScheme(func(scheme string) client {
		via := cmp.Or(env.pythonProxy(scheme), env.pythonProxy("all"))
		unlisted := via.through("httpx ignores CIDRs, and knows loopback only if listed")
		return func(u *url.URL) Prediction {
			typed, port, match := u.Hostname(), u.Port(), ""
			host := strings.ToLower(typed)
			for i, entry := range entries {
				covers, known := patterns[i].covers(scheme, typed, host, port)
				if !known {
					return unknown("httpx may raise an error on the entry " + redact.Line(redact.Userinfo(entry), 80))
				}
				if covers && match == "" {
					match = entry
				}
			}
			switch {
			case via.value == "":
				return noProxySet(scheme + "_proxy and all_proxy")
			case strings.HasPrefix(host, "xn--"):
				return unknown("httpx compares this host in Unicode")
			case match != "":
				return listed(list, match)
			}
			return unlisted
		}
	})
}

// An httpxPattern is an entry as httpx reads it. The zero one is an entry whose reading has not been checked.
type httpxPattern struct {
	scheme, host, port string

	known     bool
	isAddress bool // host is compared as it was typed
	starred   bool // host is what follows a star
}

func parseHTTPX(entry string) httpxPattern {
	base, _, _ := strings.Cut(entry, "/")
	if addr := parseAddr(base); addr.IsValid() {
		return httpxPattern{host: base, isAddress: true, known: addr.Zone() == "" && (addr.Is4() || base == entry)}
	}
	p, lower := httpxPattern{known: true}, strings.ToLower(entry)
	p.host, p.port = cutPort(lower)
	// A plain name, with or without a port, is spared the pattern.
	if !hostport.ValidLabels(strings.Trim(p.host, "."), 0) || p.host != lower && !hostport.ValidPort(p.port) {
		m := httpxHost.FindStringSubmatch(lower)
		if m == nil || strings.Contains(entry, "\t") {
			return httpxPattern{}
		}
		p.scheme, p.host, p.port = m[1], m[2], m[3]
	}
	switch {
	case p.scheme != "":
		p.known = p.host != "" && p.host != "*" && (!isNumericName(p.host) || plainHost(&url.URL{Host: p.host}))
		p.host, p.starred = strings.CutPrefix(p.host, "*")
	case p.host == "": // "all://*" is outranked by the proxies, unless it has a port
		p.known = entry == ""
	default:
		p.starred = !strings.EqualFold(entry, "localhost")
	}
	return p
}

// covers reports whether httpx takes the pattern to cover a URL, whose host is given as typed
// and in lower case. known is false if that has not been checked.
func (p *httpxPattern) covers(scheme, typed, host, port string) (covers, known bool) {
	switch {
	case !p.known, p.isAddress:
		return p.host == typed, p.known
	// A scheme's default port is dropped, from the pattern and the URL alike.
	case p.port != "" && p.port != hostport.DefaultPort(p.scheme) && (p.port != port || p.port == hostport.DefaultPort(scheme)):
		return false, true
	case p.scheme != "" && p.scheme != "all" && p.scheme != scheme:
		return false, true
	case p.starred && strings.HasPrefix(p.host, "."):
		return strings.HasSuffix(host, p.host), true
	case p.starred:
		return inDomain(host, p.host), true
	}
	return host == p.host, !strings.Contains(p.host, "xn--")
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
