package podroute

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wayout/wayout/internal/hostport"
)

// A clusterDNS is the part of a pod's resolver that stays inside the cluster. It searches only for
// whole names under the cluster's domain, which the cluster's server answers by itself.
type clusterDNS struct {
	server   netip.AddrPort // the first; those that dnsConfig adds may be outside
	domain   string         // empty if the pod does not use the cluster's DNS
	suffixes []string       // of the search path, without the node's
	ndots    int            // a name with so many dots is tried bare before the search path
}

func parseResolvConf(text string, port uint16) (d clusterDNS) {
	var path []string
	d.ndots = 1
	for line := range strings.Lines(strings.ToLower(strings.TrimPrefix(text, "\ufeff"))) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "search", words[0] == "domain":
			path = words[1:]
		case words[0] == "options":
			for _, option := range words[1:] {
				if count, ok := strings.CutPrefix(option, "ndots:"); ok {
					d.ndots, _ = strconv.Atoi(count) // The C library takes what is no number for 0 too.
				}
			}
		case words[0] == "nameserver" && !d.server.IsValid():
			if addr, err := netip.ParseAddr(words[1]); err == nil {
				d.server = netip.AddrPortFrom(addr, port)
			}
		}
	}
	if !d.server.IsValid() {
		return d
	}
	for i := range path {
		path[i] = strings.TrimSuffix(path[i], ".")
		if labels := strings.SplitN(path[i], ".", 3); len(labels) == 3 && labels[1] == "svc" {
			d.domain = cmp.Or(d.domain, labels[2])
		}
	}
	if d.domain == "" && slices.ContainsFunc(path, func(suffix string) bool { return isUnder("."+suffix, usualDomain) }) {
		d.domain = usualDomain
	}
	d.suffixes = slices.DeleteFunc(path, func(suffix string) bool { return !isUnder("."+suffix, d.domain) })
	return d
}

const usualDomain = "cluster.local"

func isUnder(name, domain string) bool { return domain != "" && strings.HasSuffix(name, "."+domain) }

// isClusterName reports whether no host outside has such a name. The cluster's domain
// alone does not say so, as it may be the company's too.
func (d clusterDNS) isClusterName(host string) bool {
	name := strings.TrimSuffix(host, ".")
	return isUnder(name, "svc") || isUnder(name, usualDomain) || isUnder(name, "svc."+d.domain) || isUnder(name, "pod."+d.domain)
}

// candidates returns the whole names that host may stand for, in the resolver's order.
func (d clusterDNS) candidates(host string) (names []string) {
	name, isAbsolute := strings.CutSuffix(host, ".")
	switch {
	case !hostport.ValidName(name) || len(name) > maxName:
		return nil
	case isUnder(name, d.domain):
		return []string{name}
	case isAbsolute:
		return nil
	}
	for _, suffix := range d.suffixes {
		whole := name + "." + suffix
		rest := strings.TrimSuffix(whole, "."+d.domain)
		dots := strings.Count(rest, ".")
		// The shapes are [POD.]SERVICE.NAMESPACE.svc, and ADDRESS.[SERVICE.]NAMESPACE.pod.
		if (isUnder(rest, "svc") || isUnder(rest, "pod")) && (dots == 2 || dots == 3) && len(whole) <= maxName {
			names = append(names, whole)
		}
	}
	return names
}

const maxName = 253

// A record is what a resolver has for a name.
type record struct {
	found bool
	name  string // the whole one
	alias string // the name outside the cluster that it stands for, if any
	addrs []netip.Addr
}

// search asks for all of a host's candidates at once, and returns the first that exists.
func (d clusterDNS) search(ctx context.Context, host string) (_ record, failure error) {
	type result struct {
		record
		err error
	}
	var results []chan result
	for _, name := range d.candidates(host) {
		done := make(chan result, 1)
		results = append(results, done)
		go func() {
			r, err := d.lookUp(ctx, name)
			done <- result{r, err}
		}()
	}
	for _, done := range results {
		r := <-done
		if r.found && r.alias != host { // CoreDNS's autopath answers for an outside name with an alias of it.
			if d.bareNameWins(ctx, host) {
				return record{}, nil
			}
			return r.record, nil
		}
		failure = cmp.Or(failure, r.err)
	}
	return record{}, failure
}

// bareNameWins reports whether the pod's resolver finds host outside before it comes to the search path.
// It is asked only of a name that the cluster has too.
func (d clusterDNS) bareNameWins(ctx context.Context, host string) bool {
	if strings.Count(host, ".") < d.ndots || d.isClusterName(host) || isUnder(strings.TrimSuffix(host, "."), d.domain) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, resendTime)
	defer cancel()
	r := record{name: host}
	_, _ = d.ask(ctx, &r, dnsmessage.TypeA) // After a failure, a resolver goes on to the search path.
	return r.found
}

// lookUp finds one whole name. For a name that the cluster lacks, that takes one question.
func (d clusterDNS) lookUp(ctx context.Context, name string) (record, error) {
	r := record{name: name}
	brief, cancel := context.WithTimeout(ctx, aliasTime)
	defer cancel()
	exists, err := d.ask(brief, &r, dnsmessage.TypeA)
	if !r.found && (exists || err != nil) {
		// The server looks up an ExternalName's target before it answers, which may fail or hang.
		var aliasErr error
		if exists, aliasErr = d.ask(ctx, &r, dnsmessage.TypeCNAME); aliasErr != nil && err != nil {
			return r, aliasErr
		}
		if exists = exists || aliasErr != nil; exists && !r.found && err != nil {
			if _, err = d.ask(ctx, &r, dnsmessage.TypeA); err != nil {
				return r, err
			}
		}
	}
	if !exists || r.alias != "" {
		return r, nil
	}
	if r.found {
		ctx = brief // An IPv4 address will do.
	}
	_, err = d.ask(ctx, &r, dnsmessage.TypeAAAA)
	return r, err
}
