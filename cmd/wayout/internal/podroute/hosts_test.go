package podroute

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheNodesHostsAreNotThePods(t *testing.T) {
	hosts, err := parseHosts([]byte(`# Kubernetes-managed hosts file (host network).
127.0.1.1 node-1
203.0.113.10 pinned.test

# Entries added by HostAliases.
192.0.2.7	alias.test
`))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"127.0.1.1", "192.0.2.7", "alias.test", "node-1"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(hosts.addrs))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
