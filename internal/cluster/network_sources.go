package cluster

import (
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// A networkSource is an object that says which addresses are the cluster's own.
type networkSource struct {
	object  Object
	collect func(*collector, unstructured.Unstructured)

	essential bool // [AllowedNetworks] fails without the right to it
	perNode   bool // it changes as nodes come and go, so only [Addresses] reads it
}

// networkSources lists them all. A new one that is not perNode also needs a rule in deploy/rbac/networks.yaml.
var networkSources = []networkSource{
	{object: apiService, collect: as(collectAPIService)},
	{object: Object{"ServiceCIDR", networking.WithResource("servicecidrs"), "", ""}, collect: as(collectServiceCIDR), essential: true},
	{object: ConfigMap("kube-system", "kubeadm-config"), collect: as(collectKubeadm), essential: true},
	{object: ConfigMap("kube-system", "kube-proxy"), collect: as(collectKubeProxy)},
	{object: ConfigMap("kube-system", "coredns"), collect: as(collectCoreDNS)},
	{object: ConfigMap("kube-system", "cilium-config"), collect: as(collectCilium)},
	{object: Object{"IPPool", calico.WithResource("ippools"), "", ""}, collect: as(collectCalicoPool)},
	{object: Object{"Network", openShiftConfig.WithResource("networks"), "", "cluster"}, collect: as(collectOpenShiftNetwork)},
	{object: apiEndpoints, collect: as(collectAPIEndpoints), perNode: true},
	{object: Object{"Node", core.WithResource("nodes"), "", ""}, collect: as(collectNode), perNode: true},
}

var (
	networking = schema.GroupVersion{Group: "networking.k8s.io", Version: "v1"}
	discovery  = schema.GroupVersion{Group: "discovery.k8s.io", Version: "v1"}
	calico     = schema.GroupVersion{Group: "crd.projectcalico.org", Version: "v1"}

	apiService   = Object{"Service", core.WithResource("services"), "default", "kubernetes"}
	apiEndpoints = Object{"EndpointSlice", discovery.WithResource("endpointslices"), "default", "kubernetes"}
)

// as gives collect its object as a T, which has just the fields that it reads.
func as[T any](collect func(*collector, T)) func(*collector, unstructured.Unstructured) {
	return func(c *collector, item unstructured.Unstructured) {
		var typed T
		text, _ := item.MarshalJSON() // it came from JSON
		if err := json.Unmarshal(text, &typed); err != nil {
			c.fail(err)
			return
		}
		collect(c, typed)
	}
}

func collectAPIService(c *collector, service struct{ Spec struct{ ClusterIPs []string } }) {
	c.add(APIServer, service.Spec.ClusterIPs...)
}

type endpoint struct{ Addresses []string }

func collectAPIEndpoints(c *collector, slice struct{ Endpoints []endpoint }) {
	for _, endpoint := range slice.Endpoints {
		c.add(APIServer, endpoint.Addresses...)
	}
}

func collectServiceCIDR(c *collector, ranges struct{ Spec struct{ CIDRs []string } }) {
	c.add(ServiceRange, ranges.Spec.CIDRs...)
}

type configMap struct{ Data map[string]string }

func collectKubeadm(c *collector, m configMap) {
	var config struct {
		ControlPlaneEndpoint string
		Networking           struct{ ServiceSubnet, PodSubnet, DNSDomain string }
	}
	if yaml.Unmarshal([]byte(m.Data["ClusterConfiguration"]), &config) != nil {
		c.fail(errors.New("its ClusterConfiguration is not valid YAML"))
		return
	}
	c.add(ServiceRange, config.Networking.ServiceSubnet)
	c.add(PodRange, config.Networking.PodSubnet)
	c.add(DNSSuffix, config.Networking.DNSDomain)
	host := config.ControlPlaneEndpoint
	if net.ParseIP(host) == nil {
		host = (&url.URL{Host: host}).Hostname() // the port is optional
	}
	c.add(APIServer, host)
}

func collectKubeProxy(c *collector, m configMap) {
	var config struct{ ClusterCIDR string }
	if yaml.Unmarshal([]byte(m.Data["config.conf"]), &config) != nil {
		c.fail(errors.New("its config.conf is not valid YAML"))
		return
	}
	c.add(PodRange, config.ClusterCIDR)
}

// kubernetesZones matches the zones of CoreDNS's kubernetes plugin.
var kubernetesZones = regexp.MustCompile(`(?m)^[ \t]*kubernetes[ \t]+([^{#\n]*)`)

func collectCoreDNS(c *collector, m configMap) {
	for _, match := range kubernetesZones.FindAllStringSubmatch(m.Data["Corefile"], -1) {
		for _, zone := range strings.Fields(match[1]) {
			// The root, reverse zones and CoreDNS's own variables name no domain.
			suffix, ok := normalize(DNSSuffix, zone)
			if ok && !strings.HasSuffix(suffix, ".in-addr.arpa") && !strings.HasSuffix(suffix, ".ip6.arpa") {
				c.add(DNSSuffix, suffix)
			}
		}
	}
}

func collectCilium(c *collector, m configMap) {
	if m.Data["ipam"] == "cluster-pool" { // in other modes, the nodes or the cloud have the ranges
		c.add(PodRange, m.Data["cluster-pool-ipv4-cidr"], m.Data["cluster-pool-ipv6-cidr"])
	}
}

// A calicoPool is the part of Calico's IPPool that says whether pods get its addresses.
type calicoPool struct {
	Spec struct {
		CIDR        string
		Disabled    bool
		AllowedUses []string
	}
}

func collectCalicoPool(c *collector, pool calicoPool) {
	// A disabled pool may describe a network outside the cluster, to exempt it from NAT.
	uses := pool.Spec.AllowedUses
	if !pool.Spec.Disabled && (len(uses) == 0 || slices.Contains(uses, "Workload")) {
		c.add(PodRange, pool.Spec.CIDR)
	}
}

// An openShiftNetwork is the part of OpenShift's Network that has the ranges in use.
type openShiftNetwork struct {
	Status struct {
		ServiceNetwork []string
		ClusterNetwork []struct{ CIDR string }
	}
}

func collectOpenShiftNetwork(c *collector, network openShiftNetwork) {
	c.add(ServiceRange, network.Status.ServiceNetwork...)
	for _, pods := range network.Status.ClusterNetwork {
		c.add(PodRange, pods.CIDR)
	}
	c.add(DNSSuffix, defaultDomain) // OpenShift allows no other
}

type node struct {
	Spec   struct{ PodCIDRs []string }
	Status struct {
		Addresses []struct{ Type, Address string }
	}
}

func collectNode(c *collector, node node) {
	c.add(PodRange, node.Spec.PodCIDRs...)
	for _, address := range node.Status.Addresses {
		// The way to a node's public address may well be the proxy.
		if address.Type != "ExternalIP" && address.Type != "ExternalDNS" {
			c.add(Node, address.Address)
		}
	}
}
