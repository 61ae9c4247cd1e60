//go:build !linux

package socket

import "net"

// PeerUser reports false, since it cannot tell on this system.
func PeerUser(net.Conn) (uid int, ok bool) { return 0, false }

// PeerHeld reports false, since it cannot tell on this system.
func PeerHeld(net.Conn) bool { return false }

// PeerClosed reports false, since it cannot tell on this system.
func PeerClosed(net.Conn) bool { return false }
