// Package socket reaches the TCP socket under a connection, to tell a reset from
// a clean end, to send one, and to learn whose the other end is and what has reached it.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
)

// FromOwnUser reports whether [PeerUser] is this process's user. It reports false
// if it cannot tell.
func FromOwnUser(conn net.Conn) bool {
	uid, ok := PeerUser(conn)
	return ok && uid == os.Geteuid()
}

// A Queue is the state of the bytes that have been written to a socket. The end of the data counts as one.
type Queue struct {
	Unsent         int // are held back, mostly since the peer has no room
	Unacknowledged int // are not known to have arrived, sent or not
	Acknowledged   uint64
}

// Of returns the innermost connection, under TLS and any other wrapper that has
// a NetConn method.
func Of(conn net.Conn) net.Conn {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return conn
		}
		conn = wrapper.NetConn()
	}
}

// CloseWrite passes on the end of one direction, or of both if c cannot half-close.
func CloseWrite(c io.Closer) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		if err := half.CloseWrite(); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return c.Close()
}

// ResetOnClose chooses whether closing conn's socket, as the end of the process
// also does, sends a reset in place of a clean end.
func ResetOnClose(conn net.Conn, reset bool) {
	seconds := -1
	if reset {
		seconds = 0
	}
	if tcp, ok := Of(conn).(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(seconds) // fails only once the connection has ended
	}
}

// Reset closes conn's socket with a reset. It goes around the wrappers, since
// TLS would first announce a clean end, so they still have to be closed.
func Reset(conn net.Conn) {
	ResetOnClose(conn, true)
	Of(conn).Close()
}
