package rules

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// A Matcher finds the entry that covers a host. It never changes once built.
//
// This file is the plain path, which is right for every host. tuned.go
// answers the common ones from the same tables, faster.
type Matcher struct {
	strict  bool
	entries []Entry
	text    []byte // the entries' names, packed
	filter  filter

	names, v4, v6 table
	lengths6      []int  // of the IPv6 blocks, longest first
	nameLengths   []bool // whether a listed name has this many bytes

	local, all *Entry // the entries "<local>" and "*", if listed
	api        Entry  // the API server; it matches nothing if there is none
	api4       uint64 // api's IPv4 address, or more than any address
	no6        bool   // neither an entry nor api is an IPv6 address
}

// loopback is the match for localhost or a loopback address that no entry covers.
var loopback = Entry{Kind: Loopback}

// NewMatcher builds a Matcher that takes over entries. api, if not zero, is an
// address or a name with an optional port. strict asks for httpproxy's
// reading of hosts.
func NewMatcher(entries []Entry, api Entry, strict bool) *Matcher {
	m := &Matcher{strict: strict, entries: entries, api: api, api4: 1 << 32}
	m.api.Kind, m.api.Text = APIServer, ""
	if addr := api.Prefix.Addr(); addr.Is4() {
		m.api4 = uint64(number4(addr))
	}
	var names, v4, v6, longest int
	for i := range entries {
		switch addr := entries[i].Prefix.Addr(); {
		case addr.Is4():
			v4++
		case addr.Is6():
			v6++
		default:
			names++
			longest = max(longest, len(entries[i].Name))
		}
	}
	m.names, m.v4, m.v6 = newTable(names), newTable(v4), newTable(v6)
	m.no6 = v6 == 0 && !api.Prefix.Addr().Is6()
	m.nameLengths = make([]bool, longest+1)
	m.filter = newFilter(names, v4)
	// Backwards, so that of two equal entries the first typed is found first.
	for i := len(entries) - 1; i >= 0; i-- {
		m.add(i)
	}
	slices.Sort(m.lengths6)
	slices.Reverse(m.lengths6)
	return m
}

// add files entry i under its name or its block.
func (m *Matcher) add(i int) {
	e := &m.entries[i]
	switch addr, length := e.Prefix.Addr(), e.Prefix.Bits(); {
	case e.Kind == All:
		m.all = e
	case e.Kind == Local:
		m.local = e
	case addr.Is4():
		m.link(m.v4, key4(number4(addr), length), i)
		m.filter.addBlock(number4(addr), length)
	case addr.Is6():
		hi, lo := halves(addr)
		m.link(m.v6, key6(hi, lo, length), i)
		if !slices.Contains(m.lengths6, length) {
			m.lengths6 = append(m.lengths6, length)
		}
	default:
		m.link(m.names, keyName(e.Name, lastWord(e.Name)), i)
		m.filter.addName(e.Name)
		m.nameLengths[len(e.Name)] = true
	}
}

// matchPlain is [Matcher.Match] for any host, with no shortcut.
func (m *Matcher) matchPlain(scheme, authority string) *Entry {
	if m.strict {
		return m.matchStrict(scheme, authority)
	}
	host, port := splitPort(authority)
	host, err := hostport.ASCIIName(host)
	if err != nil {
		host = strings.ToLower(host)
	}
	if addr, zone, ok := parseAddr(host); ok {
		return m.matchAddr(addr, zone, scheme, port)
	}
	if strings.IndexByte(host, ':') >= 0 { // neither an address nor a name
		return m.all
	}
	host = strings.TrimSuffix(host, ".")
	if e := m.listedName(host, scheme, port); e != nil {
		return e
	}
	return m.unlistedName(host, scheme, port)
}

// listedName tries each suffix of name that starts a label, longest first. It
// hashes only those as long as some listed name, since hashing them all would
// take quadratic time.
func (m *Matcher) listedName(name, scheme, port string) *Entry {
	for suffix, more := name, true; more; _, suffix, more = strings.Cut(suffix, ".") {
		if len(suffix) >= len(m.nameLengths) || !m.nameLengths[len(suffix)] {
			continue
		}
		first := m.first(m.names.slot(keyName(suffix, lastWord(suffix))))
		if e := pickName(first, name, len(suffix), scheme, port); e != nil {
			return e
		}
	}
	return nil
}

// pickName returns the first entry of a chain that covers name by its last n bytes.
func pickName(e *Entry, name string, n int, scheme, port string) *Entry {
	front, suffix := name[:len(name)-n], name[len(name)-n:]
	for ; e != nil; e = e.next {
		if equalName(e.Name, suffix) && e.allows(scheme, port) && e.covers(front) {
			return e
		}
	}
	return nil
}

// equalName compares a lower-case name with s, folding ASCII letters only.
func equalName(lower, s string) bool {
	if len(lower) != len(s) {
		return false
	}
	for i := range len(s) {
		if c := s[i]; c != lower[i] && (c-'A' >= 26 || c|0x20 != lower[i]) {
			return false
		}
	}
	return true
}

// unlistedName matches a name that no domain covers against "<local>", "*",
// localhost and the API server, in that order.
func (m *Matcher) unlistedName(name, scheme, port string) *Entry {
	switch {
	case m.local != nil && name != "" && !isDigits(name) && !strings.ContainsAny(name, ".:"):
		return m.local
	case m.all != nil:
		return m.all
	case equalName("localhost", name):
		return &loopback
	case name != "" && equalName(m.api.Name, name) && m.api.allows(scheme, port):
		return &m.api
	}
	return nil
}

// matchAddr matches an address of either family. An IPv4-mapped one counts as IPv4.
func (m *Matcher) matchAddr(addr netip.Addr, zone, scheme, port string) *Entry {
	if addr.Unmap().Is4() {
		return m.match4(number4(addr), scheme, port)
	}
	hi, lo := halves(addr)
	return m.match6(hi, lo, zone, scheme, port)
}

// match6 looks an IPv6 address up once for each length of block that is listed.
func (m *Matcher) match6(hi, lo uint64, zone, scheme, port string) *Entry {
	addr := addr6(hi, lo)
	for _, length := range m.lengths6 {
		for e := m.first(m.v6.slot(key6(hi, lo, length))); e != nil; e = e.next {
			if e.Prefix.Contains(addr) && e.allows(scheme, port) && (e.Zone == "" || equalName(e.Zone, zone)) {
				return e
			}
		}
	}
	return m.unlistedAddr(addr, scheme, port)
}

// unlistedAddr matches an address that no block covers against "*", loopback
// and the API server, in that order.
func (m *Matcher) unlistedAddr(addr netip.Addr, scheme, port string) *Entry {
	switch {
	case m.all != nil:
		return m.all
	case addr.IsLoopback():
		return &loopback
	case addr == m.api.Prefix.Addr() && m.api.allows(scheme, port):
		return &m.api
	}
	return nil
}

// parseAddr is [netip.ParseAddr] without its allocations, which are the
// error for every name and the interned zone.
func parseAddr(host string) (addr netip.Addr, zone string, ok bool) {
	if strings.IndexByte(host, ':') < 0 {
		n, ok := parse4(host, lastWord(host))
		return addr4(n), "", ok
	}
	host, zone, zoned := strings.Cut(host, "%")
	addr, err := netip.ParseAddr(host)
	return addr, zone, err == nil && addr.Is6() && zoned == (zone != "")
}

// splitPort splits a URL's host, and takes the brackets off an IPv6 address.
func splitPort(authority string) (host, port string) {
	u := url.URL{Host: authority}
	return u.Hostname(), u.Port()
}
