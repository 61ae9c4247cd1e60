package dialect

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// predictCurl models curl. It never reads upper-case HTTP_PROXY, and it compares
// a name only with names, and an address only with addresses and blocks.
func predictCurl(env environment, u *url.URL) Prediction {
	via := env.first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
	reads := "https_proxy and all_proxy"
	if u.Scheme == "http" {
		via = env.first("http_proxy", "all_proxy", "ALL_PROXY")
		reads = "lower-case http_proxy, and all_proxy"
	}
	if via.value == "" {
		return noProxySet(reads)
	}
	list := env.first("no_proxy", "NO_PROXY")
	if list.value == "*" {
		return listed(list, "*")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	addr, _ := netip.ParseAddr(host)
	for field := range strings.SplitSeq(list.value, ",") {
		entry, _, hasBlank := strings.Cut(strings.Trim(strings.ReplaceAll(field, "\t", " "), " "), " ")
		switch name := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(entry), "."), "."); {
		case !addr.IsValid():
			if entry != "" && inDomain(host, name) {
				return listed(list, entry)
			}
		case zeroLedLength.MatchString(entry):
			return unknown("versions of curl read the length in " + list.name + " in different ways")
		case curlCovers(entry, addr):
			return listed(list, entry)
		}
		if hasBlank {
			break // curl stops at a blank that no comma follows
		}
	}
	if to := via.plainURL(); to != nil && to.Port() == "" && to.Scheme == "http" {
		return unknown(via.name + " has no port, which versions of curl take as 80 or 1080")
	}
	return via.through("curl knows only names, addresses and CIDRs, without ports, and loopback only if listed")
}

// zeroLedLength matches a block whose length starts with a zero, as in /0 or
// /08.
var zeroLedLength = lazyregexp.New(`^[0-9a-fA-F.:]+/0`)

// curlCovers reports whether entry is addr, or a block that holds it.
func curlCovers(entry string, addr netip.Addr) bool {
	block, _ := netip.ParsePrefix(entry)
	one, _ := netip.ParseAddr(entry)
	return block.Contains(addr) || one == addr
}

// spellCurl writes domains and blocks. curl has no ports and no entry for
// subdomains alone, and its versions disagree on /0.
func spellCurl(e *rules.Entry) (words []string, partial bool) {
	switch {
	case e.Port != "":
	case e.Kind == rules.Domain:
		return []string{e.Name}, false
	case e.Kind == rules.Block && e.Prefix.Addr().Is6():
		// Many versions get the last, partial byte of an IPv6 prefix backwards.
		return splitBlock(e.Prefix, (max(e.Prefix.Bits(), 1)+7)&^7), false
	case e.Kind == rules.Block:
		return splitBlock(e.Prefix, max(e.Prefix.Bits(), 1)), false
	}
	return nil, false
}
