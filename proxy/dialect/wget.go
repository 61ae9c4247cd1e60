package dialect

import (
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
)

func predictWget(env environment, u *url.URL) Prediction {
	via, list := env.first(u.Scheme+"_proxy"), env.first("no_proxy")
	if via.value == "" {
		return unset("lower-case " + u.Scheme + "_proxy")
	}
	host := strings.ToLower(u.Hostname())
	for entry := range strings.SplitSeq(list.value, ",") {
		entry = strings.TrimLeft(entry, " \t\r\n\v\f")
		if name := strings.ToLower(entry); name != "" && (under(host, name) || name[0] == '.' && strings.HasSuffix(host, name)) {
			return listed(list, entry)
		}
	}
	switch to := via.url(); {
	case to != nil && strings.HasPrefix(to.Scheme, "socks"):
		return fails("wget does not support SOCKS")
	case to != nil && to.Scheme == "https":
		return unknown("wget does not reliably speak TLS to a proxy")
	}
	return via.through("wget reads lower-case no_proxy alone, and knows only names and whole addresses there")
}

func spellWget(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind != noproxy.Block:
		return dotted(e), false
	case e.Prefix.IsSingleIP():
		return []string{e.String()}, false
	}
	return nil, false
}
