package podroute

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// sharedRange is private too, and clusters on EKS and those made by kOps use it.
var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// OwnNetworks returns the networks that this process's interfaces are on.
func OwnNetworks() (networks []netip.Prefix) {
	addrs, _ := net.InterfaceAddrs() // Without them, the list and the cluster's DNS decide.
	for _, addr := range addrs {
		if network, err := netip.ParsePrefix(addr.String()); err == nil {
			networks = append(networks, network)
		}
	}
	return networks
}

// findAddress judges an address that the list lacks. A public one costs no look-up.
func (p *Pod) findAddress(ctx context.Context, addr netip.Addr) Verdict {
	switch {
	case !addr.IsPrivate() && !sharedRange.Contains(addr):
	case slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(addr) }):
		return Verdict{Direct: true, Why: "it is on the pod's own network"}
	case p.dns.domain != "":
		if r, _ := p.addresses.get(ctx, reverseName(addr)); r.found { // With no answer, the rules decide.
			return Verdict{Direct: true, Why: "the cluster's DNS has it as " + r.name, inCluster: true}
		}
	}
	return Verdict{}
}

// reverseName returns the name under which DNS has an address.
func reverseName(addr netip.Addr) string {
	var name strings.Builder
	for _, b := range slices.Backward(addr.AsSlice()) {
		if addr.Is4() {
			fmt.Fprintf(&name, "%d.", b)
		} else {
			fmt.Fprintf(&name, "%x.%x.", b&15, b>>4)
		}
	}
	if addr.Is4() {
		return name.String() + "in-addr.arpa"
	}
	return name.String() + "ip6.arpa"
}

// lookUpReverse finds the Service, or the pod of one, that has the address of a reverseName.
func (d clusterDNS) lookUpReverse(ctx context.Context, name string) (record, error) {
	reply, err := d.exchange(ctx, name, dnsmessage.TypePTR)
	if err != nil {
		return record{}, err
	}
	for _, answer := range reply.Answers {
		if body, ok := answer.Body.(*dnsmessage.PTRResource); ok {
			if target := strings.ToLower(strings.TrimSuffix(body.PTR.String(), ".")); d.isClusterName(target) {
				return record{found: true, name: target}, nil
			}
		}
	}
	if reply.RCode != dnsmessage.RCodeSuccess && reply.RCode != dnsmessage.RCodeNameError {
		return record{}, errServerFailure
	}
	return record{}, nil
}
