package socket

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// A diagID is the kernel's inet_diag_sockid. Like the two types after it, it is
// described in sock_diag(7). Ports and addresses are in network order.
type diagID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// A diagRequest is a netlink header and an inet_diag_req_v2.
type diagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]uint8
	States           uint32
	ID               diagID
}

// A diagSocket is a netlink header and an inet_diag_msg.
type diagSocket struct {
	Header        unix.NlMsghdr
	Family, State uint8
	_             [2]uint8
	ID            diagID
	_             [3]uint32
	UID, Inode    uint32
}

// noCookie asks for a socket by its addresses alone.
const noCookie = ^uint32(0)

// newDiagRequest asks for the one TCP socket with these addresses. An IPv6
// socket with mapped addresses, as a JVM makes, is found by the IPv4 ones.
func newDiagRequest(local, remote netip.AddrPort) diagRequest {
	r := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP}
	r.Header = unix.NlMsghdr{Len: uint32(len(bytesOf(&r))), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Unmap().Is4() {
		r.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(r.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(r.ID.RemotePort[:], remote.Port())
	copy(r.ID.Local[:], local.Addr().Unmap().AsSlice())
	copy(r.ID.Remote[:], remote.Addr().Unmap().AsSlice())
	r.ID.Cookie = [2]uint32{noCookie, noCookie}
	return r
}

var sockets = netlink{protocol: unix.NETLINK_SOCK_DIAG}

// lookUp asks the kernel for a TCP socket of this network namespace. That is one
// look-up in a hash table, however many sockets the machine has.
func lookUp(local, remote netip.AddrPort) (diagSocket, error) {
	return ask[diagSocket](&sockets, newDiagRequest(local, remote))
}
