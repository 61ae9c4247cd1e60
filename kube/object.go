package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

var (
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	proxies      = schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "proxies"}
	serviceCIDRs = schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "servicecidrs"}
)

// An object is one object in the API or, with no name, all of a resource.
type object struct {
	resource schema.GroupVersionResource
	types.NamespacedName
}

func (o object) String() string {
	return strings.TrimSpace(o.resource.Resource + " " + strings.TrimPrefix(o.NamespacedName.String(), "/"))
}

func (o object) in(client dynamic.Interface) dynamic.ResourceInterface {
	return client.Resource(o.resource).Namespace(o.Namespace)
}

// get returns nil if the object, or its whole resource, does not exist.
func (o object) get(ctx context.Context, client dynamic.Interface) (*unstructured.Unstructured, error) {
	got, err := o.in(client).Get(ctx, o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return got, o.explain("get", err)
}

// data returns the keys of a ConfigMap or Secret, or nil if it does not exist.
func (o object) data(ctx context.Context, client dynamic.Interface) (map[string]string, error) {
	got, err := o.get(ctx, client)
	if got == nil || err != nil {
		return nil, err
	}
	data := map[string]string{}
	for _, field := range []string{"data", "binaryData"} {
		values, _, _ := unstructured.NestedStringMap(got.Object, field) // the API server has checked the types
		for key, value := range values {
			if o.resource == secrets || field == "binaryData" {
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

// watch selects by name, which lets a role be limited to that name.
func (o object) watch(ctx context.Context, client dynamic.Interface) (watch.Interface, error) {
	options := metav1.ListOptions{TimeoutSeconds: new(int64)}
	*options.TimeoutSeconds = int64(watchLifetime.Seconds())
	if o.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", o.Name).String()
	}
	w, err := o.in(client).Watch(ctx, options)
	return w, o.explain("watch", err)
}

func (o object) explain(verb string, err error) error {
	if !apierrors.IsForbidden(err) {
		if err != nil {
			err = fmt.Errorf("reading %v: %w", o, err)
		}
		return err
	}
	role, rule := "a ClusterRole", fmt.Sprintf("apiGroups: [%q], resources: [%q]", o.resource.Group, o.resource.Resource)
	if o.Namespace != "" {
		role = "a Role in " + o.Namespace
	}
	if o.Name != "" {
		rule += fmt.Sprintf(", resourceNames: [%q]", o.Name)
	}
	return fmt.Errorf("reading %v needs %s with the rule {%s, verbs: [%q]}: %w", o, role, rule, verb, err)
}

func checkName(option string, name types.NamespacedName) error {
	if name.Namespace == "" || name.Name == "" {
		return errors.New("wayout: " + option + " needs both a namespace and a name")
	}
	return nil
}
