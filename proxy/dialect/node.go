package dialect

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
)

const nodeSwitch = "NODE_USE_ENV_PROXY"

var (
	nodeSeparator = regexp.MustCompile(`[,\s]`)
	nodeEntry     = regexp.MustCompile(`^(?:\*?\.)?(.*?)(?::0*(\d+))?$`)
)

func predictNode(env environment, u *url.URL) Prediction {
	if env[nodeSwitch] != "1" && !strings.Contains(env["NODE_OPTIONS"], "--use-env-proxy") {
		return Prediction{Outcome: Direct, Why: "Node ignores the proxy variables unless " + nodeSwitch + "=1"}
	}
	for _, name := range []string{"http_proxy", "https_proxy"} {
		// Either stops Node as it starts, if it is malformed.
		if s := env.first(name, strings.ToUpper(name)); s.value != "" && (s.url() == nil || !strings.HasPrefix(s.value, s.url().Scheme+"://") || s.url().Scheme[0] != 'h') {
			return unknown(s.name + " is not a plain http:// or https:// URL, on which Node may fail")
		}
	}
	via, list := env.either("http_proxy"), env.either("no_proxy")
	if secure := env.either("https_proxy"); u.Scheme == "https" && secure.value != "" {
		via = secure
	}
	if via.value == "" {
		return unset("http_proxy and https_proxy")
	}
	host := strings.ToLower(trailingPort.ReplaceAllString(u.Host, ""))
	for _, entry := range nodeSeparator.Split(list.value, -1) {
		m := nodeEntry.FindStringSubmatch(strings.ToLower(entry))
		if list.value == "*" || entry != "" && under(host, m[1]) && (m[2] == "" || m[2] == "0" || m[2] == portOf(u)) {
			return listed(list, entry)
		}
	}
	return via.through("Node's fetch knows only names, whole addresses and ports, and loopback only if listed")
}

// spellNode also serves Node's http module, in which only a leading dot covers subdomains.
func spellNode(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Kind == noproxy.Domain:
		return append(dotted(e), "."+e.String()), false
	case e.Prefix.IsSingleIP():
		words, _ = spellUrllib(e)
	}
	return words, false
}
