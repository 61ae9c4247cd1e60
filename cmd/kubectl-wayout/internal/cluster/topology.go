package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// sidecarsSince is the first release of Kubernetes 1 that runs native sidecars by default.
	// An older kubelet refuses such a pod, or waits for ever for the relay to end.
	sidecarsSince = 29

	// kubeletSkew is how many releases a kubelet may be behind its API server.
	kubeletSkew = 3

	// serviceCIDRsSince is the first release that always tells its Service range.
	serviceCIDRsSince = 33
)

// ranges are one block of each family, at most. Unused ones are invalid.
type ranges [2]netip.Prefix

// A node is what the settings need of a Node.
type node struct {
	release   uint // of its kubelet, or 0 if that is unknown
	podRanges ranges
}

// A topology knows what no single object says: which releases a cluster runs, and where its pods and Services are.
type topology struct {
	serverRelease atomic.Uint32 // 0 if it is unknown
	nodes         mirror[node]

	// pods are read only if no node has a range, as where a cloud's network gives them addresses.
	pods mirror[ranges]

	// services are read only in a release that may not tell their range.
	services mirror[ranges]
}

func newTopology(config *rest.Config) (*topology, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = 0, -1 // one would cut the watches, and the other slow the pages
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	pods, services := client.Pods(metav1.NamespaceAll), client.Services(metav1.NamespaceAll)
	t := &topology{
		nodes:    mirror[node]{name: "Nodes", watch: client.Nodes().Watch, summarize: summarizeNode},
		pods:     mirror[ranges]{name: "Pods", watch: pods.Watch, summarize: summarizePod},
		services: mirror[ranges]{name: "Services", watch: services.Watch, summarize: summarizeService},
	}
	t.pods.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return pods.List(ctx, options)
	}
	t.services.list = func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return services.List(ctx, o) }
	t.nodes.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.Continue == "" {
			if err := t.readServerRelease(ctx, client.RESTClient()); err != nil {
				return nil, err
			}
		}
		return client.Nodes().List(ctx, options)
	}
	return t, nil
}

// load reads the topology once.
func (t *topology) load(ctx context.Context) error {
	if _, err := t.nodes.load(ctx); err != nil {
		return err
	}
	var errs []error
	for _, m := range t.needed() {
		_, err := m.load(ctx)
		errs = append(errs, err)
	}
	return cmp.Or(errs...)
}

// run keeps the topology current until ctx ends.
func (t *topology) run(ctx context.Context, onError func(error)) {
	var running sync.WaitGroup
	defer running.Wait()
	started := map[*mirror[ranges]]bool{}
	t.nodes.run(ctx, func() {
		for _, m := range t.needed() {
			if !started[m] {
				started[m] = true
				running.Go(func() { m.run(ctx, nil, onError) })
			}
		}
	}, onError)
}

// needed returns the mirrors of addresses that this cluster calls for, once its nodes are known.
func (t *topology) needed() (mirrors []*mirror[ranges]) {
	nodes, generation := t.nodes.values()
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n node) bool { return n.podRanges[0].IsValid() }) {
		mirrors = append(mirrors, &t.pods)
	}
	if server := t.serverRelease.Load(); generation > 0 && server != 0 && server < serviceCIDRsSince {
		mirrors = append(mirrors, &t.services)
	}
	return mirrors
}

// settled reports whether run has read all that it may.
func (t *topology) settled() bool {
	return t.nodes.settled() && !slices.ContainsFunc(t.needed(), func(m *mirror[ranges]) bool { return !m.settled() })
}

// generation rises when the topology changes.
func (t *topology) generation() int {
	_, ofNodes := t.nodes.values()
	_, ofPods := t.pods.values()
	_, ofServices := t.services.values()
	return ofNodes + ofPods + ofServices
}

// rangesOutside returns where the pods and Services are, apart from what networks cover.
func (t *topology) rangesOutside(networks []string) []string {
	var blocks []netip.Prefix
	nodes, _ := t.nodes.values()
	for _, n := range nodes {
		blocks = append(blocks, n.podRanges[:]...)
	}
	pods, _ := t.pods.values()
	services, _ := t.services.values()
	for _, subnets := range slices.Concat(pods, services) {
		blocks = append(blocks, subnets[:]...)
	}
	return joinBlocks(blocks, networks)
}

