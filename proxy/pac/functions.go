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

	"github.com/dop251/goja"
)

// maxPattern is the most bytes in a pattern of shExpMatch.
const maxPattern = 64 << 10

// args are the arguments of a helper function, as strings. Null and undefined are empty.
type args []string

// at returns an argument, which is empty if the script left it out.
func (a args) at(i int) string {
	if i < len(a) {
		return a[i]
	}
	return ""
}

// defineHelpers gives the runtime the functions that browsers give a PAC script,
// and Microsoft's for IPv6.
func (e *engine) defineHelpers() error {
	helpers := map[string]func(args) any{
		"alert":               func(args) any { return goja.Undefined() },
		"isPlainHostName":     func(a args) any { return !strings.ContainsAny(a.at(0), ".:") },
		"dnsDomainIs":         func(a args) any { return strings.HasSuffix(a.at(0), a.at(1)) },
		"dnsDomainLevels":     func(a args) any { return strings.Count(a.at(0), ".") },
		"localHostOrDomainIs": func(a args) any { return strings.HasPrefix(a.at(1)+".", a.at(0)+".") },
		"shExpMatch":          func(a args) any { return e.shExpMatch(a.at(0), a.at(1)) },
		"convert_addr":        func(a args) any { return convertAddr(a.at(0)) },
		"isResolvable":        func(a args) any { return firstIPv4(e.addresses(a.at(0))) != "" },
		"isInNet":             func(a args) any { return e.isInNet(a.at(0), a.at(1), a.at(2)) },
		"dnsResolve":          func(a args) any { return orNull(firstIPv4(e.addresses(a.at(0)))) },
		"myIpAddress":         func(args) any { return cmp.Or(firstIPv4(e.lookUp(ownAddresses)), "127.0.0.1") },
		"weekdayRange":        func(a args) any { return weekdayRange(inZone(e.now(), a)) },
		"dateRange":           func(a args) any { return dateRange(inZone(e.now(), a)) },
		"timeRange":           func(a args) any { return timeRange(inZone(e.now(), a)) },

		"isResolvableEx":    func(a args) any { return len(e.addresses(a.at(0))) > 0 },
		"isInNetEx":         func(a args) any { return e.isInNetEx(a.at(0), a.at(1)) },
		"dnsResolveEx":      func(a args) any { return joinAddresses(e.addresses(a.at(0))) },
		"myIpAddressEx":     func(args) any { return joinAddresses(e.lookUp(ownAddresses)) },
		"sortIpAddressList": func(a args) any { return sortAddresses(a.at(0)) },
		"getClientVersion":  func(args) any { return "1.0" },
	}
	var errs []error
	for name, helper := range helpers {
		errs = append(errs, e.vm.Set(name, func(c goja.FunctionCall) goja.Value {
			a := make(args, len(c.Arguments))
			for i, value := range c.Arguments {
				if !goja.IsNull(value) && !goja.IsUndefined(value) {
					a[i] = value.String()
				}
			}
			return e.vm.ToValue(helper(a))
		}))
	}
	return errors.Join(errs...)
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
// expression and escape only its dots, so scripts also rely on [0-9] and (a|b).
func (e *engine) shExpMatch(text, pattern string) bool {
	if len(pattern) > maxPattern {
		panic(e.vm.NewTypeError("a pattern of shExpMatch has more than %d characters", maxPattern))
	}
	if !strings.ContainsAny(pattern, `?[](){}|+^$\`) {
		return matchStars(text, pattern)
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
	return re.MatchString(text)
}

// matchStars matches a pattern whose only wildcard is *. A script may have
// thousands of these, which are not worth compiling.
func matchStars(text, pattern string) bool {
	pieces := strings.Split(pattern, "*")
	if len(pieces) == 1 {
		return text == pattern
	}
	rest, ok := strings.CutPrefix(text, pieces[0])
	for i := 1; ok && i < len(pieces)-1; i++ {
		_, rest, ok = strings.Cut(rest, pieces[i])
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}
