//go:build !unix

package socket

import "net"

// Connected reports true, since it cannot tell on this system. Windows has no
// need of it, as every read and write after a reset fails there.
func Connected(net.Conn) bool { return true }

// AtEnd reports false, since it cannot tell on this system.
func AtEnd(net.Conn) bool { return false }
