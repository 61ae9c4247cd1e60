// Package podnet lists what a pod reaches without a proxy, in any cluster.
package podnet

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// Suffixes cover the Services of a cluster with the usual DNS domain.
var Suffixes = []string{".svc", ".cluster.local"}

// Metadata are where clouds tell a machine or a pod about itself, and hand it
// credentials. A proxy would refuse them, or answer with its own machine's.
var Metadata = []string{
	"169.254.169.254", // nearly every cloud
	"169.254.169.252", // GKE's Workload Identity
	"169.254.170.2",   // the credentials of a task on AWS
	"169.254.170.23",  // EKS's Pod Identity
	"168.63.129.16",   // Azure's platform
	"100.100.100.200", // Alibaba Cloud
	"fd00:ec2::254",
	"fd00:ec2::23",
	"fd20:ce::254", // Google Cloud
	"metadata.google.internal",
}

// IsMetadata reports whether a host, in its usual spelling, is one of [Metadata] or has
// a link-local address, which on the proxy's link would be another machine's.
func IsMetadata(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLinkLocalUnicast() || slices.Contains(Metadata, host)
}

// commonDomains are where most public hosts are.
var commonDomains = []string{"com", "org", "net", "gov", "edu", "io", "dev", "app", "cloud"}

// Listable reports whether a short name can be an entry of NO_PROXY. An entry covers
// all under it, so "io" would cover docker.io. Some clients compare only the end of a
// host's text, and for those "rg" covers every .org.
func Listable(name string) bool {
	if strings.Contains(name, ".") {
		suffix, _ := publicsuffix.PublicSuffix(name)
		return suffix != name
	}
	_, isPublic := publicsuffix.PublicSuffix("wayout." + name)
	return !isPublic && !slices.ContainsFunc(commonDomains, func(domain string) bool { return strings.HasSuffix(domain, name) })
}

// IsName reports whether text has only the characters of a name in a cluster,
// and so is one entry in any client's list.
func IsName(text string) bool {
	return text != "" && text[0] != '.' && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}
