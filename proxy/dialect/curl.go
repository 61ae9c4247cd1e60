package dialect

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/rules"
)

// readCurl models curl. It never reads upper-case HTTP_PROXY, and it compares
// a name only with names, and an address only with addresses and blocks.
func readCurl(env environment) client {
	list := env.first("no_proxy", "NO_PROXY")
	words := curlWords(list.value)
	return byScheme(func(scheme string) client {
		via := env.first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
		reads := "https_proxy and all_proxy"
		if scheme == "http" {
			via = env.first("http_proxy", "all_proxy", "ALL_PROXY")
			reads = "lower-case http_proxy, and all_proxy"
		}
		if via.value == "" {
			return always(noProxySet(reads))
		}
		if list.value == "*" {
			return always(listed(list, "*"))
		}
		unlisted := via.through("curl knows only names, addresses and CIDRs, without ports, and loopback only if listed")
		if to := via.plainURL(); to != nil && to.Port() == "" && to.Scheme == "http" {
			unlisted = unknown(via.name + " has no port, which versions of curl take as 80 or 1080")
		}
		return func(u *url.URL) Prediction {
			host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
			addr := parseAddr(host)
			for _, w := range words {
				switch {
				case addr.IsValid() && w.doubtful:
					return unknown("versions of curl read the length in " + list.name + " in different ways")
				case addr.IsValid() && w.block.Contains(addr), !addr.IsValid() && inDomain(host, w.name):
					return listed(list, w.text)
				}
			}
			return unlisted
		}
	})
}

// curlWords reads a list as curl does.
func curlWords(list string) []word {
	words := newWords(list)
	for field := range strings.SplitSeq(strings.ReplaceAll(list, "\t", " "), ",") {
		entry, _, hasBlank := strings.Cut(strings.Trim(field, " "), " ")
		if entry == "" {
			continue
		}
		w := word{text: entry, name: strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(entry), "."), ".")}
		if strings.Contains(entry, "/") {
			w.block, w.doubtful = parseBlock(entry), strings.Contains(entry, "/0") && zeroLedLength.MatchString(entry)
		} else if one := parseAddr(entry); one.Zone() == "" {
			w.block = netip.PrefixFrom(one, one.BitLen())
		}
		words = append(words, w)
		if hasBlank {
			break // curl stops at a blank that no comma follows
		}
	}
	return words
}

// zeroLedLength matches a block whose length starts with a zero, as in /0 or
// /08.
var zeroLedLength = lazyregexp.New(`^[0-9a-fA-F.:]+/0`)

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
