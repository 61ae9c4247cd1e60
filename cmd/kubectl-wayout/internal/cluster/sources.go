package cluster

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// A source is an object that says which addresses are the cluster's own.
type source struct {
	object  object
	collect func(*collector, *unstructured.Unstructured)
}

// lastingSources describe the whole cluster, so they stay as they are when a
// node joins or a pod is made.
var lastingSources = []source{
	{object{"Service", corev1.SchemeGroupVersion.WithResource("services"), "default", "kubernetes"}, as(collectAPIService)},
	{object{"ServiceCIDR", networkingv1.SchemeGroupVersion.WithResource("servicecidrs"), "", ""}, as(collectServiceCIDR)},
	{configMap("kube-system", "kubeadm-config"), as(collectKubeadm)},
	{configMap("kube-system", "kube-proxy"), as(collectKubeProxy)},
	{configMap("kube-system", "coredns"), as(collectCoreDNS)},
	{configMap("kube-system", "cilium-config"), as(collectCilium)},
	{object{"IPPool", schema.GroupVersionResource{Group: "crd.projectcalico.org", Version: "v1", Resource: "ippools"}, "", ""}, as(collectCalicoPool)},
	{object{"Network", openShiftConfig.WithResource("networks"), "", "cluster"}, as(collectOpenShiftNetwork)},
}

// nodeSources change as nodes come and go.
var nodeSources = []source{{apiEndpoints, as(collectAPIEndpoints)}, {nodes, as(collectNode)}}

var (
	apiEndpoints = object{"EndpointSlice", discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), "default", "kubernetes"}
	nodes        = object{"Node", corev1.SchemeGroupVersion.WithResource("nodes"), "", ""}
)

// as gives collect its object as a T.
func as[T any](collect func(*collector, *T)) func(*collector, *unstructured.Unstructured) {
	return func(c *collector, item *unstructured.Unstructured) {
		typed := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, typed); err != nil {
			c.fail(err)
			return
		}
		collect(c, typed)
	}
}

func collectAPIService(c *collector, service *corev1.Service) {
	c.add(APIServer, service.Spec.ClusterIPs...)
}

func collectAPIEndpoints(c *collector, slice *discoveryv1.EndpointSlice) {
	for _, endpoint := range slice.Endpoints {
		c.add(APIServer, endpoint.Addresses...)
	}
}

func collectServiceCIDR(c *collector, ranges *networkingv1.ServiceCIDR) {
	c.add(ServiceRange, ranges.Spec.CIDRs...)
}

func collectKubeadm(c *collector, m *corev1.ConfigMap) {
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

func collectKubeProxy(c *collector, m *corev1.ConfigMap) {
	var config struct{ ClusterCIDR string }
	if yaml.Unmarshal([]byte(m.Data["config.conf"]), &config) != nil {
		c.fail(errors.New("its config.conf is not valid YAML"))
		return
	}
	c.add(PodRange, config.ClusterCIDR)
}

// kubernetesZones matches the zones of CoreDNS's kubernetes plugin.
var kubernetesZones = regexp.MustCompile(`(?m)^[ \t]*kubernetes[ \t]+([^{#\n]*)`)

func collectCoreDNS(c *collector, m *corev1.ConfigMap) {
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

func collectCilium(c *collector, m *corev1.ConfigMap) {
	if m.Data["ipam"] == "cluster-pool" { // in other modes, the nodes or the cloud have the ranges
		c.add(PodRange, m.Data["cluster-pool-ipv4-cidr"], m.Data["cluster-pool-ipv6-cidr"])
	}
}

// A calicoPool is the part of Calico's IPPool that says whether pods get its addresses.
type calicoPool struct {
	Spec struct {
		CIDR        string   `json:"cidr"`
		Disabled    bool     `json:"disabled"`
		AllowedUses []string `json:"allowedUses"`
	} `json:"spec"`
}

func collectCalicoPool(c *collector, pool *calicoPool) {
	// A disabled pool may describe a network outside the cluster, to exempt it from NAT.
	uses := pool.Spec.AllowedUses
	if !pool.Spec.Disabled && (len(uses) == 0 || slices.Contains(uses, "Workload")) {
		c.add(PodRange, pool.Spec.CIDR)
	}
}

// An openShiftNetwork is the part of OpenShift's Network that has the ranges in use.
type openShiftNetwork struct {
	Status struct {
		ServiceNetwork []string `json:"serviceNetwork"`
		ClusterNetwork []struct {
			CIDR string `json:"cidr"`
		} `json:"clusterNetwork"`
	} `json:"status"`
}

func collectOpenShiftNetwork(c *collector, network *openShiftNetwork) {
	c.add(ServiceRange, network.Status.ServiceNetwork...)
	for _, pods := range network.Status.ClusterNetwork {
		c.add(PodRange, pods.CIDR)
	}
	c.add(DNSSuffix, defaultDomain) // OpenShift allows no other
}

func collectNode(c *collector, node *corev1.Node) {
	c.add(PodRange, node.Spec.PodCIDRs...)
	for _, address := range node.Status.Addresses {
		// The way to a node's public address may well be the proxy.
		if address.Type != corev1.NodeExternalIP && address.Type != corev1.NodeExternalDNS {
			c.add(Node, address.Address)
		}
	}
}
