package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/rules"
)

// predictWget models wget, which reads only lower-case variables and compares
// the list with the host as text.
func predictWget(env environment, u *url.URL) Prediction {
	via, list := env.first(u.Scheme+"_proxy"), env.first("no_proxy")
	if via.value == "" {
		return noProxySet("lower-case " + u.Scheme + "_proxy")
	}
	host := strings.ToLower(u.Hostname())
	for entry := range strings.SplitSeq(list.value, ",") {
		entry = strings.TrimLeft(entry, " \t\r\n\v\f")
		if name := strings.ToLower(entry); name != "" && (inDomain(host, name) || name[0] == '.' && strings.HasSuffix(host, name)) {
			return listed(list, entry)
		}
	}
	switch to := via.plainURL(); {
	case to != nil && strings.HasPrefix(to.Scheme, "socks"):
		return fails("wget does not support SOCKS")
	case to != nil && to.Scheme == "https":
		return unknown("wget does not reliably speak TLS to a proxy")
	}
	return via.through("wget reads lower-case no_proxy alone, and knows only names and whole addresses there")
}

// spellWget writes names and single addresses, with no port.
func spellWget(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind != rules.Block:
		return withAndWithoutDot(e), false
	case e.Prefix.IsSingleIP():
		return []string{e.String()}, false
	}
	return nil, false
}
