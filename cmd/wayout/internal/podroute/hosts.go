package podroute

import (
	"net/netip"
	"strings"
)

// A hostsFile is a pod's /etc/hosts, which has its own name and its hostAliases.
type hostsFile struct {
	// addrs has each name, and each address too, for a client that looks names up itself.
	addrs     map[string][]netip.Addr
	byKubelet bool
}

// parseHosts passes over the lines that it cannot read, as resolvers do.
func parseHosts(data []byte) (hostsFile, error) {
	text := strings.TrimPrefix(string(data), "\ufeff")
	hosts := hostsFile{addrs: map[string][]netip.Addr{}, byKubelet: strings.HasPrefix(text, "# Kubernetes-managed hosts file")}
	// On the host's network the file starts with the node's own, which may pin any host, even one behind the proxy.
	isNodes := strings.HasPrefix(text, "# Kubernetes-managed hosts file (host network)")
	for line := range strings.Lines(text) {
		isNodes = isNodes && !strings.HasPrefix(line, "# Entries added by HostAliases")
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		addr, err := netip.ParseAddr(words[0])
		if err != nil || strings.HasPrefix(words[1], "ip6-") { // The kubelet's names of IPv6 groups are no hosts.
			continue
		}
		if isNodes && !addr.IsLoopback() {
			continue
		}
		hosts.addrs[canonical(words[0])] = []netip.Addr{addr}
		for _, word := range words[1:] {
			name := strings.TrimSuffix(canonical(word), ".")
			hosts.addrs[name] = append(hosts.addrs[name], addr)
		}
	}
	return hosts, nil
}
