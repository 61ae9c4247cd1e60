package dialect

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// nodeSwitch is the variable without which Node ignores the others.
const nodeSwitch = "NODE_USE_ENV_PROXY"

// nodeSeparator splits the list, and nodeEntry an entry into its host and port.
var (
	nodeSeparator = lazyregexp.New(`[,\s]`)
	nodeEntry     = lazyregexp.New(`^(?:\*?\.)?(.*?)(?::0*(\d+))?$`)
)

// predictNode models Node's fetch, which uses http_proxy for https too if
// https_proxy is unset.
func predictNode(env environment, u *url.URL) Prediction {
	if env[nodeSwitch] != "1" && !strings.Contains(env["NODE_OPTIONS"], "--use-env-proxy") {
		why := "Node ignores the proxy variables unless " + nodeSwitch + "=1, which needs 22.21, 24 or later"
		return Prediction{Outcome: Direct, Why: why}
	}
	for _, name := range []string{"http_proxy", "https_proxy"} {
		// Either stops Node as it starts, if it is malformed.
		s := env.first(name, strings.ToUpper(name))
		isHTTP := strings.HasPrefix(s.value, "http://") || strings.HasPrefix(s.value, "https://")
		if s.value != "" && (!isHTTP || s.plainURL() == nil) {
			return unknown(s.name + " is not a plain http:// or https:// URL, on which Node may fail")
		}
	}
	via, list := env.lowerOrUpper("http_proxy"), env.lowerOrUpper("no_proxy")
	if secure := env.lowerOrUpper("https_proxy"); u.Scheme == "https" && secure.value != "" {
		via = secure
	}
	if via.value == "" {
		return noProxySet("http_proxy and https_proxy")
	}
	entries := nodeSeparator.Split(list.value, -1)
	older := slices.IndexFunc(entries, func(entry string) bool { return node24Covers(entry, u) })
	newer := slices.ContainsFunc(entries, func(entry string) bool { return node26Covers(entry, u) })
	switch {
	case list.value == "*":
		return listed(list, "*")
	case older >= 0 != newer:
		return unknown("it depends on the version: Node 24 needs brackets around an IPv6 entry and compares a final dot, " +
			"and 26 does neither")
	case newer:
		return listed(list, entries[older])
	}
	return via.through("Node's fetch knows only names, whole addresses and ports, and loopback only if listed")
}

// node24Covers compares an entry with the host as the URL has it.
func node24Covers(entry string, u *url.URL) bool {
	m := nodeEntry.FindStringSubmatch(strings.ToLower(entry))
	host := strings.ToLower(trailingPort.ReplaceAllString(u.Host, ""))
	return entry != "" && inDomain(host, m[1]) && (m[2] == "" || m[2] == "0" || m[2] == portOf(u))
}

// node26Covers also takes a bare IPv6 address, and drops a final dot on both sides.
func node26Covers(entry string, u *url.URL) bool {
	if strings.Count(entry, ":") > 1 && !strings.HasPrefix(entry, "[") {
		entry = "[" + entry + "]"
	}
	undotted := &url.URL{Scheme: u.Scheme, Host: finalDot.ReplaceAllString(u.Host, "$1")}
	return node24Covers(finalDot.ReplaceAllString(entry, "$1"), undotted)
}

// finalDot matches the dot at the end of a name, with the port after it.
var finalDot = lazyregexp.New(`\.(:\d+)?$`)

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
