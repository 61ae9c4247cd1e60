// Package podroute keeps a pod's own traffic from the proxy: whatever its resolver finds in
// the cluster or in its hosts file, its API server, and the clouds' metadata addresses.
//
// A [Pod] judges names, and a [Transport] carries requests by its verdicts.
//
// A process is in a pod if it has KUBERNETES_SERVICE_HOST, and the kubelet's search path or
// hosts file. The first name server of /etc/resolv.conf is asked for whole names under the
// cluster's domain, and for the names of private addresses. Answers count for a second. With
// no cluster domain to search, as under dnsPolicy: Default, no name is looked up.
//
//   - A name of four labels or more outside the cluster's domain costs no look-up.
//   - With a Service docker in a namespace io, docker.io is that Service, unless ndots is
//     below 2 and the bare name resolves. With a final dot it is not.
//   - An ExternalName Service takes its target's route, but a target with private addresses
//     is first tried directly, for 2 s.
//   - While DNS is down, names keep their last answers, and so does the proxy's. A new name
//     with no dot, or under .svc, goes direct. Others take the proxy, the first after 1 s
//     and the rest after 0.1 s.
package podroute

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// apiVariable is set by the kubelet in every container.
const apiVariable = "KUBERNETES_SERVICE_HOST"

// Options say where a pod's names are found. The zero value suits this process.
type Options struct {
	ResolvConf, Hosts string             // the files' paths
	DNSPort           uint16             // of the name server in ResolvConf
	Resolver          transport.Resolver // looks up the proxy's own name

	Networks []netip.Prefix // the pod is on these, so their private addresses go direct
	CAFile   string         // the cluster's CA, which vouches for the API server and Services alone
}

// A Pod knows which hosts are the cluster's. It is safe for concurrent use.
type Pod struct {
	dns       clusterDNS
	hosts     *files.Live[hostsFile] // nil if there is none
	hostname  string
	apiServer string
	networks  []netip.Prefix
	caFile    string

	names     *cache // of the cluster's DNS
	addresses *cache // the same by address; apart, since its questions may be passed on and hang
	proxies   *cache // of the system's resolver, so that the proxy is found while DNS is down
}

// Open reads a pod's files. One that cannot be read counts as empty, as it does for the pod's resolver.
func Open(options Options) *Pod {
	conf, _ := os.ReadFile(cmp.Or(options.ResolvConf, "/etc/resolv.conf"))
	hostname, _ := os.Hostname()
	p := &Pod{
		dns:       parseResolvConf(string(conf), cmp.Or(options.DNSPort, 53)),
		hostname:  canonical(hostname),
		apiServer: canonical(strings.Trim(os.Getenv(apiVariable), "[]")),
		networks:  options.Networks,
		caFile:    options.CAFile,
	}
	p.hosts, _ = files.OpenLive(cmp.Or(options.Hosts, "/etc/hosts"), parseHosts, func(error) {})
	p.names, p.addresses = newCache(p.dns.search), newCache(p.dns.lookUpReverse)
	resolver := cmp.Or[transport.Resolver](options.Resolver, net.DefaultResolver)
	p.proxies = newCache(func(ctx context.Context, name string) (record, error) {
		addrs, err := resolver.LookupNetIP(ctx, "ip", name)
		return record{found: true, addrs: addrs}, err
	})
	return p
}

// Detect returns the pod that this process runs in, or nil. The kubelet's variable
// alone does not make one: people set it on workstations.
func Detect() *Pod {
	if os.Getenv(apiVariable) == "" {
		return nil
	}
	if p := Open(Options{}); p.dns.domain != "" || p.hostsFile().byKubelet {
		return p
	}
	return nil
}

func (p *Pod) hostsFile() *hostsFile {
	if p.hosts == nil {
		return new(hostsFile)
	}
	return p.hosts.Recent()
}

// canonical spells a name or an address in one way.
func canonical(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	ascii, _ := hostport.ASCIIName(host)
	return strings.ToLower(ascii)
}

// A Verdict is what a pod adds to the rules' decision for a host. The zero Verdict adds nothing.
type Verdict struct {
	Direct bool
	Why    string       // a clause that says why the host goes direct, or does not
	Addrs  []netip.Addr // to dial; with none, the system's resolver is asked

	// Alias is the target of an ExternalName Service, and takes the host's place on the rules' route.
	// With Direct as well, that route is for when Addrs cannot be reached.
	Alias string

	inCluster bool // the cluster's DNS has the host as its own
}

