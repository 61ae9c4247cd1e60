package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/hostport"
)

// These objects say which addresses and names are the cluster's own.
var (
	allServiceCIDRs = objectRef{resource: serviceCIDRs}
	kubeadmConfig   = objectRef{configMaps, types.NamespacedName{Namespace: "kube-system", Name: "kubeadm-config"}}
)

// readNetworks returns NO_PROXY entries for the cluster's own services and
// pods, in a fixed order. Nodes' own ranges are left out: each new node would
// change the list, and so restart the pods that it is injected into.
func readNetworks(ctx context.Context, api dynamic.Interface) ([]string, error) {
	list, err := allServiceCIDRs.client(api).List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, allServiceCIDRs.wrapError("list", err)
	}
	var ranges []string
	if err == nil {
		for _, item := range list.Items {
			cidrs, _, _ := unstructured.NestedStringSlice(item.Object, "spec", "cidrs")
			ranges = append(ranges, cidrs...)
		}
	}

	data, err := kubeadmConfig.data(ctx, api)
	if err != nil {
		return nil, err
	}
	var kubeadm struct {
		Networking struct{ ServiceSubnet, PodSubnet, DNSDomain string }
	}
	if yaml.Unmarshal([]byte(data["ClusterConfiguration"]), &kubeadm) != nil {
		return nil, invalidError{fmt.Errorf("the ClusterConfiguration in %v is not valid YAML", kubeadmConfig)}
	}
	if len(ranges) == 0 {
		ranges = strings.Split(kubeadm.Networking.ServiceSubnet, ",")
	}
	domain := strings.Trim(cmp.Or(kubeadm.Networking.DNSDomain, "cluster.local"), ".")
	if !hostport.ValidName(domain) {
		return nil, invalidError{fmt.Errorf("the dnsDomain in %v is not a domain", kubeadmConfig)}
	}

	entries := []string{".svc", "." + domain}
	for _, text := range append(ranges, strings.Split(kubeadm.Networking.PodSubnet, ",")...) {
		if block, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			entries = append(entries, block.Masked().String())
		} else if text != "" {
			return nil, invalidError{fmt.Errorf("the subnet %q in %v is not a CIDR", text, kubeadmConfig)}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}
