package relay

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// bareIPv6 matches a request line whose host has two colons and no brackets.
var bareIPv6 = regexp.MustCompile(`^\S+ (\w+://)?([[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*)[/? ]`)

// restoreBrackets corrects a request from wget or httpx, which leave the brackets
// off an IPv6 address when they talk to a proxy.
//
// A CONNECT always ends in a port. In a plain request "fd00::1:80" may or may
// not, and only the Host header can tell.
func restoreBrackets(request []byte, hostHeader string) []byte {
	match := bareIPv6.FindSubmatchIndex(request)
	if match == nil {
		return request
	}
	isURL, start, end := match[2] >= 0, match[4], match[5]
	host := string(request[start:end])
	colon := strings.LastIndexByte(host, ':')
	bracketed := "[" + host[:colon] + "]" + host[colon:]
	if _, err := netip.ParseAddr(host); err == nil && isURL && !strings.EqualFold(hostHeader, bracketed) {
		bracketed = "[" + host + "]"
	}
	return slices.Concat(request[:start], []byte(bracketed), request[end:])
}
