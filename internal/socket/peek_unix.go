//go:build unix

package socket

import (
	"errors"
	"net"
	"syscall"
)

// CanPeek says whether a [Peeker] can tell anything on this system.
const CanPeek = true

// A Peeker looks at a socket on which the peer is not to speak until it is asked. It is for one goroutine at a time.
type Peeker struct {
	raw   syscall.RawConn // nil if there is no socket, which is then never quiet
	step  func(fd uintptr) (done bool)
	ask   func() bool
	quiet bool
	first [1]byte
}

// NewPeeker returns a Peeker for conn's socket.
func NewPeeker(conn net.Conn) *Peeker {
	p := new(Peeker)
	if socket, ok := Of(conn).(syscall.Conn); ok {
		p.raw, _ = socket.SyscallConn() // It is nil after a failure.
	}
	p.step = func(fd uintptr) bool {
		if p.quiet { // The wait is over.
			return true
		}
		_, _, err := syscall.Recvfrom(int(fd), p.first[:], syscall.MSG_PEEK)
		p.quiet = errors.Is(err, syscall.EAGAIN)
		return !p.quiet || p.ask == nil || !p.ask()
	}
	return p
}

// IfQuiet reports whether the socket is open, with nothing to read. If so it calls ask, unless that is nil,
// and if that reports true it waits for something to read. That spares the next read a call that would find nothing.
func (p *Peeker) IfQuiet(ask func() (sent bool)) bool {
	p.ask, p.quiet = ask, false
	if p.raw != nil {
		_ = p.raw.Read(p.step) // The next read reports why a wait ended.
	}
	p.ask = nil
	return p.quiet
}