// Route judges u's host, unless the rules already keep it from every proxy. hasScript says that
// a PAC script stands in for the rules' proxies. A nil Pod gives the zero Verdict.
func (p *Pod) Route(ctx context.Context, rules *proxy.Rules, hasScript bool, u *url.URL) Verdict {
	if p == nil || !mayBeProxied(rules, hasScript, u) {
		return Verdict{}
	}
	v := p.find(ctx, canonical(u.Hostname()))
	if v.Alias == "" || len(v.Addrs) == 0 {
		return v
	}
	target := withHost(u, v.Alias)
	listed := !mayBeProxied(rules, hasScript, target) || !hasScript && rules.RouteResolved(target, v.Addrs).Direct()
	if listed || p.known(v.Alias).Direct {
		return Verdict{Direct: true, Why: v.Why + ", which needs no proxy", Addrs: v.Addrs}
	}
	// The pod may well have reached a private address before it had a proxy.
	v.Direct = !slices.ContainsFunc(v.Addrs, func(addr netip.Addr) bool { return !addr.IsPrivate() })
	return v
}

func mayBeProxied(rules *proxy.Rules, hasScript bool, u *url.URL) bool {
	if hasScript {
		_, exempt := rules.Exempt(u)
		return !exempt
	}
	return rules.Route(u).Reason() == proxy.ReasonUnlisted
}

// withHost returns u with another host, and the same port.
func withHost(u *url.URL, host string) *url.URL {
	changed := *u
	changed.Host = strings.TrimSuffix(net.JoinHostPort(host, u.Port()), ":")
	return &changed
}

// known judges a canonical host with no look-up.
func (p *Pod) known(host string) Verdict {
	name, hosts := strings.TrimSuffix(host, "."), p.hostsFile()
	switch {
	case name == "":
	case hosts.addrs[name] != nil:
		return Verdict{Direct: true, Why: "it is in the pod's hosts file", Addrs: hosts.addrs[name]}
	case name == p.hostname:
		return Verdict{Direct: true, Why: "it is the pod's own name"}
	case name == p.apiServer:
		return Verdict{Direct: true, Why: "it is the in-cluster API server"}
	case podnet.IsMetadata(name):
		return Verdict{Direct: true, Why: "it is a cloud's metadata service"}
	}
	return Verdict{}
}

// find judges a canonical host.
func (p *Pod) find(ctx context.Context, host string) Verdict {
	if v := p.known(host); v.Direct {
		return v
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return p.findAddress(ctx, addr)
	}
	var r record
	var err error
	asked := len(p.dns.candidates(host)) > 0
	if asked {
		r, err = p.names.get(ctx, host)
	}
	switch {
	case r.alias != "":
		return Verdict{Why: "the cluster's DNS has " + host + " as an alias of " + r.alias, Alias: r.alias, Addrs: r.addrs}
	case r.found:
		return Verdict{Direct: true, Why: "the cluster's DNS has it as " + r.name, Addrs: r.addrs, inCluster: true}
	case p.dns.isClusterName(host):
		return Verdict{Direct: true, Why: "only the cluster has such names"}
	case host == "metadata": // Google's nodes search the rest of its name.
		return Verdict{Direct: true, Why: "it is a cloud's metadata service"}
	case err != nil && !strings.Contains(host, "."):
		return Verdict{Direct: true, Why: "it may be a Service, and " + p.describe(err)}
	case err != nil:
		return Verdict{Why: "it is not known as the cluster's, and " + p.describe(err)}
	case asked:
		return Verdict{Why: "the cluster's DNS has no such name"}
	case len(p.dns.suffixes) == 0 && !strings.Contains(host, "."):
		return Verdict{Why: "the pod's resolv.conf searches no cluster domain, as with dnsPolicy Default"}
	}
	return Verdict{}
}

// describe says how a look-up failed.
func (p *Pod) describe(err error) string {
	how := " does not answer"
	if errors.Is(err, errServerFailure) {
		how = " answers with a failure"
	}
	return "the cluster's DNS at " + p.dns.server.String() + how
}
