//go:build !linux

package socket

import (
	"net"
	"net/netip"
	"slices"
)

// IsLocal reports whether one of this machine's interfaces has addr.
func IsLocal(addr netip.Addr) (bool, error) {
	own, err := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	}), err
}
