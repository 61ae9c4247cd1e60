package cluster

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Object names one object in the API or, with no name, all of a resource.
type Object struct {
	Kind            string
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

var core = schema.GroupVersion{Version: "v1"}

// ConfigMap names a ConfigMap.
func ConfigMap(namespace, name string) Object {
	return Object{"ConfigMap", core.WithResource("configmaps"), namespace, name}
}

// Secret names a Secret.
func Secret(namespace, name string) Object {
	return Object{"Secret", core.WithResource("secrets"), namespace, name}
}

// String names the object as a role does, such as "configmaps ops/proxy".
func (o Object) String() string {
	return strings.TrimSpace(o.Resource.Resource + " " + path.Join(o.Namespace, o.Name))
}

// title names the object as a manifest does, such as "ConfigMap ops/proxy" or "Nodes".
func (o Object) title() string {
	if o.Name == "" {
		return o.Kind + "s"
	}
	return o.Kind + " " + path.Join(o.Namespace, o.Name)
}

// data returns the decoded keys of a ConfigMap or Secret.
func (o Object) data(item unstructured.Unstructured) (map[string]string, error) {
	data := map[string]string{}
	for _, field := range []string{"data", "binaryData"} {
		values, _, _ := unstructured.NestedStringMap(item.Object, field) // the API server has checked the types
		for key, value := range values {
			if o.Kind == "Secret" || field == "binaryData" {
				decoded, err := base64.StdEncoding.DecodeString(value)
				if err != nil {
					return nil, fmt.Errorf("the key %s of %v is not base64", key, o)
				}
				value = string(decoded)
			}
			data[key] = value
		}
	}
	return data, nil
}

// A ReadError says that the API server did not give an object. Any other error
// from a read is in what the objects hold, so trying again is no use.
type ReadError struct {
	Object Object
	Verb   string
	Err    error
}

// Error includes, if the verb was forbidden, the RBAC rule that would allow it.
func (e ReadError) Error() string {
	o := e.Object
	if !apierrors.IsForbidden(e.Err) {
		return fmt.Sprintf("reading %s: %v", o.title(), e.Err)
	}
	role := "a ClusterRole"
	if o.Namespace != "" {
		role = "a Role in " + o.Namespace
	}
	rule := fmt.Sprintf("apiGroups: [%q], resources: [%q]", o.Resource.Group, o.Resource.Resource)
	if o.Name != "" {
		rule += fmt.Sprintf(", resourceNames: [%q]", o.Name)
	}
	return fmt.Sprintf("reading %s: that needs %s with the rule {%s, verbs: [%q]}: %v", o.title(), role, rule, e.Verb, e.Err)
}

func (e ReadError) Unwrap() error { return e.Err }
