package sidecar

import (
	"net/netip"
	"strings"
)

// Address reports whether a proxy's URL is that of a pod's relay, and gives its host and port.
func Address(proxyURL string) (addr string, ok bool) {
	const reach = 100 // more ports than a pod declares in a row
	addr = strings.TrimPrefix(proxyURL, "http://")
	parsed, err := netip.ParseAddrPort(addr)
	return addr, err == nil && parsed.Addr().IsLoopback() && parsed.Port() >= DefaultPort && parsed.Port() < DefaultPort+reach
}
