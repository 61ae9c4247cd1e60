package noproxy

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
)

// This file is the hot path. It reads a host eight bytes at a time, asks a
// filter which suffix or prefix lengths are worth a look, and probes a hash
// table for those alone, so the cost does not depend on the list's length.
// slow_test.go holds the obvious matcher that it has to equal.
//
// A "word" is eight bytes of a string, the last of them in the top byte.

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
	if byte(tail>>56)|0x20-'a' >= 26 || n > 63 {
		return m.matchPlain(scheme, hostport)
	}

	// Bit i of starts says that the last i bytes begin a label.
	starts, all := dots(tail), tail
	for i := 0; i < n-8; i += 8 {
		w := word(host[i:])
		starts |= dots(w) << ((n - 8 - i) & 63)
		all |= w
	}
	if all&highs != 0 {
		return m.matchPlain(scheme, hostport)
	}
	for try := (starts | 1<<(n&63)) & m.filter.nameLengths(tail); try != 0; {
		length := bits.Len64(try) - 1
		try &^= 1 << (length & 63)
		suffix := host[n-length:]
		e := m.names.find(keyName(suffix, tail))
		if e == nil {
			continue
		}
		if e.plain && (length < n || e.Kind == Domain) && e.Name == suffix {
			return e
		}
		if e = pickName(e, host, length, scheme, port); e != nil {
			return e
		}
	}
	if starts == 0 || n == len(m.api.Name) {
		return m.unlistedName(host, scheme, port)
	}
	return m.all
}

func (m *Matcher) match4(addr uint32, scheme, port string) *Entry {
	for try := m.filter.blockLengths(addr); try != 0; {
		length := bits.Len64(try) - 1
		try &^= 1 << (length & 63)
		for e := m.v4.find(key4(addr, length)); e != nil; e = e.next {
			if e.plain || e.Zone == "" && e.allows(scheme, port) {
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
// [netip.ParseAddr] does. A word holds any two octets with the dot between.
func parse4(s string, tail uint64) (uint32, bool) {
	d, n := lastOctet(tail)
	c, n2 := lastOctet(tail << (8 * n & 63))
	rest := len(s) - n - n2
	if rest < 3 || rest > 7 {
		return 0, false
	}
	// The first two octets, behind a dot like the others.
	var head uint64
	if len(s) >= 8 {
		head = word(s)
	} else {
		head = tail >> 8
	}
	head = (head<<8 | '.') << (8 * (7 - rest) & 63)
	b, n := lastOctet(head)
	a, n2 := lastOctet(head << (8 * n & 63))
	return a<<24 | b<<16 | c<<8 | d, a|b|c|d <= 255 && n+n2 == rest+1
}

// lastOctet reads the ".123" that ends a word, and returns its value and
// length. The value is over 255 if the word ends in anything else.
func lastOctet(w uint64) (value uint32, length int) {
	digits := bits.LeadingZeros64(nonDigits(w)|1<<39) >> 3 // 0 to 3
	v := uint32(w>>40) & octetMask[digits&3]
	value = v&0xff*100 + v>>8&0xff*10 + v>>16
	if byte(w<<(8*digits&63)>>56) != '.' || value < octetLeast[digits&3] {
		value = 256
	}
	return value, digits + 1
}

// By the number of digits: which nibbles count, and the least value that has no leading zero.
var (
	octetMask  = [4]uint32{0, 0x0f0000, 0x0f0f00, 0x0f0f0f}
	octetLeast = [4]uint32{1, 0, 10, 100}
)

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

func key6(addr netip.Addr, length int) uint64 {
	b := addr.As16()
	hi := binary.BigEndian.Uint64(b[:8]) >> max(64-length, 0)
	lo := binary.BigEndian.Uint64(b[8:]) >> (128 - length)
	return bits.RotateLeft64((hi+uint64(length))*golden, 29) ^ lo
}

// A filter knows which lengths of suffix or prefix may be listed for a host.
// Bit i of an answer stands for length i; false positives cost one probe.
type filter struct {
	shortNames [32]uint8   // under 8 bytes, by last letter
	longNames  []uint64    // by last word
	wideBlocks [256]uint16 // under /16, by first octet
	blocks     []uint32    // by first two octets; bit 0 is /16
}

func newFilter(names, blocks int) filter {
	return filter{
		longNames: make([]uint64, min(tableSize(names), 1<<16)),
		blocks:    make([]uint32, min(tableSize(blocks), 1<<16)),
	}
}

func (f *filter) longName(tail uint64) *uint64 {
	return &f.longNames[(tail|caseBit)*golden>>48&uint64(len(f.longNames)-1)]
}

func (f *filter) block(addr uint32) *uint32 {
	return &f.blocks[uint64(addr>>16)*golden>>48&uint64(len(f.blocks)-1)]
}

func (f *filter) addName(name string) {
	switch tail := lastWord(name); {
	case len(name) < 8:
		f.shortNames[tail>>56&31] |= 1 << len(name)
	case len(name) < 64: // longer hosts take the plain path
		*f.longName(tail) |= 1 << len(name)
	}
}

func (f *filter) nameLengths(tail uint64) uint64 {
	return *f.longName(tail) | uint64(f.shortNames[tail>>56&31])
}

func (f *filter) addBlock(addr uint32, length int) {
	if length >= 16 {
		*f.block(addr) |= 1 << (length - 16)
		return
	}
	for i := range uint32(1) << max(8-length, 0) {
		f.wideBlocks[addr>>24+i] |= 1 << length
	}
}

func (f *filter) blockLengths(addr uint32) uint64 {
	return uint64(*f.block(addr))<<16 | uint64(f.wideBlocks[addr>>24])
}

// A table maps keys to chains of entries by linear probing. It is at most a
// third full, so most look-ups end at the first slot.
type table []slot

type slot struct {
	key   uint64
	first *Entry
}

func tableSize(n int) int { return 1 << bits.Len(uint(3*n+63)) }

func newTable(n int) table { return make(table, tableSize(n)) }

func (t table) slot(key uint64) *slot {
	hi, lo := bits.Mul64(key, golden)
	for i := hi ^ lo>>32; ; i++ {
		if s := &t[i&uint64(len(t)-1)]; s.key == key || s.first == nil {
			return s
		}
	}
}

func (t table) find(key uint64) *Entry { return t.slot(key).first }

func (t table) add(key uint64, e *Entry) {
	s := t.slot(key)
	s.key, s.first, e.next = key, e, s.first
}
