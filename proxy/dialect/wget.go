package dialect

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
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

// predictWget2 models wget2, in which a name covers only itself, and a leading
// dot only subdomains. A build with libproxy leaves the decision to that.
func predictWget2(env environment, u *url.URL) Prediction {
	via, list := env.first(u.Scheme+"_proxy"), env.first("no_proxy")
	if via.value == "" {
		return noProxySet("lower-case " + u.Scheme + "_proxy")
	}
	host := strings.ToLower(u.Hostname())
	addr, _ := netip.ParseAddr(host)
	for entry := range strings.SplitSeq(list.value, ",") {
		entry = strings.TrimLeft(entry, " \t\r\n\v\f")
		name, _ := hostport.ASCIIName(strings.ToLower(entry))
		block, err := netip.ParsePrefix(name)
		switch {
		case name == host, strings.HasPrefix(name, ".") && strings.HasSuffix(host, name), block.Contains(addr):
			return listed(list, entry)
		case addr.IsValid() && err != nil && looseLength.MatchString(name):
			return unknown("wget2 takes whatever digits follow a slash in " + list.name + " for a length")
		}
	}
	switch to := via.plainURL(); {
	case to != nil && to.Scheme != "http":
		return unknown("wget2 does not reliably use this kind of proxy")
	case to != nil && to.User != nil:
		to.User = nil
		via.value = to.String()
		return via.through("wget2 does not send the login in it, and needs a leading dot for subdomains")
	}
	return via.through("wget2 reads lower-case no_proxy alone, needs a leading dot for subdomains, and knows no ports")
}

// looseLength matches an address with a slash after it.
var looseLength = lazyregexp.New(`^[0-9a-f.:]+/`)

// spellWget2 is [spellEitherWget], with blocks.
func spellWget2(e *rules.Entry) (words []string, partial bool) {
	if e.Kind == rules.Block && e.Port == "" {
		return []string{e.String()}, false
	}
	return spellEitherWget(e)
}

// spellEitherWget is [spellWget], with a leading dot for a domain too, since in
// wget2 only that covers subdomains.
func spellEitherWget(e *rules.Entry) (words []string, partial bool) {
	if e.Kind == rules.Domain && e.Port == "" {
		return append(withAndWithoutDot(e), "."+e.String(), "."+e.DottedString()), false
	}
	return spellWget(e)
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
