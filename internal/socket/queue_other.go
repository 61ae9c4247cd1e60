//go:build !linux

package socket

import "net"

// QueueOf returns zero, since it cannot tell on this system.
func QueueOf(net.Conn) Queue { return Queue{} }
