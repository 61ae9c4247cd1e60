package audit

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

// This file checks the routes to what a container's variables, arguments and ConfigMaps name.

// A mention is a target, and where a container has it.
type mention struct {
	*target
	place string
}

// checkNamed reports the targets that go to the proxy. They get a warning at most,
// since a container may only hand such an address to others.
func (c *container) checkNamed(clients clients) {
	mentions := slices.Concat(c.mentionsInEnv(), c.mentionsInEnvFrom(), c.checkCommands(clients), c.mentionsInMounts())
	first, proxied := map[Code]mention{}, map[Code][]string{} // the mention and the entries of each finding
	judged := make(map[writtenAddress]bool, len(mentions))
	for _, m := range mentions {
		if judged[m.writtenAddress] {
			continue
		}
		judged[m.writtenAddress] = true
		switch {
		case c.likelySendsToProxy(clients, m.target):
			if proxied[m.code] == nil {
				first[m.code] = m
			}
			proxied[m.code] = append(proxied[m.code], m.entry)
		case net.ParseIP(m.host) != nil && clients.predict(dialect.Urllib, m.target) == dialect.Proxied:
			c.add(Finding{
				Code: ClientDependent, Severity: Info,
				Problem: fmt.Sprintf("with clients that read no CIDR, requests for %s, which %s names, go to the proxy", m.what, m.place),
				Fix:     clients.fix(m.entry),
			})
		}
	}
	for code, entries := range proxied {
		slices.Sort(entries)
		entries = slices.Compact(entries)
		problem := fmt.Sprintf("requests for %s, which %s names, go to the proxy", first[code].what, first[code].place)
		if len(entries) > 1 {
			problem += fmt.Sprintf(", as do those for %d more", len(entries)-1)
		}
		c.add(Finding{Code: code, Severity: Warning, Problem: problem, Fix: c.listFix(clients, entries...)})
	}
}

// listFix says how to make some hosts go direct.
func (c *container) listFix(clients clients, entries ...string) string {
	switch {
	case slices.ContainsFunc(entries, isUnlistable):
		return "write the Service's name with its namespace and .svc, or give the pod the relay"
	case c.hasInjectedList():
		return "make the pod anew, with the relay if it can have one; or " + clients.fix(entries...)
	}
	return clients.fix(entries...)
}

// likelySendsToProxy judges by one client, so that a list of a pod's own stays cheap. That is
// Java where it shows, and otherwise Go, whose reading gRPC shares.
func (c *container) likelySendsToProxy(clients clients, t *target) bool {
	if clients.javaOnly || c.showsJava() && c.javaProxy() != nil {
		return clients.predict(dialect.Java, t) == dialect.Proxied
	}
	outcome := clients.predict(dialect.Go, t)
	return outcome == dialect.Proxied || outcome == dialect.Unknown && clients.predict(dialect.Curl, t) == dialect.Proxied
}

// A call is one client's request, which the replicas of a workload share.
type call struct {
	runtime dialect.Runtime
	address writtenAddress
}

func (c clients) predict(runtime dialect.Runtime, t *target) dialect.Outcome {
	outcome, _ := c.calls.get(call{runtime, t.writtenAddress}, func() (dialect.Outcome, error) {
		host := strings.TrimSuffix(net.JoinHostPort(t.host, strconv.Itoa(t.port)), ":0")
		return c.predictor.Predict(runtime, &url.URL{Scheme: t.scheme, Host: host}).Outcome, nil
	})
	return outcome
}

// targetsIn returns the targets that a text names, each once.
func (n *namespace) targetsIn(text string) (found []target) {
	seen := map[writtenAddress]bool{}
	for address := range addressesIn(text) {
		if seen[address] {
			continue
		}
		seen[address] = true
		if t, ok := n.resolve(address); ok {
			found = append(found, t)
		}
	}
	return found
}

