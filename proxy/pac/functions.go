package pac

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/dop251/goja"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// maxPattern is the most bytes in a pattern of shExpMatch.
const maxPattern = 64 << 10

// args are the arguments of a helper function. Every name ends in the empty string, so one
// that is missing must not pass for that: a slip in a script would send every host direct.
type args struct {
	goja.FunctionCall
	helper string
	vm     *goja.Runtime
}

// isText reports whether an argument is a string.
func (a args) isText(i int) bool {
	switch value := a.Argument(i).(type) {
	case *goja.Object:
		return value.ClassName() == "String"
	case goja.String:
		return true
	}
	return false
}

// text returns an argument that has to be a string, and throws where browsers do.
func (a args) text(i int) string {
	if !a.isText(i) {
		panic(a.vm.NewTypeError("argument %d of %s must be a string, and is %s", i+1, a.helper, a.loose(i)))
	}
	return a.loose(i)
}

// loose returns any argument as JavaScript spells it, such as "null" after a failed dnsResolve.
func (a args) loose(i int) string { return a.Argument(i).String() }

// host returns an argument to look up, which is empty unless it is a string.
func (a args) host(i int) string {
	if !a.isText(i) {
		return ""
	}
	return a.loose(i)
}

// all returns every argument, loosely.
func (a args) all() []string {
	texts := make([]string, len(a.Arguments))
	for i := range texts {
		texts[i] = a.loose(i)
	}
	return texts
}

// defineHelpers gives the runtime the functions that browsers give a PAC script,
// and Microsoft's for IPv6.
func (e *engine) defineHelpers() error {
	helpers := map[string]func(args) any{
		"alert":               func(args) any { return goja.Undefined() },
		"isPlainHostName":     func(a args) any { return !strings.ContainsAny(a.text(0), ".:") },
		"dnsDomainIs":         dnsDomainIs,
		"dnsDomainLevels":     func(a args) any { return strings.Count(a.text(0), ".") },
		"localHostOrDomainIs": func(a args) any { return strings.HasPrefix(a.text(1)+".", a.loose(0)+".") },
		"shExpMatch":          func(a args) any { return e.shExpMatch(a.loose(0), a.text(1)) },
		"convert_addr":        func(a args) any { return convertAddr(a.text(0)) },
		"isValidIpAddress":    func(a args) any { return isValidIPAddress(a.loose(0)) },
		"isResolvable":        func(a args) any { return firstIPv4(e.addresses(a.host(0))) != "" },
		"isInNet":             func(a args) any { return e.isInNet(a.host(0), a.loose(1), a.loose(2)) },
		"dnsResolve":          func(a args) any { return orNull(firstIPv4(e.addresses(a.host(0)))) },
		"myIpAddress":         func(args) any { return cmp.Or(firstIPv4(e.lookUp(ownAddresses)), "127.0.0.1") },
		"weekdayRange":        func(a args) any { return weekdayRange(inZone(e.calendarTime(), a.all())) },
		"dateRange":           func(a args) any { return dateRange(inZone(e.calendarTime(), a.all())) },
		"timeRange":           func(a args) any { return e.timeRange(inZone(e.calendarTime(), a.all())) },

		"isResolvableEx":    func(a args) any { return len(e.addresses(a.host(0))) > 0 },
		"isInNetEx":         func(a args) any { return e.isInNetEx(a.host(0), a.loose(1)) },
		"dnsResolveEx":      func(a args) any { return joinAddresses(e.addresses(a.host(0))) },
		"myIpAddressEx":     func(args) any { return joinAddresses(e.lookUp(ownAddresses)) },
		"sortIpAddressList": func(a args) any { return sortAddresses(a.loose(0)) },
		"getClientVersion":  func(args) any { return "1.0" },
	}
	var errs []error
	for name, helper := range helpers {
		errs = append(errs, e.vm.Set(name, func(c goja.FunctionCall) goja.Value { return e.vm.ToValue(helper(args{c, name, e.vm})) }))
	}
	return errors.Join(errs...)
}

// dnsDomainIs says no to an object or a number, as browsers do: a for-in loop over
// a list also meets the functions that a script has added to arrays.
func dnsDomainIs(a args) any {
	if domain := a.Argument(1); !a.isText(1) && !goja.IsUndefined(domain) && !goja.IsNull(domain) {
		return false
	}
	return strings.HasSuffix(a.text(0), a.text(1))
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// addresses returns those of a host, which is a name or itself an address.
func (e *engine) addresses(host string) []netip.Addr {
	const maxName = 254 // DNS has no longer ones.
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}
	}
	if host == "" || len(host) > maxName {
		return nil
	}
	return e.lookUp(host)
}

