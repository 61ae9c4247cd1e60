package audit

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

// A namespace reads the objects that its pods refer to, each at most once.
type namespace struct {
	*auditor
	name string

	labels   func() (map[string]string, error)
	services func() (serviceIndex, error)
	namesake func() *corev1.Service // its own Service named as the API server's, if that has an address
	read     func(source) (*contents, error)

	// These are what its pods may have in common.
	mountedCAs  memo[sourceKey, []int]
	named       memo[sourceKey, []target]
	namingKeys  memo[source, []string] // the variables of a source that name a target
	routeChecks memo[routeCheck, []Finding]
	listChecks  memo[listCheck, Finding]
	calls       memo[string, *memo[call, dialect.Outcome]] // by the clients' environment
	javaProxies memo[string, *url.URL]                     // by Java's options
	relayRoutes memo[podRelay, relayRoute]
	revisions   memo[*inject.Plan, string]
}

// A source is a ConfigMap or a Secret.
type source struct{ kind, name string }

func configMap(name string) source { return source{inject.ConfigMap, name} }
func secret(name string) source    { return source{inject.Secret, name} }

func (s source) String() string { return s.kind + " " + s.name }

// contents are what a source holds.
type contents struct {
	data   map[string][]byte
	binary map[string][]byte // a ConfigMap's binaryData, which only a volume shows
	keys   []string          // those of data and then those of binary, each in order

	// These are known of a Secret.
	isWebhooks            bool
	written, loginChanged time.Time // zero if it does not say
}

func newContents(data, binary map[string][]byte) *contents {
	return &contents{data: data, binary: binary, keys: slices.Concat(slices.Sorted(maps.Keys(data)), slices.Sorted(maps.Keys(binary)))}
}

// line returns a key's text, without the byte order mark and line break that a file may have given it.
func (c *contents) line(key string) string {
	text, _ := files.Decode(c.data[key]) // what it cannot decode is no login
	return strings.Trim(string(text), "\r\n")
}

func secretContents(s *corev1.Secret) *contents {
	c := newContents(s.Data, nil)
	c.isWebhooks = s.Labels[cluster.ManagedByLabel] == cluster.WebhookName
	c.loginChanged, _ = time.Parse(time.RFC3339, s.Annotations[cluster.LoginChangedAnnotation])
	c.written = c.loginChanged
	for _, write := range s.ManagedFields {
		if write.Time != nil && write.Time.After(c.written) {
			c.written = write.Time.Time
		}
	}
	return c
}

func newNamespace(ctx context.Context, a *auditor, name string) *namespace {
	n := &namespace{auditor: a, name: name}
	n.labels = sync.OnceValues(func() (map[string]string, error) {
		object, err := a.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return object.Labels, nil
	})
	n.services = sync.OnceValues(func() (serviceIndex, error) { return a.listServices(ctx, name) })
	n.namesake = sync.OnceValue(func() *corev1.Service { return n.fetchNamesake(ctx) })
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

// optedIn reports whether the namespace has the label, as in a preview all do.
func (n *namespace) optedIn() (bool, error) {
	if n.preview {
		return true, nil
	}
	labels, err := n.labels()
	return labels[cluster.InjectLabel] == cluster.Enabled, err
}

func (n *namespace) fetchSecret(ctx context.Context, name string) (found *contents, err error) {
	object, err := n.core.Secrets(n.name).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		found = secretContents(object)
	}
	if n.preview && (err != nil || found.isWebhooks) {
		if planned := n.plannedSecret(name); planned != nil {
			return planned, nil
		}
	}
	return found, err
}

func (n *namespace) fetch(ctx context.Context, s source) (*contents, error) {
	if s.kind == inject.Secret {
		return n.fetchSecret(ctx, s.name)
	}
	object, err := n.core.ConfigMaps(n.name).Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for key, text := range object.Data {
		data[key] = []byte(text)
	}
	return newContents(data, object.BinaryData), nil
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
