//go:build !unix

package socket

import "net"

// CanPeek says whether a [Peeker] can tell anything on this system.
const CanPeek = false

// A Peeker would look at a socket without reading from it.
type Peeker struct{}

// NewPeeker returns a Peeker.
func NewPeeker(net.Conn) *Peeker { return nil }

// IfQuiet reports false, since it cannot tell on this system.
func (*Peeker) IfQuiet(func() bool) bool { return false }
