package rules

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// addressLike reports whether s has digits and nothing but the punctuation of
// IPv4 patterns. Such a word is never read as a name.
func addressLike(s string) bool {
	return strings.TrimLeft(s, "0123456789.*-/") == "" && strings.ContainsAny(s, "0123456789")
}

// parseOctets reads one to four octets into the top of an address, and returns
// how many there were, or 0.
func parseOctets(s string) (addr uint32, n int) {
	for part := range strings.SplitSeq(s, ".") {
		v, ok := parseDecimal(part, 255)
		if !ok || n == 4 {
			return 0, 0
		}
		addr |= uint32(v) << (24 - 8*n)
		n++
	}
	return addr, n
}

// readIPv4 reads an address, a range, a block with a length or a netmask, or
// leading octets such as "10.*" and "192.168.".
func (w *wordParser) readIPv4(word string) *Finding {
	if from, to, ok := strings.Cut(word, "-"); ok {
		return w.readRange(from, to)
	}
	if base, mask, ok := strings.Cut(word, "/"); ok {
		addr, n := parseOctets(base)
		length, isLength := parseDecimal(mask, 32)
		m, maskOctets := parseOctets(mask)
		if maskOctets == 4 {
			// 0.0.0.0 is everything as a netmask, and one host as an inverted mask.
			length = bits.OnesCount32(m)
			w.unportable = true
			if m == 0 || bits.LeadingZeros32(^m) != length {
				return rejected("entry-bad-mask", "has an inverted or broken mask", "write a length, as in 10.0.0.0/24")
			}
		}
		if n == 0 || !isLength && maskOctets != 4 {
			return badAddress
		}
		w.unportable = w.unportable || n < 4 || w.Port != ""
		w.setBlock(addr4(addr), length)
		return nil
	}
	base, stars := word, 0
	for ; strings.HasSuffix(base, ".*"); stars++ {
		base = base[:len(base)-2]
	}
	if stars == 0 {
		base = strings.TrimSuffix(base, ".")
	}
	addr, n := parseOctets(base)
	if n == 0 || n+stars > 4 || n < 4 && base == word {
		return badAddress
	}
	w.unportable = w.unportable || base != word
	w.setBlock(addr4(addr), 8*n)
	return nil
}

// readRange reads "10.0.0.3-10.0.0.9", or "10.0.0.3-9" with the last octet alone.
func (w *wordParser) readRange(from, to string) *Finding {
	first, n := parseOctets(from)
	last, m := parseOctets(to)
	if m == 1 {
		last = first&^0xff | last>>24
	}
	switch {
	case n != 4 || m != 4 && m != 1:
		return badAddress
	case last < first:
		return rejected("entry-bad-range", "is a range that ends before it starts", "put the lower address first")
	}
	w.setBlock(addr4(first), 32)
	w.last = addr4(last)
	w.unportable = true
	return nil
}

// appendRange appends the fewest blocks that run from e's address to last.
func appendRange(entries []Entry, e Entry, last uint32) []Entry {
	for at := uint64(number4(e.Prefix.Addr())); at <= uint64(last); {
		size := min(bits.TrailingZeros32(uint32(at)), bits.Len64(uint64(last)-at+1)-1)
		e.Prefix = netip.PrefixFrom(addr4(uint32(at)), 32-size)
		entries = append(entries, e)
		at += 1 << size
	}
	return entries
}

// readIPv6 reads an address or a block, with an optional zone and no brackets.
func (w *wordParser) readIPv6(word string) *Finding {
	base, mask, isBlock := strings.Cut(word, "/")
	addr, err := netip.ParseAddr(base)
	length, ok := 128, true
	if isBlock {
		length, ok = parseDecimal(mask, 128)
	}
	if err != nil || !ok || !addr.Is6() {
		return badAddress
	}
	w.Zone = addr.Zone()
	if len(w.Zone) > 2 { // "%25eth0" is how a URL spells it
		w.Zone = strings.TrimPrefix(w.Zone, "25")
	}
	if w.Zone != "" && (!hostport.ValidLabels(w.Zone, 0) || addr.Is4In6()) {
		return badAddress
	}
	w.unportable = w.unportable || w.Zone != "" || isBlock && w.Port != ""
	w.setBlock(addr.WithZone(""), length)
	return nil
}

func (w *wordParser) setBlock(addr netip.Addr, length int) {
	w.Kind = Block
	w.Prefix = maskedPrefix(addr, length)
	w.hostBits = w.Prefix.Addr() != addr.Unmap()
}

// maskedPrefix returns the block of this length that holds addr.
// IPv4-mapped blocks become IPv4, as hosts do.
func maskedPrefix(addr netip.Addr, length int) netip.Prefix {
	if addr.Is4In6() && length >= 96 {
		return netip.PrefixFrom(addr.Unmap(), length-96).Masked()
	}
	return netip.PrefixFrom(addr, length).Masked()
}

// addr4 returns the IPv4 address with the number n. number4 is its inverse.
func addr4(n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
}

func number4(addr netip.Addr) uint32 {
	b := addr.As4()
	return binary.BigEndian.Uint32(b[:])
}

// addr6 returns the IPv6 address with these upper and lower 64 bits. halves is its inverse.
func addr6(hi, lo uint64) netip.Addr {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:8], hi)
	binary.BigEndian.PutUint64(b[8:], lo)
	return netip.AddrFrom16(b)
}

func halves(addr netip.Addr) (hi, lo uint64) {
	b := addr.As16()
	return binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
}