func appendMentions(mentions []mention, targets []target, place string) []mention {
	for i := range targets {
		mentions = append(mentions, mention{&targets[i], place})
	}
	return mentions
}

// targetsOf returns the targets in one key of a source, which is searched once.
func (n *namespace) targetsOf(s source, object *contents, key string) []target {
	found, _ := n.named.get(sourceKey{s, key}, func() ([]target, error) { return n.targetsIn(string(object.data[key])), nil })
	return found
}

// addressName matches the variables for whose sake a Secret is read.
var addressName = regexp.MustCompile(`(?i)url|uri|addr|host|endpoint|server|target`)

// namesNoTarget reports whether a variable is about the proxy, which may itself be a Service.
func namesNoTarget(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "proxy") || strings.HasSuffix(name, "proxy_url")
}

// mentionsInEnv searches the container's own entries of env that are in force.
func (c *container) mentionsInEnv() (mentions []mention) {
	last := make(map[string]int, len(c.spec.Env))
	for i, entry := range c.spec.Env {
		last[entry.Name] = i
	}
	for i, entry := range c.spec.Env {
		from := entry.ValueFrom
		switch {
		case from == nil && !strings.ContainsAny(entry.Value, ":$"),
			from != nil && from.ConfigMapKeyRef == nil && (from.SecretKeyRef == nil || !addressName.MatchString(entry.Name)),
			namesNoTarget(entry.Name), strings.HasPrefix(entry.Name, inject.AsidePrefix), c.isInjected(entry.Name),
			last[entry.Name] != i:
			continue
		}
		text := entry.Value
		if v, err := c.entry(i); err == nil {
			text = v.String()
		} else if apierrors.IsForbidden(err) {
			c.addFailure("the addresses in "+entry.Name+" are not checked", err)
		}
		mentions = appendMentions(mentions, c.namespace.targetsIn(text), entry.Name)
	}
	return mentions
}

// mentionsInEnvFrom searches the imported variables that are in force.
func (c *container) mentionsInEnvFrom() (mentions []mention) {
	for _, from := range c.spec.EnvFrom {
		origin := inject.SourceOf(from)
		s := source{origin.Kind, origin.Name}
		object := c.readToSearch(s)
		if object == nil {
			continue
		}
		keys, _ := c.namespace.namingKeys.get(s, func() ([]string, error) {
			return slices.DeleteFunc(slices.Sorted(maps.Keys(object.data)), func(key string) bool {
				return namesNoTarget(key) || c.namespace.targetsOf(s, object, key) == nil
			}), nil
		})
		for _, key := range keys {
			if v, _ := c.lookup(from.Prefix + key); v != nil && v.from == s {
				mentions = appendMentions(mentions, c.namespace.targetsOf(s, object, key), from.Prefix+key)
			}
		}
	}
	return mentions
}

// mentionsInMounts searches the files that the container has from ConfigMaps.
func (c *container) mentionsInMounts() (mentions []mention) {
	for _, mount := range c.spec.VolumeMounts {
		if mount.MountPath == serviceAccountDir {
			continue
		}
		parts, _ := projections(volumeOf(c.pod, mount.Name))
		for _, part := range parts {
			if part.source.kind != inject.ConfigMap {
				continue
			}
			object := c.readToSearch(part.source)
			if object == nil {
				continue
			}
			for _, key := range part.keys(object, mount.SubPath) {
				if targets := c.namespace.targetsOf(part.source, object, key); targets != nil {
					mentions = appendMentions(mentions, targets, fmt.Sprintf("the key %s of %v", key, part.source))
				}
			}
		}
	}
	return mentions
}

// readToSearch returns a source, or nil if it does not exist or cannot be read.
func (c *container) readToSearch(s source) *contents {
	object, err := c.namespace.read(s)
	if err != nil && !apierrors.IsNotFound(err) {
		c.addFailure("the addresses in "+s.String()+" are not checked", err)
	}
	return object
}
