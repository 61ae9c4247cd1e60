package rules

import (
	"encoding/binary"
	"math/bits"
)

// This file is the hot path. It reads a host eight bytes at a time, asks a
// filter which suffix or prefix lengths are worth a look, and probes a hash
// table for those alone, so the cost does not depend on the list's length.
// slow_test.go holds the obvious matcher that it has to equal.
//
// A "word" is eight bytes of a string, the last of them in the top byte.

// These constants repeat one byte across a word, except golden.
const (
	ones    = 0x0101010101010101
	highs   = 0x80 * ones
	lows    = 0x7f * ones
	caseBit = 0x20 * ones
	golden  = 0x9e3779b97f4a7c15 // spreads a word over the top bits of a product
)

// Match returns the entry that sends a URL's host direct, or nil. The most
// specific entry wins; then "*"; then loopback and the API server.
func (m *Matcher) Match(scheme, hostport string) *Entry {
	if m.strict {
		return m.matchPlain(scheme, hostport)
	}
	host, port := hostport, ""
	tail := lastWord(host)
	// A host that ends in a digit or a colon has a port, or may be an IPv4 address.
	if byte(tail>>56)-'0' <= ':'-'0' {
		digits := bits.LeadingZeros64(nonDigits(tail)) >> 3
		if digits == 8 {
			return m.matchPlain(scheme, hostport)
		}
		if byte(tail<<(8*digits&63)>>56) == ':' {
			colon := len(host) - digits - 1
			host, port = host[:colon], host[colon+1:]
			tail = lastWord(host)
		}
		if isDigit(byte(tail >> 56)) {
			if addr, ok := parse4(host, tail); ok {
				return m.match4(addr, scheme, port)
			}
			return m.matchPlain(scheme, hostport)
		}
	}
	n := len(host)
	// What follows is for names that end in a letter and have a bit for each byte.
	if byte(tail>>56)|0x20-'a' >= 26 || n > 63 {
		if m.no6 && isBeyondZero6(host) {
			return m.all
		}
		if hi, lo, ok := parse6(host); ok {
			return m.match6(hi, lo, "", scheme, port)
		}
		return m.matchPlain(scheme, hostport)
	}

	// Bit i of starts says that the last i bytes begin a label.
	starts, all := dots(tail), tail
	for i := 0; i < n-8; i += 16 { // two words a turn, so that most names take one
		j := min(i+8, n-8)
		w, x := word(host[i:]), word(host[j:])
		starts |= dots(w)<<((n-8-i)&63) | dots(x)<<((n-8-j)&63)
		all |= w | x
	}
	if all&highs != 0 { // not ASCII
		return m.matchPlain(scheme, hostport)
	}
	// Try each suffix that starts a label and passes the filter, longest first.
	for try := (starts | 1<<(n&63)) & m.filter.nameLengths(tail); try != 0; {
		length := bits.Len64(try) - 1
		try &^= 1 << (length & 63)
		suffix := host[n-length:]
		s := m.names.slot(keyName(suffix, tail))
		// The slot alone settles the common case, without a read of the entry.
		if s.name&unconditional != 0 && (length < n || s.name&apex != 0) && string(m.text[s.name>>8:][:uint8(s.name)>>2]) == suffix {
			return &m.entries[s.entry-1]
		}
		if e := pickName(m.first(s), host, length, scheme, port); e != nil {
			return e
		}
	}
	if starts == 0 || n == len(m.api.Name) {
		return m.unlistedName(host, scheme, port)
	}
	return m.all
}

// match4 looks an IPv4 address up for each length that passes the filter, longest first.
func (m *Matcher) match4(addr uint32, scheme, port string) *Entry {
	for try := m.filter.blockLengths(addr); try != 0; {
		length := bits.Len64(try) - 1
		try &^= 1 << (length & 63)
		s := m.v4.slot(key4(addr, length))
		if s.name&unconditional != 0 {
			return &m.entries[s.entry-1]
		}
		for e := m.first(s); e != nil; e = e.next {
			if e.allows(scheme, port) {
				return e
			}
		}
	}
	if addr>>24 == 127 || uint64(addr) == m.api4 {
		return m.unlistedAddr(addr4(addr), scheme, port)
	}
	return m.all
}

// word returns the first eight bytes of s. The compiler makes it one load.
func word(s string) uint64 {
	return binary.LittleEndian.Uint64([]byte(s[:8]))
}

// lastWord returns the last eight bytes of s, with zeros before a shorter s.
func lastWord(s string) (w uint64) {
	if len(s) >= 8 {
		return word(s[len(s)-8:])
	}
	for i := range len(s) {
		w = w>>8 | uint64(s[i])<<56
	}
	return w
}

// nonDigits sets the top bit of each byte that is not a digit.
func nonDigits(w uint64) uint64 {
	w ^= '0' * ones
	return (w&lows + (0x80-10)*ones | w) & highs
}

// dots sets bit i if the word has a dot with i bytes after it. The answer is
// meaningless for a word that is not ASCII.
func dots(w uint64) uint64 {
	isDot := ^(w ^ '.'*ones + lows) & highs
	return isDot >> 7 * 0x8040201008040201 >> 56
}

