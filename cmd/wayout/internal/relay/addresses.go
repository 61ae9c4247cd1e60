package relay

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/podnet"
)

// ErrLoop says that a service was about to connect to itself.
const ErrLoop = fault.DialRefusal("that is this relay's own address, so requests would go round in a loop; " +
	"the relay's proxy settings must name the real proxy")

const errOffLimits = fault.DialRefusal("only the relay's own user may reach its machine, or a link-local address, through it")

// An addressChecker decides which addresses a service may dial. It sees each one after the
// name has been looked up and just before the socket connects, so neither a
// spelling nor a name whose answer changes gets past it.
type addressChecker struct {
	self    netip.AddrPort // where the service listens
	lookUp  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	isLocal func(netip.Addr) (bool, error)
}

// plain returns addr with no zone, and as IPv4 if it is that mapped into IPv6.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// thisNetwork holds the unspecified address, and others that some systems take for it.
var thisNetwork = netip.MustParsePrefix("0.0.0.0/8")

// isReserved reports whether a plain address means this machine, its link or its metadata service,
// whichever machine that is.
func isReserved(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsUnspecified() || addr.IsLinkLocalUnicast() || thisNetwork.Contains(addr) ||
		podnet.IsMetadata(addr.String())
}

// isOwn reports whether a plain address leads to this machine. It asks the system
// each time, since networks come and go while a service runs. With an error it reports true.
func (c *addressChecker) isOwn(addr netip.Addr) (bool, error) {
	if addr.IsLoopback() || addr.IsUnspecified() {
		return true, nil
	}
	own, err := c.isLocal(addr)
	if err != nil {
		return true, fmt.Errorf("cannot tell whether %s is this machine: %w", addr, err)
	}
	return own, nil
}

// isOffLimits reports whether guests are kept from an address. With an error it reports true.
func (c *addressChecker) isOffLimits(addr netip.Addr) (bool, error) {
	if isReserved(plain(addr)) {
		return true, nil
	}
	return c.isOwn(plain(addr))
}

// isSelf reports whether a connection to an address would come back to the service.
func (c *addressChecker) isSelf(to netip.AddrPort) bool {
	addr, self := plain(to.Addr()), plain(c.self.Addr())
	switch {
	case to.Port() != c.self.Port():
		return false
	case self.IsUnspecified():
		own, _ := c.isOwn(addr)
		return (addr.Is4() || self.Is6()) && own
	}
	return addr == self || addr.IsUnspecified() && self.IsLoopback()
}

// namesSelf is isSelf for a host and port. A name that does not resolve in good
// time is left for dial to judge.
func (c *addressChecker) namesSelf(ctx context.Context, hostPort string) bool {
	host, port, _ := net.SplitHostPort(hostPort)
	if port != strconv.Itoa(int(c.self.Port())) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addrs, _ := c.lookUp(ctx, "ip", host)
	return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return c.isSelf(netip.AddrPortFrom(addr, c.self.Port())) })
}

// dial connects to anything but the service itself.
func (c *addressChecker) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return dialIf(ctx, network, addr, func(to netip.AddrPort) error {
		if c.isSelf(to) {
			return ErrLoop
		}
		return nil
	})
}

// dialForGuest connects to a guest's target, or to a proxy on the way there.
func (c *addressChecker) dialForGuest(ctx context.Context, network, addr string) (net.Conn, error) {
	return dialIf(ctx, network, addr, func(to netip.AddrPort) error { return c.checkGuestDial(ctx, addr, to) })
}

// checkGuestDial judges one of the addresses that addr, a host and port, stands for.
func (c *addressChecker) checkGuestDial(ctx context.Context, addr string, to netip.AddrPort) error {
	target, known := ctx.Value(targetKey{}).(guestTarget)
	switch offLimits, err := c.isOffLimits(to.Addr()); {
	case err != nil, !offLimits:
		return err
	case !known || target.mayBe(addr):
		return errOffLimits
	case c.isSelf(to):
		return ErrLoop
	}
	// The proxy runs on this machine, so its loopback is ours.
	addrs, _ := c.lookUp(ctx, "ip", target.host) // It may know names that we do not.
	for _, addr := range addrs {
		if offLimits, err := c.isOffLimits(addr); offLimits {
			return cmp.Or(err, error(errOffLimits))
		}
	}
	return nil
}

// dialIf connects to the first of addr's addresses that passes check, and answers.
func dialIf(ctx context.Context, network, addr string, check func(netip.AddrPort) error) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return check(to)
	}}
	return dialer.DialContext(ctx, network, addr)
}
