package dialect

import (
	"net/netip"
	"strings"
)

// This file has what the models share for reading a list. It runs for each
// word of a list, so it uses no regular expression.

// A word is an entry of NO_PROXY, as one runtime reads it.
type word struct {
	text     string       // as it is quoted
	name     string       // what a host's name is compared with
	block    netip.Prefix // the addresses that it covers
	doubtful bool         // what it does for an address has not been checked
}

// newWords returns an empty slice with room for a list's words.
func newWords(list string) []word { return make([]word, 0, strings.Count(list, ",")+1) }

// parseAddr returns the address that s is, or the zero one. It spares a name the making of an error.
func parseAddr(s string) (addr netip.Addr) {
	if s != "" && (s[0] >= '0' && s[0] <= '9' || strings.Count(s, ":") > 1) {
		addr, _ = netip.ParseAddr(s)
	}
	return addr
}

// parseBlock returns the block that s is, or the zero one.
func parseBlock(s string) (block netip.Prefix) {
	if strings.Contains(s, "/") {
		block, _ = netip.ParsePrefix(s)
	}
	return block
}

// cutPort cuts s at a colon that only digits follow, if any do. An IPv6 address keeps its brackets.
func cutPort(s string) (host, port string) {
	if host, ok := strings.CutSuffix(strings.TrimRightFunc(s, isDigit), ":"); ok {
		return host, s[len(host)+1:]
	}
	return s, ""
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// isNumericName reports whether a name's last label is a number. Some clients read it as an IPv4 address.
func isNumericName(name string) bool {
	name = strings.TrimSuffix(name, ".")
	label := name[strings.LastIndexByte(name, '.')+1:]
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return label != "" && strings.TrimLeftFunc(label, isDigit) == ""
}

// inDomain reports whether host is domain or one of its subdomains.
func inDomain(host, domain string) bool {
	front, ok := strings.CutSuffix(host, domain)
	return ok && (front == "" || front[len(front)-1] == '.')
}
