//go:build unix

package socket

import (
	"errors"
	"net"
	"syscall"
)

// CanPeek says whether [Quiet] can tell on this system.
const CanPeek = true

// Quiet returns a test of whether conn's socket is open, with nothing to read. The test
// neither waits nor allocates, is for one goroutine at a time, and reports false if it cannot tell.
func Quiet(conn net.Conn) func() bool {
	var raw syscall.RawConn
	if socket, ok := Of(conn).(syscall.Conn); ok {
		raw, _ = socket.SyscallConn() // It is nil after a failure.
	}
	var first [1]byte
	var err error
	peek := func(fd uintptr) { _, _, err = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK) }
	return func() bool { return raw != nil && raw.Control(peek) == nil && errors.Is(err, syscall.EAGAIN) }
}
