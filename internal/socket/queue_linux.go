package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// QueueOf returns the state of what has been written to conn. It holds after a
// reset too, and is zero if the system does not tell.
func QueueOf(conn net.Conn) (q Queue) {
	_ = control(conn, func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			q.Unsent, q.Acknowledged = int(info.Notsent_bytes), info.Bytes_acked
		}
		if n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ); err == nil {
			q.Unacknowledged = int(n)
		}
	})
	return q
}
