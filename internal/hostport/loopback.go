package hostport

import "net/netip"

// IsLoopback reports whether a host is a loopback address, or exactly "localhost".
func IsLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || host == "localhost"
}
