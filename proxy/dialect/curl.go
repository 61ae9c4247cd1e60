package dialect

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/noproxy"
)

func predictCurl(env environment, u *url.URL) Prediction {
	via, reads := env.first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"), "https_proxy and all_proxy"
	if u.Scheme == "http" {
		via, reads = env.first("http_proxy", "all_proxy", "ALL_PROXY"), "lower-case http_proxy, and all_proxy"
	}
	if via.value == "" {
		return unset(reads)
	}
	list := env.first("no_proxy", "NO_PROXY")
	if list.value == "*" {
		return listed(list, "*")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	addr, _ := netip.ParseAddr(host)
	for field := range strings.SplitSeq(list.value, ",") {
		entry, rest := strings.Trim(field, " \t"), ""
		if blank := strings.IndexAny(entry, " \t"); blank >= 0 {
			entry, rest = entry[:blank], entry[blank:]
		}
		switch name := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(entry), "."), "."); {
		case !addr.IsValid():
			if entry != "" && under(host, name) {
				return listed(list, entry)
			}
		case oddLength.MatchString(entry):
			return unknown("versions of curl read the length in " + list.name + " in different ways")
		case curlCovers(entry, addr):
			return listed(list, entry)
		}
		if rest != "" {
			break // curl stops at a blank that no comma follows
		}
	}
	if to := via.url(); to != nil && to.Port() == "" && to.Scheme == "http" {
		return unknown(via.name + " has no port, which versions of curl take as 80 or 1080")
	}
	return via.through("curl knows only names, addresses and CIDRs, without ports, and loopback only if listed")
}

var oddLength = regexp.MustCompile(`^[0-9a-fA-F.:]+/0`)

func curlCovers(entry string, addr netip.Addr) bool {
	if block, err := netip.ParsePrefix(entry); err == nil {
		return block.Contains(addr)
	}
	one, _ := netip.ParseAddr(entry)
	return one == addr
}

func spellCurl(e *noproxy.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind == noproxy.Domain:
		return []string{e.Name}, false
	case e.Kind == noproxy.Block && e.Prefix.Addr().Is6():
		// Many versions get the last, partial byte of an IPv6 prefix backwards.
		return blocks(e.Prefix, (max(e.Prefix.Bits(), 1)+7)&^7), false
	case e.Kind == noproxy.Block:
		return blocks(e.Prefix, max(e.Prefix.Bits(), 1)), false
	}
	return nil, false
}
