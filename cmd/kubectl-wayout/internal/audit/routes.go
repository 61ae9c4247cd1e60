package audit

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	reader "github.com/wayout/wayout/internal/cluster"
)

// This file checks that what is inside the cluster is reached directly.

// A routeCheck is all that a container's routes depend on. Most containers of a
// namespace share one, and so share its findings.
type routeCheck struct {
	clients  clients
	api      string // host:port, or empty if it is unknown
	remote   bool   // the container names an API server of its own, which a proxy may reach
	hasToken bool
	named    string // the URLs of the Services that the spec names, with spaces between
}

func (c *container) checkRoutes() {
	check := routeCheck{clients: c.clients(), api: c.apiAddress(), hasToken: c.hasToken(), named: strings.Join(c.namedServices(), " ")}
	check.remote = c.isRemote(check.api)
	findings, _ := c.namespace.routeChecks.get(check, func() ([]Finding, error) {
		return slices.Concat(check.apiServer(), check.services(c.namespace.name, c.namespace.addresses())), nil
	})
	for _, f := range findings {
		c.add(f)
	}
}

// apiAddress returns the address that in-cluster clients dial.
func (c *container) apiAddress() string {
	host, hostErr := c.lookup("KUBERNETES_SERVICE_HOST")
	port, portErr := c.lookup("KUBERNETES_SERVICE_PORT")
	if err := cmp.Or(hostErr, portErr); err != nil {
		c.addFailure("its route to the API server is not checked", err)
		return ""
	}
	if host.String() == "" {
		return ""
	}
	return net.JoinHostPort(strings.Trim(host.text, "[]"), cmp.Or(port.String(), "443"))
}

// isRemote reports whether an API server's address is one that a proxy may reach,
// as is the public name that some clouds put in place of the Service's address.
func (c *container) isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return !strings.Contains(host+".", ".svc.")
	}
	if addr.IsPrivate() || addr.IsLoopback() {
		return false
	}
	service, err := c.apiService() // some clusters take Services from a public range
	return err != nil || service.Spec.ClusterIP != host
}

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// hasToken reports whether the container has the login of an in-cluster client.
func (c *container) hasToken() bool {
	return slices.ContainsFunc(c.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == serviceAccountDir })
}

// shortURL matches a URL whose host has one label or two.
var shortURL = regexp.MustCompile(`\b(https?)://([a-z][a-z0-9-]*)(\.[a-z0-9-]+)?(:\d+)?(?:[^\w.@:-]|$)`)

// namedServices returns the URLs in the container's spec that name a Service of
// its namespace without ".svc". No suffix in a list covers those.
func (c *container) namedServices() []string {
	texts := slices.Concat(c.spec.Command, c.spec.Args)
	for _, entry := range c.spec.Env {
		if !proxyName.MatchString(entry.Name) && !slices.Contains(javaVariables, entry.Name) {
			texts = append(texts, entry.Value)
		}
	}
	var urls []string
	for _, match := range shortURL.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		scheme, name, suffix, port := match[1], match[2], match[3], match[4]
		if name == "localhost" || suffix != "" && suffix != "."+c.pod.Namespace {
			continue
		}
		services, err := c.namespace.services()
		if err != nil {
			c.addFailure("the URLs in its spec are not checked", err)
			return nil
		}
		// An ExternalName Service may well lead outside.
		if service, ok := services[name]; ok && service.Spec.Type != corev1.ServiceTypeExternalName {
			urls = append(urls, scheme+"://"+name+suffix+port)
		}
	}
	return urls
}

// apiServer checks the route to the API server.
func (r routeCheck) apiServer() []Finding {
	if r.api == "" {
		return nil
	}
	target := &url.URL{Scheme: "https", Host: strings.TrimSuffix(r.api, ":443")}
	v := r.clients.judge(target)
	if v.severity == "" {
		return nil
	}
	f := Finding{
		Code: APIServerProxied, Severity: v.severity,
		Problem: v.sentence("the API server at " + r.api),
		Fix:     r.clients.fix(target.Hostname()),
	}
	switch {
	case v.severity == Info:
		f.Code = ClientDependent
	case r.remote:
		f.Severity = Info
		f.Problem += ", which may be right for an address outside the cluster"
	case !r.hasToken:
		f.Severity = Warning
		f.Problem += "; it has no service account token, so it may never call it"
	}
	return []Finding{f}
}

// services checks the routes to Services, by name and by address. Of findings
// with one code and severity the first is reported, so the most telling go first.
func (r routeCheck) services(namespace string, addresses []reader.Entry) []Finding {
	var suffixes, ranges []string
	for _, entry := range addresses {
		switch entry.Kind {
		case reader.DNSSuffix:
			suffixes = append(suffixes, entry.Text)
		case reader.ServiceRange:
			ranges = append(ranges, entry.Text)
		}
	}
	return slices.Concat(r.serviceNames(namespace, suffixes), r.namedServices(), r.serviceRanges(ranges))
}

// serviceNames checks each DNS suffix. It is an error only if none goes direct,
// since a container may use just one.
func (r routeCheck) serviceNames(namespace string, suffixes []string) []Finding {
	var worst verdict
	var example string
	var missing []string
	failing := 0
	for _, suffix := range suffixes {
		name := "service." + namespace + ".svc"
		if suffix != ".svc" {
			name += suffix
		}
		v := r.clients.judgeHost(name)
		if v.severity == "" {
			continue
		}
		missing = append(missing, suffix)
		if v.severity == Error {
			failing++
		}
		if v.isWorseThan(worst) {
			worst, example = v, name
		}
	}
	if len(missing) == 0 {
		return nil
	}
	f := Finding{
		Code: ServiceProxied, Severity: worst.severity,
		Problem: worst.sentence("Service names such as " + example),
		Fix:     r.clients.fix(missing...),
	}
	switch {
	case worst.severity == Info:
		f.Code = ClientDependent
	case failing < len(suffixes):
		f.Severity = Warning
	}
	return []Finding{f}
}

// namedServices checks the URLs in the spec. They get a warning at most, since
// a container may only hand such a URL to others.
func (r routeCheck) namedServices() []Finding {
	for text := range strings.FieldsSeq(r.named) {
		target, err := url.Parse(text)
		if err != nil {
			continue
		}
		if v := r.clients.judge(target); v.severity == Error || v.severity == Warning {
			return []Finding{{
				Code: ServiceProxied, Severity: Warning,
				Problem: v.sentence(text + ", a Service that its spec names,"),
				Fix:     fmt.Sprintf("write the Service's name with its namespace and .svc, or %s", r.clients.fix(target.Hostname())),
			}}
		}
	}
	return nil
}

// serviceRanges checks the Services' addresses. Few programs dial those, and
// most clients cannot be told a range, so this is only info.
func (r routeCheck) serviceRanges(ranges []string) []Finding {
	for _, text := range ranges {
		block, err := netip.ParsePrefix(text)
		if err != nil {
			continue
		}
		// The first address is the API server's, which a list may name alone.
		sample := block.Addr().Next().Next()
		if v := r.clients.judgeHost(sample.String()); v.severity == Error {
			return []Finding{{
				Code: ServiceProxied, Severity: Info,
				Problem: v.sentence("Service addresses in " + text),
				Fix:     "if it calls a Service by address, " + r.clients.fix(text),
			}}
		}
	}
	return nil
}
