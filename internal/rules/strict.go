package rules

import (
	"net"
	"net/netip"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
)

// ParseStrict reads a list as x/net's httpproxy does: commas alone separate,
// and whatever is not an address is a name, however unlikely.
func ParseStrict(list string) []Entry {
	var entries []Entry
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if e, ok := strictEntry(strings.ToLower(text)); ok {
			e.Text = redact.Userinfo(text)
			entries = append(entries, e)
		}
	}
	return entries
}

// strictEntry reads one lower-case word. It reports false for one with no host.
func strictEntry(word string) (e Entry, ok bool) {
	if word == "*" {
		return Entry{Kind: All}, true
	}
	if _, network, err := net.ParseCIDR(word); err == nil {
		addr, _ := netip.AddrFromSlice(network.IP)
		length, _ := network.Mask.Size()
		return Entry{Kind: Block, Prefix: maskedPrefix(addr, length)}, true
	}
	if host, port, err := net.SplitHostPort(word); err == nil {
		word, e.Port = host, port
	}
	if addr, err := netip.ParseAddr(word); err == nil && addr.Zone() == "" {
		return Entry{Kind: Block, Prefix: maskedPrefix(addr, addr.BitLen()), Port: e.Port}, true
	}
	switch {
	case word == "":
		return e, false
	case word[0] == '.' || strings.HasPrefix(word, "*."):
		e.Kind = Subdomains
		word = strings.TrimPrefix(word, "*")
	default:
		e.Kind = Domain
		word = "." + word
	}
	word, _ = hostport.ASCIIName(word) // with its leading dot, as httpproxy converts it
	e.Name = word[1:]
	return e, true
}

// matchStrict is [Matcher.Match] with httpproxy's reading of a host.
func (m *Matcher) matchStrict(scheme, authority string) *Entry {
	host, port := splitPort(authority)
	host, err := hostport.ASCIIName(host)
	if strings.ContainsAny(host, "[]") { // httpproxy joins the host to its port, and splits them again
		inner, _, err := net.SplitHostPort(net.JoinHostPort(host, port))
		if err != nil {
			return &unreadable
		}
		host = inner
	}
	if addr, _, ok := parseAddr(host); ok {
		return m.matchAddr(addr, "", scheme, port)
	}
	name := strings.TrimSpace(host)
	if err != nil {
		name = strings.ToLower(name)
	}
	if e := m.listedName(name, scheme, port); e != nil {
		return e
	}
	if m.all == nil && host == "localhost" {
		return &loopback
	}
	return m.all
}

// unreadable stands for httpproxy's habit of sending a host that it cannot
// split direct.
var unreadable = Entry{Kind: All}
