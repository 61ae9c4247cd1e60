//go:build unix

package socket

import (
	"errors"
	"net"
	"syscall"
)

// Connected reports whether conn's socket still has a peer, which it does until
// a reset or until both sides have ended. It reports true if it cannot tell.
func Connected(conn net.Conn) (connected bool) {
	err := control(conn, func(fd int) {
		_, err := syscall.Getpeername(fd)
		connected = err == nil
	})
	return connected || errors.Is(err, errors.ErrUnsupported)
}

// AtEnd reports whether the peer has finished sending, and all of it has been read.
// It does not wait, and reports false if it cannot tell.
func AtEnd(conn net.Conn) (ended bool) {
	_ = control(conn, func(fd int) {
		n, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
		ended = n == 0 && err == nil
	})
	return ended
}

// control calls use with the descriptor of conn's socket.
func control(conn net.Conn, use func(fd int)) error {
	socket, ok := Of(conn).(syscall.Conn)
	if !ok {
		return errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { use(int(fd)) })
}
