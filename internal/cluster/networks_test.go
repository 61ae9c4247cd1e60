package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

func TestAddresses(t *testing.T) {
	const corefile = `data: {Corefile: ".:53 {\r\n  # kubernetes old.test\r\n` +
		`  kubernetes K8s.Corp. in-addr.arpa ip6.arpa 10.0.0.0/8 {\r\n  }\r\n}"}`
	for _, tt := range []struct {
		name    string
		cluster objects
		want    string
		unknown []string // how each error starts
	}{
		{
			"only nodes have pod ranges", nil,
			".cluster.local .svc 10.0.0.1 10.96.0.1 10.96.0.0/16 10.42.0.0/24 10.0.0.2", []string{"found no DNS domain"},
		},
		{
			"kubeadm's ranges cover the nodes', and serve without ServiceCIDR",
			objects{
				cidrsPath: "",
				systemPath + "kubeadm-config": `data: {ClusterConfiguration: "{controlPlaneEndpoint: 'api.corp:6443', ` +
					`networking: {serviceSubnet: 10.96.0.0/12, podSubnet: '10.42.0.1/16,fd00:42::/56', dnsDomain: k8s.corp}}"}`,
			},
			"::1 .k8s.corp .svc api.corp 10.0.0.1 10.96.0.1 10.96.0.0/12 10.42.0.0/16 fd00:42::/56 10.0.0.2", nil,
		},
		{
			"CoreDNS and kube-proxy",
			objects{systemPath + "coredns": corefile, systemPath + "kube-proxy": `data: {config.conf: "clusterCIDR: 10.42.0.0/16"}`},
			".k8s.corp .svc 10.0.0.1 10.96.0.1 10.96.0.0/16 10.42.0.0/16 10.0.0.2", nil,
		},
		{
			"OpenShift with two stacks",
			objects{
				servicePath: `spec: {clusterIPs: [10.96.0.1, "fd02::1"]}`,
				networkPath: `status: {serviceNetwork: [10.96.0.0/16, "fd02::/112"], ` +
					`clusterNetwork: [{cidr: 10.40.0.0/14, hostPrefix: 23}]}`,
			},
			"::1 .cluster.local .svc 10.0.0.1 10.96.0.1 fd02::1 10.96.0.0/16 fd02::/112 10.40.0.0/14 10.0.0.2", nil,
		},
		{
			"Calico's pools that pods use",
			objects{
				systemPath + "coredns": corefile,
				poolsPath: `items: [{spec: {cidr: 10.42.0.0/16}}, {spec: {cidr: 172.20.0.0/16, disabled: true}}, ` +
					`{spec: {cidr: 172.21.0.0/16, allowedUses: [LoadBalancer]}}]`,
			},
			".k8s.corp .svc 10.0.0.1 10.96.0.1 10.96.0.0/16 10.42.0.0/16 10.0.0.2", nil,
		},
		{
			"Cilium's pool covers all but the API server",
			objects{
				systemPath + "coredns":       corefile,
				systemPath + "cilium-config": `data: {ipam: cluster-pool, cluster-pool-ipv4-cidr: "10.0.0.0/8 172.20.0.0/16"}`,
			},
			".k8s.corp .svc 10.0.0.1 10.96.0.1 10.0.0.0/8 172.20.0.0/16", nil,
		},
		{
			"nodes are sorted, and public or covered names are left out",
			objects{systemPath + "coredns": corefile, nodesPath: `items: [{metadata: {name: a}, status: {addresses: [` +
				`{type: InternalIP, address: 10.0.0.10}, {type: InternalIP, address: 10.0.0.9}, {type: InternalIP, address: 10.0.0.1}, ` +
				`{type: ExternalIP, address: 203.0.113.5}, {type: Hostname, address: dev}, {type: Hostname, address: Node-A}, ` +
				`{type: InternalDNS, address: a.k8s.corp}]}}]`},
			".k8s.corp .svc 10.0.0.1 10.96.0.1 10.96.0.0/16 node-a 10.0.0.9 10.0.0.10",
			[]string{"reading Node a: the name dev is left out", "found no pod range"},
		},
		{
			"what is forbidden or broken is named",
			objects{
				nodesPath: forbidden, cidrsPath: forbidden, "/apis/networking.k8s.io/v1": `resources: [{name: servicecidrs}]`,
				systemPath + "kubeadm-config": `data: {ClusterConfiguration: ` +
					`"networking: {podSubnet: '0.0.0.0/0,10.42.0.0/16', dnsDomain: '*'}"}`,
				systemPath + "kube-proxy": `data: {config.conf: "{"}`,
			},
			".cluster.local .svc 10.0.0.1 10.96.0.1 10.42.0.0/16",
			[]string{
				"reading ServiceCIDRs: ",
				`reading ConfigMap kube-system/kubeadm-config: "0.0.0.0/0" is not a valid pod range`,
				`reading ConfigMap kube-system/kubeadm-config: "*" is not a valid DNS suffix`,
				"reading ConfigMap kube-system/kube-proxy: its config.conf is not valid YAML",
				"reading Nodes: ", "found no DNS domain", "found no service range", "found no node address",
			},
		},
		{
			"a forbidden resource that the cluster lacks is no loss",
			objects{
				systemPath + "coredns":       corefile,
				networkPath:                  forbidden,
				"/apis":                      `groups: []`,
				"/apis/discovery.k8s.io/v1":  `resources: [{name: endpointslices}]`,
				cidrsPath:                    forbidden,
				"/apis/networking.k8s.io/v1": `resources: [{name: ingresses}]`,
			},
			".k8s.corp .svc 10.0.0.1 10.96.0.1 10.42.0.0/24 10.0.0.2", []string{"found no service range"},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			entries, unknown := Addresses(t.Context(), serve(t, plainCluster(tt.cluster)).config)
			want := append(strings.Fields("localhost 127.0.0.1 "+tt.want), strings.Split(metadata, ",")...)
			if diff := cmp.Diff(want, Texts(entries)); diff != "" {
				t.Errorf("entries (-want +got):\n%s", diff)
			}
			var got []string
			for i, err := range unknown {
				got = append(got, err.Error())
				if i < len(tt.unknown) && strings.HasPrefix(got[i], tt.unknown[i]) {
					got[i] = tt.unknown[i]
				}
			}
			if diff := cmp.Diff(tt.unknown, got); diff != "" {
				t.Errorf("unknown (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAddressesSayWhereTheyCameFrom(t *testing.T) {
	entries, _ := Addresses(t.Context(), serve(t, plainCluster(nil)).config)
	want := []Entry{
		{"localhost", Loopback, "every cluster", false},
		{"127.0.0.1", Loopback, "every cluster", false},
		{".cluster.local", DNSSuffix, "the default", false},
		{".svc", DNSSuffix, "every cluster", false},
		{"10.0.0.1", APIServer, "EndpointSlice default/kubernetes", true},
		{"10.96.0.1", APIServer, "Service default/kubernetes", false},
		{"10.96.0.0/16", ServiceRange, "ServiceCIDR kubernetes", false},
		{"10.42.0.0/24", PodRange, "Node a", true},
		{"10.0.0.2", Node, "Node a", true},
	}
	for text := range strings.SplitSeq(metadata, ",") {
		want = append(want, Entry{text, Metadata, "every cluster", false})
	}
	if diff := cmp.Diff(want, entries); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRefusedLoginGivesOneErrorAndNoGuess(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "who are you")
	}))
	defer server.Close()
	entries, unknown := Addresses(t.Context(), &rest.Config{Host: server.URL})
	if len(entries) > 0 || len(unknown) != 1 || !apierrors.IsUnauthorized(unknown[0]) {
		t.Errorf("got %v and %v", entries, unknown)
	}
}

// A certified transport says that its answers came over TLS, from a server with these names.
type certified []string

func (names certified) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{DNSNames: names}}}
	}
	return response, err
}

func TestDomainFromTheServersCertificate(t *testing.T) {
	const service = "kubernetes.default.svc"
	for _, tt := range []struct {
		name    string
		names   certified
		cluster objects
		want    string
	}{
		{"a domain of its own", certified{"api.corp", service, service + ".k8s.corp"}, nil, ".k8s.corp"},
		{"a name cut short", certified{service + ".cluster", service + ".cluster.local"}, nil, ".cluster.local"},
		{"a public suffix", certified{service + ".com"}, nil, ".cluster.local"},
		{"CoreDNS knows better", certified{service + ".old"}, objects{systemPath + "coredns": `data: {Corefile: kubernetes k8s}`}, ".k8s"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			api := serve(t, plainCluster(tt.cluster))
			api.set(secretPath, secret("address", "p.test:1"))
			api.config.Transport = tt.names
			listed, _ := Addresses(t.Context(), api.config)
			read, _, err := Read(t.Context(), api.config, asPlugin, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, entries := range [][]Entry{listed, read.Networks} {
				suffixes := slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != DNSSuffix })
				if diff := cmp.Diff([]string{tt.want, ".svc"}, Texts(suffixes)); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			}
		})
	}
}
