package podroute

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/podnet"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// Extend adds to the rules' list what one can say of the pod's verdicts, for a program
// that has variables alone. It returns r itself for a nil Pod, or if that lacks nothing.
func (p *Pod) Extend(r *proxy.Rules) (*proxy.Rules, error) {
	if p == nil {
		return r, nil
	}
	missing := slices.DeleteFunc(p.entries(), func(entry string) bool {
		if strings.HasPrefix(entry, ".") {
			entry = "any" + entry
		}
		host := net.JoinHostPort(entry, "0") // No entry can name this port.
		return r.Route(&url.URL{Scheme: "http", Host: host}).Direct() && r.Route(&url.URL{Scheme: "https", Host: host}).Direct()
	})
	if len(missing) == 0 {
		return r, nil
	}
	config := r.Config()
	config.NoProxy = rules.Prepend(missing, config.NoProxy)
	return config.Compile()
}

func (p *Pod) entries() []string {
	entries := slices.Concat(podnet.Suffixes, podnet.Metadata)
	if p.dns.domain != "" && p.dns.domain != usualDomain {
		entries = append(entries, ".svc."+p.dns.domain, ".pod."+p.dns.domain)
	}
	short := []string{p.hostname}
	for name := range p.hostsFile().addrs {
		if !p.dns.isClusterName(name) {
			short = append(short, name)
		}
		// A StatefulSet's pod has its full name here, and its peers are under the same Service.
		if rest, ok := strings.CutSuffix(name, ".svc."+p.dns.domain); ok {
			if labels := strings.Split(rest, "."); len(labels) == 3 {
				short = append(short, labels[1], labels[1]+"."+labels[2])
			}
		}
	}
	slices.Sort(short)
	for _, name := range slices.Compact(short) {
		if podnet.IsName(name) && podnet.Listable(name) {
			entries = append(entries, name)
		}
	}
	return entries
}
