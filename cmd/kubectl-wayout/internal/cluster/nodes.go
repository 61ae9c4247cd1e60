package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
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
)

// A node is what the settings need of a Node.
type node struct {
	release   uint            // of its kubelet, or 0 if that is unknown
	podRanges [2]netip.Prefix // one of each family, at most
}

// nodes knows a cluster's Nodes, and the release of its API server.
type nodes struct {
	mirror[node]
	serverRelease atomic.Uint32 // 0 if it is unknown
}

func newNodes(config *rest.Config) (*nodes, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = 0, -1 // one would cut the watches, and the other slow the pages
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	n := &nodes{mirror: mirror[node]{name: "Nodes", watch: client.Nodes().Watch, summarize: summarizeNode}}
	n.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.Continue == "" {
			if err := n.readServerRelease(ctx, client.RESTClient()); err != nil {
				return nil, err
			}
		}
		list, err := client.Nodes().List(ctx, options)
		if apierrors.IsNotFound(err) { // a server with no Nodes at all
			return new(corev1.NodeList), nil
		}
		return list, err
	}
	return n, nil
}

func (n *nodes) readServerRelease(ctx context.Context, client rest.Interface) error {
	body, err := client.Get().AbsPath("version").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	var info struct{ GitVersion string }
	if json.Unmarshal(body, &info) == nil {
		n.serverRelease.Store(uint32(release(info.GitVersion)))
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

// podRanges returns the nodes' pod ranges that no known network covers, in the
// fewest blocks that have no other address.
func podRanges(nodes []node, networks []string) []string {
	var known, blocks, joined []netip.Prefix
	for _, text := range networks {
		if block, err := netip.ParsePrefix(text); err == nil {
			known = append(known, block)
		}
	}
	for _, n := range nodes {
		for _, block := range n.podRanges {
			if block.Bits() > 0 && !slices.ContainsFunc(known, func(k netip.Prefix) bool { return covers(k, block) }) {
				blocks = append(blocks, block.Masked())
			}
		}
	}
	slices.SortFunc(blocks, netip.Prefix.Compare)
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
