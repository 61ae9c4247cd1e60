package socket

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// PeerUser returns the user who made the other end of a TCP connection, if that
// is a socket on this machine that is still open. It reports false if it cannot tell.
func PeerUser(conn net.Conn) (uid int, ok bool) {
	namesOneUser(0) // It reads its files once, which must not wait until descriptors have run out.
	peer, ok := peerOf(conn)
	if !ok || !peer.isOpenConnection() {
		return 0, false
	}
	// Had conn ended, the addresses could belong to a later connection.
	return int(peer.UID), namesOneUser(peer.UID) && Connected(conn)
}

// PeerHeld reports whether a process on this machine still has the other end of a
// TCP connection open. It reports false if it cannot tell.
func PeerHeld(conn net.Conn) bool {
	peer, ok := peerOf(conn)
	return ok && peer.Inode != 0 && peer.State != unix.BPF_TCP_LISTEN
}

// PeerClosed reports whether the other end of a TCP connection is on this machine,
// and its process has closed it. It reports false if it cannot tell.
func PeerClosed(conn net.Conn) bool {
	peer, ok := peerOf(conn)
	return ok && peer.Inode == 0
}

func peerOf(conn net.Conn) (peer diagSocket, ok bool) {
	local, isTCP := conn.LocalAddr().(*net.TCPAddr)
	remote, hasPeer := conn.RemoteAddr().(*net.TCPAddr)
	if !isTCP || !hasPeer {
		return peer, false
	}
	peer, err := lookUp(remote.AddrPort(), local.AddrPort())
	return peer, err == nil
}

// isOpenConnection reports whether a process holds the socket, and it is connected
// or half-closed. A closed one has no inode, and may show uid 0 whoever made it.
// Where no connection has the addresses, the kernel offers a listener instead.
func (s diagSocket) isOpenConnection() bool {
	states := []uint8{unix.BPF_TCP_ESTABLISHED, unix.BPF_TCP_FIN_WAIT1, unix.BPF_TCP_FIN_WAIT2}
	return s.Inode != 0 && slices.Contains(states, s.State)
}

// namesOneUser reports whether uid stands for one user only. A user namespace
// shows all the users that it does not map under one number, the overflow uid.
func namesOneUser(uid uint32) bool {
	overflow, err := overflowUID()
	return err == nil && uint64(uid) != overflow || mapsEveryUser()
}

var overflowUID = sync.OnceValues(func() (uint64, error) {
	text, err := os.ReadFile("/proc/sys/kernel/overflowuid")
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
})

// mapsEveryUser reports whether this process's user namespace has the whole
// range of uids, as the machine's first one does.
var mapsEveryUser = sync.OnceValue(func() bool {
	text, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && slices.Equal(strings.Fields(string(text)), []string{"0", "0", "4294967295"})
})
