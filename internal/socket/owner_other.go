//go:build !linux

package socket

import "net"

// FromOwnUser reports false, since it cannot tell on this system.
func FromOwnUser(net.Conn) bool { return false }