// parse4 reads an IPv4 address whose last word is tail, accepting just what
// [netip.ParseAddr] does. A word holds any two octets, each behind its dot.
func parse4(s string, tail uint64) (uint32, bool) {
	head := tail >> 8
	if len(s) >= 8 {
		head = word(s)
	}
	back := &pairShapes[uint8(dots(tail))]
	rest := len(s) - int(back.length) // of the first two octets
	head = (head<<8 | '.') << (8 * (7 - rest) & 63)
	front := &pairShapes[uint8(dots(head))]

	cd, badBack := back.read(tail)
	ab, badFront := front.read(head)
	addr := ab<<16 | cd
	return uint32(addr>>24 | addr), badBack|badFront|(head|tail)&highs == 0 && int(front.length) == rest+1
}

// A pairShape says where the digits are in a word that ends like ".1.234".
// Each octet gets one half of a uint64, and both are converted at once.
type pairShape struct {
	digits uint64 // which bytes of the halves are digits
	spare  uint64 // 1024 less the least value that has no leading zero
	shift  uint8  // drops the last octet and its dot
	length uint8  // of both octets and their dots; 0 if the word has no such end
}

// pairShapes holds the shape for each pattern of dots that [dots] can return.
var pairShapes = func() (shapes [256]pairShape) {
	digits, least := [4]uint64{0, 0xff000000, 0xffff0000, 0xffffff00}, [4]uint64{0, 0, 10, 100}
	for i := range shapes {
		last := bits.TrailingZeros8(uint8(i))
		first := bits.TrailingZeros8(uint8(i >> (last + 1)))
		if 1 <= last && last <= 3 && 1 <= first && first <= 3 {
			shapes[i] = pairShape{
				digits: digits[first]<<32 | digits[last],
				spare:  (1024-least[first])<<32 | (1024 - least[last]),
				shift:  uint8(8 * (last + 1)),
				length: uint8(first + last + 2),
			}
		}
	}
	return shapes
}()

// read returns the two octets, one in each half. bad is zero if both are valid.
func (p *pairShape) read(w uint64) (octets, bad uint64) {
	const both = 1<<32 | 1
	w = (w<<(p.shift&63)>>32<<32 | w>>32 ^ '0'*ones) & p.digits
	octets = w>>8&(0xff*both)*100 + w>>16&(0xff*both)*10 + w>>24&(0xff*both)
	return octets, (w+(0x80-10)*ones)&highs | octets&(0x300*both) | ^(octets+p.spare)&(1024*both)
}

// isBeyondZero6 reports whether s starts like "[2001:". If it is an address at all,
// it is then neither loopback nor a mapped IPv4 one, so only an IPv6 entry can cover it.
func isBeyondZero6(s string) bool {
	return len(s) > 6 && s[0] == '[' && hexDigits[s[1]]-1 < 15 && s[5] == ':' && s[len(s)-1] == ']'
}

// parse6 reads a bracketed IPv6 address that has only hex groups and starts
// with one that is not zero. It declines every other, mapped IPv4 included.
func parse6(s string) (hi, lo uint64, ok bool) {
	if len(s) < 4 || s[0] != '[' || s[len(s)-1] != ']' || hexDigits[s[1]]-1 >= 15 {
		return 0, 0, false
	}
	var frontHi, frontLo uint64 // the groups before "::", in their final places
	groups, gap := 0, false
	for i := 1; ; i++ {
		start, group := i, uint64(0)
		for ; hexDigits[s[i]] < 16; i++ { // the bracket stops it
			group = group<<4 | uint64(hexDigits[s[i]])
		}
		if uint(i-start-1) >= 4 {
			return 0, 0, false
		}
		hi, lo = hi<<16|lo>>48, lo<<16|group
		groups++
		if i == len(s)-1 {
			return frontHi | hi, frontLo | lo, groups <= 8 && gap == (groups < 8)
		}
		if s[i] != ':' {
			return 0, 0, false
		}
		if s[i+1] == ':' && !gap && groups < 8 {
			shift := uint(128 - 16*groups)
			frontHi, frontLo = hi<<shift|lo>>(64-shift)|lo<<(shift-64), lo<<shift
			hi, lo, gap = 0, 0, true
			i++
		}
	}
}

// hexDigits holds each hex digit's value, and 16 for other bytes.
var hexDigits = func() (values [256]uint8) {
	for c := range values {
		values[c] = 16
	}
	for v := range uint8(16) {
		values["0123456789abcdef"[v]], values["0123456789ABCDEF"[v]] = v, v
	}
	return values
}()

// keyName hashes a name, ignoring letter case. Only the name's own bytes of
// tail are used, so a suffix can be given the last word of the whole host.
func keyName(name string, tail uint64) uint64 {
	n := len(name)
	if n < 8 {
		return (tail | caseBit) >> 8 >> (8 * (7 - n) & 63)
	}
	h := uint64(n)
	for i := 0; i < n-8; i += 8 {
		h = bits.RotateLeft64((h^(word(name[i:])|caseBit))*golden, 29)
	}
	return h ^ (tail | caseBit)
}

