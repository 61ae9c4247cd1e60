package dialect

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/rules"
)

// nodeSwitch is the variable without which Node ignores the others.
const nodeSwitch = "NODE_USE_ENV_PROXY"

// nodeSeparator splits the list, and nodeEntry an entry into its host and port.
var (
	nodeSeparator = regexp.MustCompile(`[,\s]`)
	nodeEntry     = regexp.MustCompile(`^(?:\*?\.)?(.*?)(?::0*(\d+))?$`)
)

// predictNode models Node's fetch, which uses http_proxy for https too if
// https_proxy is unset.
func predictNode(env environment, u *url.URL) Prediction {
	if env[nodeSwitch] != "1" && !strings.Contains(env["NODE_OPTIONS"], "--use-env-proxy") {
		return Prediction{Outcome: Direct, Why: "Node ignores the proxy variables unless " + nodeSwitch + "=1"}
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
	host := strings.ToLower(trailingPort.ReplaceAllString(u.Host, ""))
	for _, entry := range nodeSeparator.Split(list.value, -1) {
		m := nodeEntry.FindStringSubmatch(strings.ToLower(entry))
		if list.value == "*" || entry != "" && inDomain(host, m[1]) && (m[2] == "" || m[2] == "0" || m[2] == portOf(u)) {
			return listed(list, entry)
		}
	}
	return via.through("Node's fetch knows only names, whole addresses and ports, and loopback only if listed")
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
