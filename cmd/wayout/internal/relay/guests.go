package relay

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/wayout/wayout/internal/socket"
)

// Guests are the clients that a [Service] admits besides its own user.
type Guests struct {
	// Users holds the ids of users on this machine. Only Linux can tell them.
	Users []int

	// Networks holds the addresses of other machines and containers. A network
	// admits this machine's own users only if it covers loopback.
	Networks []netip.Prefix
}

// A peer is the other end of a client's connection.
type peer struct {
	addr   netip.Addr
	local  bool // addr is one of this machine's
	uid    int
	hasUID bool
}

// identify says who is at the other end of conn.
func (c *addressChecker) identify(conn net.Conn) (p peer, err error) {
	p.addr = plain(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
	p.local, err = c.isOwn(p.addr)
	if p.local {
		p.uid, p.hasUID = socket.PeerUser(conn)
	}
	return p, err
}

// admit returns nil for a guest, and otherwise says what would admit the client.
//
// A local user can connect from any address of the machine, such as the one on a
// container network, so that network's being allowed says nothing about them.
func (g Guests) admit(p peer) error {
	switch {
	case !p.local && g.covers(p.addr):
		return nil
	case !p.local:
		return fmt.Errorf("%s may not use this relay; to admit it, give wayout serve --allow with its network", p.addr)
	case p.hasUID && slices.Contains(g.Users, p.uid), g.covers(netip.AddrFrom4([4]byte{127, 0, 0, 1})), g.covers(netip.IPv6Loopback()):
		return nil
	case p.hasUID:
		return fmt.Errorf("user %d may not use this relay; to admit them, give wayout serve --allow-user %[1]d", p.uid)
	}
	return fmt.Errorf("cannot tell which user connects from %s; "+
		"to admit every user of the relay's machine, give wayout serve --allow 127.0.0.1", p.addr)
}

func (g Guests) covers(addr netip.Addr) bool {
	return slices.ContainsFunc(g.Networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}
