package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/internal/cluster"
)

func noProxyCommand(k kubeconfig) *cobra.Command {
	return &cobra.Command{
		Use:   "no-proxy",
		Short: "Print the NO_PROXY list that this cluster needs",
		Long: `Print the NO_PROXY list that this cluster's pods need: its Service and pod ranges,
its nodes, its API addresses, its DNS suffixes and the clouds' metadata addresses.
The order is fixed. An entry that another covers is dropped, but the API and
metadata addresses always stay, because some clients read no CIDR.

The list goes to standard output. Where each entry came from, and whatever could
not be found, goes to standard error. If an object could not be read, the rest of
the list is still printed, and the exit code is 1.

It needs "get" on each named object, and "list" on the others:

  Service default/kubernetes         the API address that pods use
  ServiceCIDRs                       Service ranges
  kube-system's ConfigMaps:
    kubeadm-config                   both ranges, the DNS domain, the control plane
    kube-proxy, cilium-config        pod ranges; Cilium's in cluster-pool mode
    coredns                          the DNS domain, or else the API's certificate
  Calico's IPPools                   pod ranges
  OpenShift's Network/cluster        both ranges
  EndpointSlice default/kubernetes   the API servers' own addresses
  Nodes                              their addresses, names and own pod ranges

The webhook adds all but the last two to your noProxy by itself. Those change
whenever a node joins, which would make every pod stale, so list the nodes' subnet.

Where pods take addresses from a cloud's network, as on EKS, or the range is only
a flag, as in k3s, no object has the pod range. The Service range can be missing
too, before Kubernetes 1.33. The webhook's relays then get each node's range, or
the /24 or /64 around each address in use. For other pods, add the ranges yourself.

A Service's short names, such as web.shop, match no suffix; injection adds them.
A node named like a top-level domain, such as dev, is left out with a warning.
The objects of kubeadm, CoreDNS, Cilium, Calico and OpenShift are tested from
samples, and not on those products.`,
		Example:           `  NO_PROXY=$(kubectl wayout no-proxy),.corp.example`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := k.restConfig()
			if err != nil {
				return err
			}
			entries, unknown := cluster.Addresses(cmd.Context(), config)
			if len(entries) == 0 {
				return errors.Join(unknown...)
			}
			if err := printOrigins(cmd.ErrOrStderr(), entries, unknown); err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(cluster.Texts(entries), ",")); err != nil {
				return err
			}
			if slices.ContainsFunc(unknown, func(err error) bool { return errors.As(err, new(cluster.ReadError)) }) {
				return errors.New("the list may be incomplete, because some objects could not be read")
			}
			return nil
		},
	}
}

// printOrigins says where each entry came from, and what the list lacks.
func printOrigins(w io.Writer, entries []cluster.Entry, unknown []error) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "ENTRY\tKIND\tFROM")
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%v\t%s\n", e.Text, e.Kind, cli.OneLine(e.Source))
	}
	for _, err := range unknown {
		fmt.Fprintln(table, "warning:", cli.OneLine(err.Error()))
	}
	if slices.ContainsFunc(entries, func(e cluster.Entry) bool { return e.PerNode && e.Kind == cluster.PodRange }) {
		fmt.Fprintln(table, "warning: some pod ranges are single nodes', so a new node's pods will be missing; "+
			"list the range that they are cut from")
	}
	return table.Flush()
}
