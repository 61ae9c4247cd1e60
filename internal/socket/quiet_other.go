//go:build !unix

package socket

import "net"

// CanPeek says whether [Quiet] can tell on this system.
const CanPeek = false

// Quiet returns a test that reports false, since it cannot tell on this system.
func Quiet(net.Conn) func() bool { return func() bool { return false } }
