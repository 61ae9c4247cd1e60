package audit

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	reader "github.com/wayout/wayout/internal/cluster"
)

// This file checks that what is inside the cluster is reached directly.

// A routeCheck is all that a container's routes depend on. Most containers of a
// namespace share one, and so share its findings.
type routeCheck struct {
	settings clientSettings
	api      string // host:port, or empty if it is unknown
	remote   bool   // the container names an API server of its own, which a proxy may reach
	hasToken bool
}

func (c *container) checkRoutes() {
	clients := c.clients()
	check := routeCheck{settings: clients.clientSettings, api: c.apiAddress(), hasToken: c.hasToken()}
	c.checkNamed(clients) // first, since an address of its own tells more than an example
	check.remote = c.isRemote(check.api)
	findings, _ := c.namespace.routeChecks.get(check, func() ([]Finding, error) {
		return slices.Concat(check.apiServer(clients), clients.services(c.namespace.name, c.namespace.addresses())), nil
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

// apiServer checks the route to the API server.
func (r routeCheck) apiServer(clients clients) []Finding {
	if r.api == "" {
		return nil
	}
	target := &url.URL{Scheme: "https", Host: strings.TrimSuffix(r.api, ":443")}
	v := clients.judge(target)
	if v.severity == "" {
		return nil
	}
	f := Finding{
		Code: APIServerProxied, Severity: v.severity,
		Problem: v.sentence("the API server at " + r.api),
		Fix:     clients.fix(target.Hostname()),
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
func (c clients) services(namespace string, addresses []reader.Entry) []Finding {
	var suffixes, ranges []string
	for _, entry := range addresses {
		switch entry.Kind {
		case reader.DNSSuffix:
			suffixes = append(suffixes, entry.Text)
		case reader.ServiceRange:
			ranges = append(ranges, entry.Text)
		}
	}
	return slices.Concat(c.serviceNames(namespace, suffixes), c.serviceRanges(ranges))
}

// serviceNames checks each DNS suffix. It is an error only if none goes direct,
// since a container may use just one.
func (c clients) serviceNames(namespace string, suffixes []string) []Finding {
	var worst verdict
	var example string
	var missing []string
	failing := 0
	for _, suffix := range suffixes {
		name := "service." + namespace + ".svc"
		if suffix != ".svc" {
			name += suffix
		}
		v := c.judgeHost(name)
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
		Fix:     c.fix(missing...),
	}
	switch {
	case worst.severity == Info:
		f.Code = ClientDependent
	case failing < len(suffixes):
		f.Severity = Warning
	}
	return []Finding{f}
}

// serviceRanges checks the Services' addresses. Few programs dial those, and
// most clients cannot be told a range, so this is only info.
func (c clients) serviceRanges(ranges []string) []Finding {
	for _, text := range ranges {
		block, err := netip.ParsePrefix(text)
		if err != nil {
			continue
		}
		// The first address is the API server's, which a list may name alone.
		sample := block.Addr().Next().Next()
		if v := c.judgeHost(sample.String()); v.severity == Error {
			return []Finding{{
				Code: ServiceProxied, Severity: Info,
				Problem: v.sentence("Service addresses in " + text),
				Fix:     "if it calls a Service by address, " + c.fix(text),
			}}
		}
	}
	return nil
}
