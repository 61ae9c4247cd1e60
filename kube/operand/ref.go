package operand

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/wayout/wayout/internal/fault"
)

// A Ref names an object, in whichever version of its API.
type Ref struct {
	Group, Kind string // Group is empty for the core API
	Namespace   string // empty for a cluster-scoped object
	Name        string
}

// String gives a form such as "Ingress.networking.k8s.io shop/web".
func (r Ref) String() string {
	return r.groupKind().String() + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func refOf(object *unstructured.Unstructured) Ref {
	kind := object.GroupVersionKind()
	return Ref{kind.Group, kind.Kind, object.GetNamespace(), object.GetName()}
}

// ErrReserved is wrapped by the error for a name that must not be written,
// adopted or deleted. These are reserved, besides [ClientOptions.Reserved]:
//
//   - the Service, Endpoints and EndpointSlice "kubernetes" in "default"
//   - the ConfigMaps "kube-root-ca.crt" and "openshift-service-ca.crt"
//   - the Namespaces "default", "kube-system", "kube-public" and "kube-node-lease"
var ErrReserved = errors.New("the name is reserved for another manager; use another name")

func (c *Client) reserved(r Ref) bool {
	var builtIn bool
	switch r.groupKind().String() {
	case "Service", "Endpoints", "EndpointSlice.discovery.k8s.io":
		builtIn = r.Namespace == "default" && r.Name == "kubernetes"
	case "ConfigMap":
		builtIn = r.Name == "kube-root-ca.crt" || r.Name == "openshift-service-ca.crt"
	case "Namespace":
		builtIn = slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, r.Name)
	}
	return builtIn || c.options.Reserved != nil && c.options.Reserved(r)
}

// An objectTarget is where the API server keeps an object.
type objectTarget struct {
	Ref
	version  string
	resource dynamic.ResourceInterface
	metadata metadata.ResourceInterface // nil with ClientOptions.Dynamic
}

// identify returns an object's name and version, without its resource. It sends
// no request.
func (c *Client) identify(object runtime.Object) (objectTarget, error) {
	if isNil(object) {
		return objectTarget{}, fault.Errorf("the object is nil")
	}
	if invalid, ok := object.(invalidConfiguration); ok {
		return objectTarget{}, invalid.err
	}
	names, err := meta.Accessor(object)
	if err != nil {
		return objectTarget{}, fault.Errorf("%T: %w", object, err)
	}
	kind := object.GetObjectKind().GroupVersionKind()
	if kind.Kind == "" || kind.Version == "" {
		kinds, _, err := c.options.Scheme.ObjectKinds(object)
		if err != nil || len(kinds) != 1 {
			return objectTarget{}, fault.Errorf("the kind of the %T %q is not known; "+
				"set its apiVersion and kind, or add its type to ClientOptions.Scheme", object, names.GetName())
		}
		kind = kinds[0]
	}
	if names.GetName() == "" {
		return objectTarget{}, fault.Errorf("the %s has no name; a generated one could not be found again", kind.Kind)
	}
	return objectTarget{Ref: Ref{kind.Group, kind.Kind, names.GetNamespace(), names.GetName()}, version: kind.Version}, nil
}

// isNil reports whether value is nil, or a nil pointer.
func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// locate finds where to write an object, and refuses a reserved name before
// discovery can send anything.
func (c *Client) locate(verb string, object runtime.Object) (objectTarget, error) {
	target, err := c.identify(object)
	if err != nil {
		return target, err
	}
	if c.reserved(target.Ref) {
		return target, wrapError(verb, target.Ref, ErrReserved)
	}
	if err := c.resolve(&target, target.version); err != nil {
		return target, wrapError(verb, target.Ref, err)
	}
	if c.reserved(target.Ref) { // it may have lost a stray namespace
		return target, wrapError(verb, target.Ref, ErrReserved)
	}
	return target, nil
}

// resolve fills in the target's resource. As the API server does, it drops the
// namespace that templates often stamp on cluster-scoped objects.
func (c *Client) resolve(target *objectTarget, versions ...string) error {
	mapping, err := c.mapping(target.groupKind(), versions...)
	switch {
	case err != nil:
		return err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		target.Namespace = ""
	case target.Namespace == "":
		return errors.New("it needs a namespace")
	}
	target.resource = c.options.Dynamic.Resource(mapping.Resource).Namespace(target.Namespace)
	if c.metadata != nil {
		target.metadata = c.metadata.Resource(mapping.Resource).Namespace(target.Namespace)
	}
	return nil
}
