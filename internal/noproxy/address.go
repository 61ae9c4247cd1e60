package noproxy

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"strings"
)

var addressDoubt = &doubt{
	"is not a whole address, block or range",
	"write an address with no leading zeros, or a block such as 10.0.0.0/8",
}

// addressLike reports whether s has digits and nothing but the punctuation of
// IPv4 patterns. Such a word is never read as a name.
func addressLike(s string) bool {
	digits := false
	for i := range len(s) {
		switch c := s[i]; {
		case isDigit(c):
			digits = true
		case c != '.' && c != '*' && c != '-' && c != '/':
			return false
		}
	}
	return digits
}

// octets reads one to four octets into the top of an address, and returns
// how many there were, or 0.
func octets(s string) (addr uint32, n int) {
	for more := true; more; n++ {
		var part string
		part, s, more = strings.Cut(s, ".")
		v, ok := decimal(part, 255)
		if !ok || n == 4 {
			return 0, 0
		}
		addr |= uint32(v) << (24 - 8*n)
	}
	return addr, n
}

func (s *spelling) readIPv4(word string) *doubt {
	if from, to, ok := strings.Cut(word, "-"); ok {
		return s.readRange(from, to)
	}
	if base, mask, ok := strings.Cut(word, "/"); ok {
		addr, n := octets(base)
		length, ok := decimal(mask, 32)
		if m, count := octets(mask); count == 4 {
			// 0.0.0.0 is everything as a netmask, and one host as an inverted mask.
			length, s.unusual = bits.OnesCount32(m), true
			if ok = m != 0 && bits.LeadingZeros32(^m) == length; !ok {
				return &doubt{"has an inverted or broken mask", "write a length, as in 10.0.0.0/24"}
			}
		}
		if n == 0 || !ok {
			return addressDoubt
		}
		s.unusual = s.unusual || n < 4 || s.Port != ""
		s.setBlock(addr4(addr), length)
		return nil
	}
	base, stars := word, 0
	for ; strings.HasSuffix(base, ".*"); stars++ {
		base = base[:len(base)-2]
	}
	if stars == 0 {
		base = strings.TrimSuffix(base, ".")
	}
	addr, n := octets(base)
	if n == 0 || n+stars > 4 || n < 4 && base == word {
		return addressDoubt
	}
	s.unusual = s.unusual || base != word
	s.setBlock(addr4(addr), 8*n)
	return nil
}

func (s *spelling) readRange(from, to string) *doubt {
	first, n := octets(from)
	last, m := octets(to)
	if m == 1 {
		last, m = first&^0xff|last>>24, 4
	}
	switch {
	case n != 4 || m != 4:
		return addressDoubt
	case last < first:
		return &doubt{"is a range that ends before it starts", "put the lower address first"}
	}
	s.setBlock(addr4(first), 32)
	s.last, s.isRange, s.unusual = last, true, true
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

func (s *spelling) readIPv6(word string) *doubt {
	base, mask, isBlock := strings.Cut(word, "/")
	addr, err := netip.ParseAddr(base)
	length, ok := 128, true
	if isBlock {
		length, ok = decimal(mask, 128)
	}
	if err != nil || !ok || !addr.Is6() {
		return addressDoubt
	}
	if s.Zone = addr.Zone(); s.Zone != "" {
		if len(s.Zone) > 2 { // "%25eth0" is how a URL spells it
			s.Zone = strings.TrimPrefix(s.Zone, "25")
		}
		if !validName(s.Zone, false) || addr.Is4In6() {
			return addressDoubt
		}
	}
	s.unusual = s.unusual || s.Zone != "" || isBlock && s.Port != ""
	s.setBlock(addr.WithZone(""), length)
	return nil
}

func (s *spelling) setBlock(addr netip.Addr, length int) {
	s.Kind, s.Prefix = Block, block(addr, length)
	s.hostBits = s.Prefix.Addr() != addr.Unmap()
}

// block masks an address. IPv4-mapped blocks become IPv4, as hosts do.
func block(addr netip.Addr, length int) netip.Prefix {
	if addr.Is4In6() && length >= 96 {
		addr, length = addr.Unmap(), length-96
	}
	return netip.PrefixFrom(addr, length).Masked()
}

func addr4(n uint32) netip.Addr {
	var b [4]byte
	binary.BigEndian.PutUint32(b[:], n)
	return netip.AddrFrom4(b)
}

func number4(addr netip.Addr) uint32 {
	b := addr.As4()
	return binary.BigEndian.Uint32(b[:])
}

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