func (t *topology) readServerRelease(ctx context.Context, client rest.Interface) error {
	body, err := client.Get().AbsPath("version").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	var info struct{ GitVersion string }
	if json.Unmarshal(body, &info) == nil {
		t.serverRelease.Store(uint32(release(info.GitVersion)))
	}
	return nil
}

// release returns the 29 of "v1.29.3-eks-adc7111", or 0.
func release(text string) uint {
	if v, err := version.ParseGeneric(text); err == nil && v.Major() == 1 {
		return v.Minor()
	}
	return 0
}

func summarizeNode(object runtime.Object) node {
	full := object.(*corev1.Node)
	n := node{release: release(full.Status.NodeInfo.KubeletVersion)}
	for i, text := range full.Spec.PodCIDRs[:min(len(full.Spec.PodCIDRs), len(n.podRanges))] {
		n.podRanges[i], _ = netip.ParsePrefix(text) // the API server has checked it
	}
	return n
}

func summarizePod(object runtime.Object) ranges {
	pod := object.(*corev1.Pod)
	if pod.Spec.HostNetwork {
		return ranges{}
	}
	var addresses []string
	for _, ip := range pod.Status.PodIPs {
		addresses = append(addresses, ip.IP)
	}
	return subnetsOf(addresses)
}

func summarizeService(object runtime.Object) ranges {
	return subnetsOf(object.(*corev1.Service).Spec.ClusterIPs)
}

// subnetsOf returns the subnets around an object's addresses. Single addresses would
// change with every object, and reach the relays a minute after its first caller.
func subnetsOf(addresses []string) (subnets ranges) {
	for i, text := range addresses[:min(len(addresses), len(subnets))] {
		switch addr, err := netip.ParseAddr(text); {
		case err != nil: // a headless Service has None
		case addr.Is4():
			subnets[i] = netip.PrefixFrom(addr, 24).Masked()
		default:
			subnets[i] = netip.PrefixFrom(addr, 64).Masked()
		}
	}
	return subnets
}

// nativeSidecars reports whether a pod with one can run on every node, since a pod is
// admitted before it has one. Past the skew, an old release is a virtual node's invention.
func nativeSidecars(server uint, nodes []node) bool {
	if server >= sidecarsSince+kubeletSkew {
		return true
	}
	var kubelets []uint
	for _, n := range nodes {
		if n.release != 0 {
			kubelets = append(kubelets, n.release)
		}
	}
	if len(kubelets) == 0 {
		return server == 0 || server >= sidecarsSince
	}
	return slices.Min(kubelets) >= sidecarsSince // no kubelet is ahead of its server
}

// joinBlocks returns the valid blocks that no network covers, as the fewest that have no other address.
func joinBlocks(blocks []netip.Prefix, networks []string) []string {
	var known, joined []netip.Prefix
	for _, text := range networks {
		if block, err := netip.ParsePrefix(text); err == nil {
			known = append(known, block)
		}
	}
	blocks = slices.DeleteFunc(blocks, func(block netip.Prefix) bool {
		return block.Bits() <= 0 || slices.ContainsFunc(known, func(k netip.Prefix) bool { return covers(k, block) })
	})
	slices.SortFunc(blocks, func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), cmp.Compare(a.Bits(), b.Bits()))
	})
	for _, block := range blocks {
		if len(joined) > 0 && covers(joined[len(joined)-1], block) {
			continue
		}
		for len(joined) > 0 && block.Bits() > 1 {
			last, parent := joined[len(joined)-1], netip.PrefixFrom(block.Addr(), block.Bits()-1).Masked()
			if last.Bits() != block.Bits() || !covers(parent, last) {
				break
			}
			joined, block = joined[:len(joined)-1], parent
		}
		joined = append(joined, block)
	}
	var texts []string
	for _, block := range joined {
		texts = append(texts, block.String())
	}
	return texts
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}
