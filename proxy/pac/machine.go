package pac

import (
	"net"
	"net/netip"
	"slices"
)

// routeProbes are destinations whose routes show which addresses are the machine's main ones: first
// the default routes, by addresses that are reserved for documentation, and then the private networks.
var routeProbes = [][]string{{"203.0.113.1", "2001:db8::1"}, {"10.0.0.0", "172.16.0.0", "192.168.0.0", "fc00::"}}

// machineAddresses returns this machine's addresses, without loopback and link-local ones.
// As in browsers, those that it would send from come first.
func machineAddresses(sourceFor func(netip.Addr) netip.Addr, all []netip.Addr) []netip.Addr {
	var own []netip.Addr
	add := func(addr netip.Addr) {
		if addr.IsGlobalUnicast() && !slices.Contains(own, addr) {
			own = append(own, addr)
		}
	}
	for _, probes := range routeProbes {
		if firstIPv4(own) != "" {
			break
		}
		for _, probe := range probes {
			add(sourceFor(netip.MustParseAddr(probe)))
		}
	}
	for _, addr := range all {
		add(addr)
	}
	return own
}

// routeSource returns the address from which the kernel would send to a destination, or
// the zero Addr. Connecting a UDP socket only chooses its route, and sends no packet.
func routeSource(destination netip.Addr) netip.Addr {
	const discard = 9
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(destination, discard)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
}

// interfaceAddresses returns the addresses of the interfaces that are running.
func interfaceAddresses() []netip.Addr {
	var own []netip.Addr
	interfaces, _ := net.Interfaces() // With none, myIpAddress gives loopback.
	for _, iface := range interfaces {
		if iface.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := iface.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				own = append(own, prefix.Addr())
			}
		}
	}
	return own
}
