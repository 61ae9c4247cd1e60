package relay

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// bareIPv6 matches a request line whose host has two colons and no brackets.
var bareIPv6 = lazyregexp.New(`^\S+ (\w+://)?([[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*)[/? ]`)

// restoreBrackets corrects a request from wget or httpx, which leave the brackets
// off an IPv6 address when they talk to a proxy.
//
// A CONNECT always ends in a port. In a plain request "fd00::1:80" may or may
// not, and only the Host header can tell.
func restoreBrackets(request []byte, hostHeader string) []byte {
	if !hasColonsInHost(request) {
		return request
	}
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

// hasColonsInHost spares most requests the search for bareIPv6.
func hasColonsInHost(request []byte) bool {
	_, target, _ := bytes.Cut(request, []byte(" "))
	target, _, _ = bytes.Cut(target, []byte(" "))
	if slash := bytes.IndexByte(target, '/'); slash > 0 && bytes.HasPrefix(target[slash-1:], []byte("://")) {
		target = target[slash+2:]
	}
	host, _, _ := bytes.Cut(target, []byte("/"))
	return bytes.Count(host, []byte(":")) >= 2
}

// percentInPath matches a request line as far as the end of its path, and percent a % with the digits of its escape, if it has them.
var (
	percentInPath = lazyregexp.New(`^\S+ \w+://[^/\s]*/[^?%\s]*(%[^?\s]*)`)
	percent       = lazyregexp.New(`%([[:xdigit:]]{2})?`)
)

// escapePercents corrects a path such as /100%.txt, which clients send as it was typed and net/url refuses.
func escapePercents(request []byte) []byte {
	if line, _, _ := bytes.Cut(request, []byte("\n")); bytes.IndexByte(line, '%') < 0 {
		return request
	}
	match := percentInPath.FindSubmatchIndex(request)
	if match == nil {
		return request
	}
	escaped := percent.ReplaceAllFunc(request[match[2]:match[3]], func(found []byte) []byte {
		if len(found) == 1 {
			return []byte("%25")
		}
		return found
	})
	return slices.Concat(request[:match[2]], escaped, request[match[3]:])
}
