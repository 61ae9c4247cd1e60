package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	reader "github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/podnet"
)

// This file tells which addresses are the cluster's Services, as a pod's resolver would.

// A serviceIndex has the Services of one namespace, or of all.
type serviceIndex struct {
	byName    map[serviceName]*corev1.Service
	byAddress map[string]*corev1.Service
	listed    []inject.Service // as the webhook has them: sorted, which spares each pod the sorting
}

type serviceName struct{ namespace, name string }

// listServices returns a namespace's Services, or all for "". After an error it has those that came.
func (a *auditor) listServices(ctx context.Context, namespace string) (serviceIndex, error) {
	index := serviceIndex{byName: map[serviceName]*corev1.Service{}, byAddress: map[string]*corev1.Service{}}
	err := eachItem(ctx, a.core.Services(namespace).List, "", func(service *corev1.Service) {
		index.byName[serviceName{service.Namespace, service.Name}] = service
		index.byAddress[service.Spec.ClusterIP] = service
		for _, address := range service.Spec.ClusterIPs {
			index.byAddress[address] = service
		}
		index.listed = append(index.listed, inject.ServiceOf(service))
	})
	slices.SortFunc(index.listed, inject.CompareServices)
	if err != nil {
		return index, fmt.Errorf("listing Services: %w", err)
	}
	return index, nil
}

// A target is an address that a proxy cannot reach for a pod.
type target struct {
	writtenAddress
	what  string // in words. Like entry, it quotes nothing but the names of objects, since the text may be a secret.
	entry string // the entry of NO_PROXY that covers it
	code  Code
}

// resolve returns the target that an address is in this namespace, if it is one.
func (n *namespace) resolve(a writtenAddress) (target, bool) {
	if slices.Contains(podnet.Metadata, a.host) {
		a.scheme = cmp.Or(a.scheme, "http")
		return target{a, "the cloud's metadata or credentials at " + a.host, a.host, MetadataProxied}, true
	}
	service, entry := n.findService(a.host)
	if service == nil || service.Spec.Type == corev1.ServiceTypeExternalName { // which may well lead outside
		return target{}, false
	}
	if a.scheme == "" {
		a.scheme = schemeOfPort(service, a.port)
	}
	what := fmt.Sprintf("the Service %s/%s as %s", service.Namespace, service.Name, entry)
	return target{a, what, entry, ServiceProxied}, a.scheme != ""
}

// findService returns the Service that a host is, or is a pod of, and the part of the host that names it.
func (n *namespace) findService(host string) (service *corev1.Service, entry string) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.IsLoopback() || addr.IsUnspecified() {
			return nil, ""
		}
		return n.visibleServices("").byAddress[host], host
	}
	short, domain, isFull := strings.Cut(host+".", ".svc.")
	labels := strings.Split(strings.TrimSuffix(short, "."), ".")
	if host == "localhost" || len(labels) > 3 || domain != "" && !n.isClusterDomain(strings.Trim(domain, ".")) {
		return nil, ""
	}
	// pods is 1 if the first label is a pod's.
	for pods := range min(len(labels), 2) {
		name := serviceName{n.name, labels[pods]}
		switch rest := labels[pods+1:]; {
		case len(rest) == 1:
			name.namespace = rest[0]
		case len(rest) > 1, isFull:
			continue
		}
		service = n.visibleServices(name.namespace).byName[name]
		entry = strings.SplitN(host, ".", pods+1)[pods]
		// A headless Service named "app" does not make example.app its pod.
		if service != nil && (pods == 0 || isHeadless(service) && podnet.Listable(entry)) {
			return service, entry
		}
	}
	return nil, ""
}

func isHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

func (a *auditor) isClusterDomain(domain string) bool {
	return slices.ContainsFunc(a.addresses(), func(e reader.Entry) bool { return e.Kind == reader.DNSSuffix && e.Text == "."+domain })
}

// visibleServices returns an index that has the Services of a namespace, or of all for "",
// as far as the user may list them.
func (n *namespace) visibleServices(namespace string) serviceIndex {
	if namespace != n.name {
		all, err := n.allServices()
		if err == nil {
			return all
		}
		f := unreadable("calls to the Services of other namespaces are not checked", err)
		f.Severity = Info // a namespace's own user has no such right
		n.report.addForCluster("services", f)
	}
	own, err := n.services()
	if err != nil {
		n.report.addForCluster("services", unreadable("calls to Services by a short name are not checked", err))
	}
	return own
}

// otherProtocol matches the names of protocols whose clients dial for themselves, whatever the variables say.
var otherProtocol = regexp.MustCompile(`(^|[-/])(redis|valkey|sentinel|postgres(ql)?|pgsql|pgbouncer|mysql|mariadb|mssql|sql|mongo(db)?|` +
	`memcached?|kafka|zookeeper|amqps?|rabbitmq|nats|mqtts?|cassandra|cql|ldaps?|smtps?|ssh|s?ftp|dns|statsd|syslog|thrift|gossip)($|-)`)

// otherPorts are the usual ports of those protocols.
var otherPorts = []int{
	21, 22, 25, 53, 389, 465, 514, 587, 636, 1433, 1521, 1883, 2181, 2888, 3306, 3888, 4222, 5432, 5671, 5672, 6222, 6379, 6432,
	7946, 8125, 8883, 9042, 9092, 9300, 11211, 24224, 26257, 26379, 27017, 61616,
}

// schemeOfPort returns the scheme whose proxy a client of a Service's port takes, or "" if it
// takes none. A bare host:port that gives no hint is most often gRPC.
func schemeOfPort(service *corev1.Service, number int) string {
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		isTCP := p.Protocol == "" || p.Protocol == corev1.ProtocolTCP
		return isTCP && (int(p.Port) == number || isHeadless(service) && p.TargetPort.IntValue() == number)
	})
	protocol := ""
	if i >= 0 {
		protocol = strings.ToLower(ptr.Deref(service.Spec.Ports[i].AppProtocol, service.Spec.Ports[i].Name))
	} else if !isHeadless(service) || len(service.Spec.Ports) > 0 {
		return "" // it may be an image and its tag
	}
	switch {
	case strings.Contains(protocol, "grpc"), strings.Contains(protocol, "https"):
		return "https"
	case strings.Contains(protocol, "http"):
		return "http"
	case otherProtocol.MatchString(protocol), otherProtocol.MatchString(service.Name), slices.Contains(otherPorts, number):
		return ""
	}
	return "https"
}