// firstIPv4 returns the first IPv4 address as text, or "". The original helper
// functions know no other kind.
func firstIPv4(addrs []netip.Addr) string {
	if i := slices.IndexFunc(addrs, netip.Addr.Is4); i >= 0 {
		return addrs[i].String()
	}
	return ""
}

func joinAddresses(addrs []netip.Addr) string {
	var texts []string
	for _, addr := range addrs {
		texts = append(texts, addr.String())
	}
	return strings.Join(texts, ";")
}

// sortAddresses sorts a list with IPv6 first, and gives false if it is not one.
func sortAddresses(list string) any {
	var addrs []netip.Addr
	for text := range strings.SplitSeq(list, ";") {
		addr, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return false
		}
		addrs = append(addrs, addr)
	}
	slices.SortFunc(addrs, func(a, b netip.Addr) int { return cmp.Or(b.BitLen()-a.BitLen(), a.Compare(b)) })
	return joinAddresses(addrs)
}

// parseQuad reads four decimal bytes. Unlike netip it takes leading zeros, which
// scripts have in masks. A part that it cannot read counts as zero, and clears ok.
func parseQuad(text string) (bits uint32, ok bool) {
	var quad [4]byte
	parts := strings.SplitN(text, ".", len(quad))
	ok = len(parts) == len(quad)
	for i, part := range parts {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 8)
		if err != nil {
			ok = false
			continue
		}
		quad[i] = byte(n)
	}
	return binary.BigEndian.Uint32(quad[:]), ok
}

// isValidIPAddress reports whether text is four decimal bytes and nothing else.
func isValidIPAddress(text string) bool {
	_, ok := parseQuad(text)
	return ok && dottedQuad.MatchString(text)
}

var dottedQuad = lazyregexp.New(`^\d{1,3}(\.\d{1,3}){3}$`)

// convertAddr gives an address as a number, which is signed as the results of
// JavaScript's bitwise operators are.
func convertAddr(text string) int32 {
	bits, _ := parseQuad(text)
	return int32(bits) //nolint:gosec // Addresses from 128.0.0.0 on are meant to be negative.
}

func (e *engine) isInNet(host, pattern, mask string) bool {
	network, networkOK := parseQuad(pattern)
	bits, maskOK := parseQuad(mask)
	if !networkOK || !maskOK {
		return false
	}
	addr, ok := parseQuad(firstIPv4(e.addresses(host)))
	return ok && addr&bits == network&bits
}

// isInNetEx reports whether one of a list of hosts has an address in a block.
func (e *engine) isInNetEx(hosts, block string) bool {
	prefix, err := netip.ParsePrefix(block)
	return err == nil && slices.ContainsFunc(strings.Split(hosts, ";"), func(host string) bool {
		return slices.ContainsFunc(e.addresses(host), prefix.Contains)
	})
}

// shExpMatch matches a pattern with * and ?. Browsers turn it into a regular
// expression and escape only its dots, so scripts also rely on [0-9], (a|b) and RegExp.$1.
func (e *engine) shExpMatch(text, pattern string) bool {
	if len(pattern) > maxPattern {
		panic(e.vm.NewTypeError("a pattern of shExpMatch has more than %d characters", maxPattern))
	}
	if !strings.ContainsAny(pattern, `?[](){}|+^$\`) {
		matches := matchStars(text, pattern)
		if matches {
			e.last = lastMatch{text, 0, append(e.last.groups[:0], text)}
		}
		return matches
	}
	re := e.patterns[pattern]
	if re == nil {
		var err error
		re, err = regexp.Compile("^" + strings.NewReplacer(".", `\.`, "*", ".*", "?", ".").Replace(pattern) + "$")
		if err != nil {
			panic(e.vm.NewTypeError("the pattern %q of shExpMatch is not valid", pattern))
		}
		e.patterns[pattern] = re
	}
	groups := re.FindStringSubmatch(text)
	if groups != nil {
		e.last = lastMatch{text, len(utf16.Encode([]rune(text[:re.FindStringIndex(text)[0]]))), groups}
	}
	return groups != nil
}

// matchStars matches a pattern whose only wildcard is *. A script may have
// thousands of these, which are not worth compiling.
func matchStars(text, pattern string) bool {
	piece, pattern, hasStar := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(text, piece)
	if !hasStar {
		return ok && rest == ""
	}
	for ok {
		if piece, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(rest, piece)
		}
		_, rest, ok = strings.Cut(rest, piece)
	}
	return false
}
