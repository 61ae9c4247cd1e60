//go:build unix

package socket

import (
	"net"
	"syscall"
)

// Connected reports whether conn's socket still has a peer, which it does until
// a reset or until both sides have ended. It reports true if it cannot tell.
func Connected(conn net.Conn) bool {
	socket, ok := Of(conn).(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	var peerErr error
	err = raw.Control(func(fd uintptr) { _, peerErr = syscall.Getpeername(int(fd)) })
	return err == nil && peerErr == nil
}
