package audit

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
)

// A namespace reads the objects that its pods refer to, each at most once.
type namespace struct {
	*auditor
	name string

	optedIn  func() (bool, error)
	services func() (map[string]*corev1.Service, error) // by name
	namesake func() *corev1.Service                     // its own Service named as the API server's, if that has an address
	revision func() (string, error)
	read     func(source) (*contents, error)

	mountedCAs  memo[sourceKey, []int]
	routeChecks memo[routeCheck, []Finding]
}

// A source is a ConfigMap or a Secret.
type source struct{ kind, name string }

func configMap(name string) source { return source{"ConfigMap", name} }
func secret(name string) source    { return source{"Secret", name} }

func (s source) String() string { return s.kind + " " + s.name }

// contents are what a source holds.
type contents struct {
	data   map[string][]byte
	binary map[string][]byte // a ConfigMap's binaryData, which only a volume shows
}

func newNamespace(ctx context.Context, a *auditor, name string) *namespace {
	n := &namespace{auditor: a, name: name}
	n.optedIn = sync.OnceValues(func() (bool, error) {
		object, err := a.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
		return err == nil && object.Labels[cluster.InjectLabel] == cluster.Enabled, err
	})
	n.services = sync.OnceValues(func() (map[string]*corev1.Service, error) { return n.listServices(ctx) })
	n.namesake = sync.OnceValue(func() *corev1.Service { return n.fetchNamesake(ctx) })
	n.revision = sync.OnceValues(n.currentRevision)
	var sources memo[source, *contents]
	n.read = func(s source) (*contents, error) {
		found, err := sources.get(s, func() (*contents, error) { return n.fetch(ctx, s) })
		if err != nil {
			return nil, fmt.Errorf("reading %v: %w", s, err)
		}
		return found, nil
	}
	return n
}

func (n *namespace) fetch(ctx context.Context, s source) (*contents, error) {
	if s == secret(s.name) {
		object, err := n.core.Secrets(n.name).Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return &contents{data: object.Data}, nil
	}
	object, err := n.core.ConfigMaps(n.name).Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for key, text := range object.Data {
		data[key] = []byte(text)
	}
	return &contents{data: data, binary: object.BinaryData}, nil
}

func (n *namespace) fetchNamesake(ctx context.Context) *corev1.Service {
	if n.name == metav1.NamespaceDefault {
		return nil
	}
	service, err := n.core.Services(n.name).Get(ctx, apiServiceName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		f := unreadable("a namespace is taken to have no Service "+apiServiceName+", which would stand for the API server", err)
		f.Severity = Info // few have one
		n.report.addForCluster("services", f)
	}
	if err != nil || serviceVariables(service) == nil {
		return nil
	}
	return service
}

func (n *namespace) listServices(ctx context.Context) (map[string]*corev1.Service, error) {
	services := map[string]*corev1.Service{}
	err := eachItem(ctx, n.core.Services(n.name).List, "", func(service *corev1.Service) { services[service.Name] = service })
	if err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	return services, nil
}
