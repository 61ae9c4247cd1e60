package dialect

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/rules"
)

// nodeSwitch is the variable without which Node ignores the others.
const nodeSwitch = "NODE_USE_ENV_PROXY"

// readNode models Node's fetch, which uses http_proxy for https too if
// https_proxy is unset.
func readNode(env environment) client {
	if env[nodeSwitch] != "1" && !strings.Contains(env["NODE_OPTIONS"], "--use-env-proxy") {
		why := "Node ignores the proxy variables unless " + nodeSwitch + "=1, which needs 22.21, 24 or later"
		return always(Prediction{Outcome: Direct, Why: why})
	}
	for _, name := range []string{"http_proxy", "https_proxy"} {
		// Either stops Node as it starts, if it is malformed.
		s := env.first(name, strings.ToUpper(name))
		isHTTP := strings.HasPrefix(s.value, "http://") || strings.HasPrefix(s.value, "https://")
		if s.value != "" && (!isHTTP || s.plainURL() == nil) {
			return always(unknown(s.name + " is not a plain http:// or https:// URL, on which Node may fail"))
		}
	}
	list := env.lowerOrUpper("no_proxy")
	entries := strings.FieldsFunc(list.value, func(r rune) bool { return r == ',' || r <= ' ' && strings.ContainsRune(" \t\n\f\r", r) })
	in24, in26 := make([]nodeEntry, len(entries)), make([]nodeEntry, len(entries))
	for i, entry := range entries {
		in24[i], in26[i] = parseNode24(entry), parseNode26(entry)
	}
	return byScheme(func(scheme string) client {
		via := cmp.Or(env.lowerOrUpper(scheme+"_proxy"), env.lowerOrUpper("http_proxy"))
		if via.value == "" {
			return always(noProxySet("http_proxy and https_proxy"))
		}
		if list.value == "*" {
			return always(listed(list, "*"))
		}
		unlisted := via.through("Node's fetch knows only names, whole addresses and ports, and loopback only if listed")
		return func(u *url.URL) Prediction {
			host, _ := cutPort(strings.ToLower(u.Host))
			older, newer := findNodeEntry(in24, host, portOf(u)), findNodeEntry(in26, strings.TrimSuffix(host, "."), portOf(u))
			switch {
			case older >= 0 != (newer >= 0):
				return unknown("it depends on the version: Node 24 needs brackets around an IPv6 entry and compares a final dot, " +
					"and 26 does neither")
			case older >= 0:
				return listed(list, entries[older])
			}
			return unlisted
		}
	})
}

// A nodeEntry covers a domain on one port, or on all if that is empty.
type nodeEntry struct {
	domain, port string
	empty        bool // it covers nothing
}

// parseNode24 reads an entry, which is compared with the host as the URL has it.
func parseNode24(entry string) nodeEntry {
	domain := strings.ToLower(entry)
	if strings.HasPrefix(domain, "*.") {
		domain = domain[1:]
	}
	domain = strings.TrimPrefix(domain, ".")
	if host, port := cutPort(domain); port != "" {
		return nodeEntry{domain: host, port: strings.TrimLeft(port, "0")}
	}
	return nodeEntry{domain: domain, empty: entry == ""}
}

// parseNode26 also takes a bare IPv6 address, and drops a final dot, as 26 does from the host.
func parseNode26(entry string) nodeEntry {
	if strings.Count(entry, ":") > 1 && !strings.HasPrefix(entry, "[") {
		entry = "[" + entry + "]"
	}
	if host, port := cutPort(entry); port != "" && strings.HasSuffix(host, ".") {
		return parseNode24(host[:len(host)-1] + ":" + port)
	}
	return parseNode24(strings.TrimSuffix(entry, "."))
}

// findNodeEntry returns the index of the first entry that covers a host and port, or -1.
func findNodeEntry(entries []nodeEntry, host, port string) int {
	return slices.IndexFunc(entries, func(e nodeEntry) bool {
		return !e.empty && inDomain(host, e.domain) && (e.port == "" || e.port == port)
	})
}

// spellNode writes domains and single addresses. A domain is written with a
// leading dot too, since in Node's http module only that covers subdomains.
func spellNode(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == rules.Domain:
		return append(withAndWithoutDot(e), "."+e.String()), false
	case e.Prefix.IsSingleIP():
		words, _ = spellUrllib(e)
	}
	return words, false
}