// key4 identifies a block exactly, so its entries need no second check.
func key4(addr uint32, length int) uint64 {
	return (uint64(addr) | 1<<32) >> ((32 - length) & 63)
}

// key6 hashes the first length bits of an IPv6 address. Two blocks may share a key.
func key6(hi, lo uint64, length int) uint64 {
	hi, lo = hi>>uint(max(64-length, 0)), lo>>uint(128-length)
	return bits.RotateLeft64((hi+uint64(length))*golden, 29) ^ lo
}

// A filter knows which lengths of suffix or prefix may be listed for a host.
// Bit i of an answer stands for length i; false positives cost one probe.
type filter struct {
	shortNames [32]uint8   // under 8 bytes, by last letter
	longNames  []uint32    // by last word; length i has bit i%32
	wideBlocks [256]uint16 // under /16, by first octet
	midBlocks  []uint8     // by first two octets; bit 0 is /16
	fineBlocks []uint16    // by first three octets; bit 0 is /24
}

func newFilter(names, blocks int) filter {
	return filter{
		longNames:  make([]uint32, min(tableSize(names), 1<<16)),
		midBlocks:  make([]uint8, min(tableSize(blocks), 1<<16)),
		fineBlocks: make([]uint16, min(2*tableSize(blocks), 1<<16)),
	}
}

// cell returns the element of a filter's slice that key hashes to.
func cell[T uint8 | uint16 | uint32](cells []T, key uint64) *T {
	return &cells[key*golden>>48&uint64(len(cells)-1)]
}

func (f *filter) addName(name string) {
	switch tail := lastWord(name); {
	case len(name) < 8:
		f.shortNames[tail>>56&31] |= 1 << len(name)
	case len(name) < 64: // longer hosts take the plain path
		*cell(f.longNames, tail|caseBit) |= 1 << (len(name) % 32)
	}
}

// nameLengths returns the lengths of the listed names that may end in tail. A
// cell has 32 bits, so it is repeated in both halves of the answer.
func (f *filter) nameLengths(tail uint64) uint64 {
	return uint64(*cell(f.longNames, tail|caseBit))*(1<<32|1)&^0xff | uint64(f.shortNames[tail>>56&31])
}

// addBlock records a block. One wider than /8 marks every first octet that it covers.
func (f *filter) addBlock(addr uint32, length int) {
	switch {
	case length >= 24:
		*cell(f.fineBlocks, uint64(addr>>8)) |= 1 << (length - 24)
	case length >= 16:
		*cell(f.midBlocks, uint64(addr>>16)) |= 1 << (length - 16)
	default:
		for i := range uint32(1) << max(8-length, 0) {
			f.wideBlocks[addr>>24+i] |= 1 << length
		}
	}
}

// blockLengths returns the lengths of the listed blocks that may hold addr.
func (f *filter) blockLengths(addr uint32) uint64 {
	return uint64(*cell(f.fineBlocks, uint64(addr>>8)))<<24 |
		uint64(*cell(f.midBlocks, uint64(addr>>16)))<<16 |
		uint64(f.wideBlocks[addr>>24])
}

// A table maps keys to chains of entries by linear probing. It is at most
// half full, so most look-ups end at the first slot.
type table []slot

// A slot repeats what a hit on its first entry needs. Entries are large, and
// a long list of them does not fit in the processor's cache.
type slot struct {
	key   uint64
	entry uint32 // 1 + the index of the chain's first entry; 0 if empty
	name  uint32 // its name's place in Matcher.text: offset<<8 | length<<2 | apex | unconditional
}

// These are the flags in slot.name.
const (
	unconditional = 1 << iota // the entry has no conditions
	apex                      // it covers Name itself
)

// link puts entry i at the head of its key's chain.
func (m *Matcher) link(t table, key uint64, i int) {
	s := t.slot(key)
	e := &m.entries[i]
	e.next = m.first(s)
	*s = slot{key: key, entry: uint32(i + 1)}
	if e.Port != "" || e.Scheme != "" || e.Glob != "" || len(e.Name) > 63 || len(m.text) >= 1<<24 {
		return
	}
	s.name = uint32(len(m.text)<<8|len(e.Name)<<2) | unconditional
	if e.Kind == Domain {
		s.name |= apex
	}
	m.text = append(m.text, e.Name...)
}

// first returns the head of a slot's chain, or nil if the slot is empty.
func (m *Matcher) first(s *slot) *Entry {
	if s.entry == 0 {
		return nil
	}
	return &m.entries[s.entry-1]
}

// tableSize returns a power of two that is more than twice n.
func tableSize(n int) int { return 1 << bits.Len(uint(2*n+63)) }

func newTable(n int) table { return make(table, tableSize(n)) }

// slot returns the slot that holds key, or the empty one where it belongs.
func (t table) slot(key uint64) *slot {
	for i := (key ^ key>>32) * golden >> 40; ; i++ {
		if s := &t[i&uint64(len(t)-1)]; s.key == key || s.entry == 0 {
			return s
		}
	}
}
