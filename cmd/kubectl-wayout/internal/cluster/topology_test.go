package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/kubeapi"
)

func nodeYAML(name, kubelet, ranges string) string {
	const format = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {podCIDRs: [%s]}, " +
		"status: {nodeInfo: {kubeletVersion: %q}}}\n"
	return fmt.Sprintf(format, name, ranges, kubelet)
}

func podYAML(name, addr string, hostNetwork bool) string {
	const format = "---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {hostNetwork: %v}, status: {podIPs: [{ip: %q}]}}\n"
	return fmt.Sprintf(format, name, hostNetwork, addr)
}

func TestSettingsFromTheTopology(t *testing.T) {
	const proxy = "---\n{apiVersion: v1, kind: Secret, metadata: {namespace: wayout-system, name: wayout-proxy}, " +
		"data: {address: cC50ZXN0OjE=}}\n"
	const pool = "---\n{apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: pods}, spec: {cidr: 10.42.0.0/16}}\n"
	pods := podYAML("a", "10.7.1.9", false) + podYAML("b", "fd00:7::9", false) + podYAML("c", "10.8.0.2", true)
	type result struct {
		Relay  bool
		Ranges []string
	}
	for _, tt := range []struct {
		name, server, objects string
		forbidden             []string
		want                  result
	}{
		{name: "an old server", server: "v1.28.15"},
		{name: "the first with sidecars", server: "v1.29.0-eks-1", objects: nodeYAML("a", "v1.29.0+k3s1", ""), want: result{Relay: true}},
		{name: "an old kubelet", server: "v1.31.2", objects: nodeYAML("a", "v1.31.2", "") + nodeYAML("b", "v1.28.3", "")},
		{name: "a node that has not reported", server: "v1.30.0", objects: nodeYAML("a", "", ""), want: result{Relay: true}},
		{name: "a virtual node", server: "v1.32.0", objects: nodeYAML("a", "v1.25.0-vk-azure-aci", ""), want: result{Relay: true}},
		{name: "no right to the nodes", server: "v1.30.0", forbidden: []string{"nodes"}, want: result{Relay: true}},
		{
			name: "the nodes' ranges", server: "v1.34.0",
			objects: nodeYAML("a", "", "10.42.0.0/24") + nodeYAML("b", "", `10.42.1.0/24, "fd00::/64"`) + pods,
			want:    result{true, []string{"10.42.0.0/23", "fd00::/64"}},
		},
		{
			name: "no ServiceCIDR yet", server: "v1.32.0",
			objects: "---\n{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIPs: [10.43.7.7]}}\n" +
				"---\n{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {clusterIPs: [None]}}\n",
			want: result{true, []string{"10.43.7.0/24"}},
		},
		{name: "a pool covers them", server: "v1.34.0", objects: pool + nodeYAML("a", "", "10.42.0.0/24"), want: result{Relay: true}},
		{
			name: "the pods' subnets", server: "v1.34.0", objects: nodeYAML("a", "", "") + pods,
			want: result{true, []string{"10.7.1.0/24", "fd00:7::/64"}},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			api, err := kubeapi.New(proxy+tt.objects, tt.forbidden...)
			if err != nil {
				t.Fatal(err)
			}
			mux := http.NewServeMux()
			mux.Handle("/", api)
			mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"gitVersion": %q}`, tt.server) })
			server := httptest.NewServer(mux)
			t.Cleanup(server.Close)
			config := &rest.Config{Host: server.URL}

			var warnings int
			read, err := ReadSettings(t.Context(), config, func(error) { warnings++ })
			if err != nil || warnings != len(tt.forbidden) {
				t.Fatalf("got %v, and %d warnings", err, warnings)
			}
			follower, err := NewFollower(config, nil)
			if err != nil {
				t.Fatal(err)
			}
			go func() { _ = follower.Start(t.Context()) }() // it returns only nil
			if !simnet.Eventually(func() bool { return follower.Settings() != nil }) {
				t.Fatal("the follower has no settings:", follower.Err())
			}
			for _, settings := range []*Settings{read, follower.Settings()} {
				var got result
				if relay := settings.Relay("wayout"); relay != nil {
					got = result{true, relay.Ranges}
				}
				if diff := cmp.Diff(tt.want, got); diff != "" || settings.Relay("") != nil {
					t.Errorf("(-want +got):\n%s", diff)
				}
			}
		})
	}
}

func TestJoinedBlocksHaveNoOtherAddress(t *testing.T) {
	for given, want := range map[string]string{
		"10.0.3.0/24 10.0.1.0/24 10.0.0.0/24 10.0.2.0/24": "10.0.0.0/22",
		"10.0.1.0/24 10.0.2.0/24":                         "10.0.1.0/24 10.0.2.0/24",
		"10.0.0.0/24 10.0.0.0/24 10.0.5.0/24 10.0.0.0/16": "10.0.0.0/16",
		"10.0.0.0/24 10.0.2.0/23":                         "10.0.0.0/24 10.0.2.0/23",
		"0.0.0.0/0":                                       "",
	} {
		var blocks []netip.Prefix
		for text := range strings.FieldsSeq(given) {
			blocks = append(blocks, netip.MustParsePrefix(text))
		}
		if diff := cmp.Diff(strings.Fields(want), joinBlocks(blocks, nil), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", given, diff)
		}
	}
}
