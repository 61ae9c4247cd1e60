package kube

import (
	"context"
	"encoding/base64"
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
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/fault"
)

var (
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	proxies      = schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "proxies"}
	serviceCIDRs = schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "servicecidrs"}
)

// An objectRef names one object in the API or, with no name, all of a resource.
type objectRef struct {
	resource schema.GroupVersionResource
	types.NamespacedName
}

func (o objectRef) String() string {
	return strings.TrimSpace(o.resource.Resource + " " + strings.TrimPrefix(o.NamespacedName.String(), "/"))
}

func (o objectRef) client(api dynamic.Interface) dynamic.ResourceInterface {
	return api.Resource(o.resource).Namespace(o.Namespace)
}

// get returns the object, or nil if it or its whole resource does not exist.
func (o objectRef) get(ctx context.Context, api dynamic.Interface) (*unstructured.Unstructured, error) {
	got, err := o.client(api).Get(ctx, o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return got, o.wrapError("get", err)
}

// data returns the keys of a ConfigMap or Secret, or nil if it does not exist.
func (o objectRef) data(ctx context.Context, api dynamic.Interface) (map[string]string, error) {
	got, err := o.get(ctx, api)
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

// watch starts a watch, which the server ends after watchLifetime. It selects
// by name, which lets a role be limited to that name.
func (o objectRef) watch(ctx context.Context, api dynamic.Interface) (watch.Interface, error) {
	options := metav1.ListOptions{TimeoutSeconds: ptr.To(int64(watchLifetime.Seconds()))}
	if o.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", o.Name).String()
	}
	w, err := o.client(api).Watch(ctx, options)
	return w, o.wrapError("watch", err)
}

// wrapError adds the object's name to an error and, if the verb was forbidden,
// the RBAC rule that would allow it. It returns nil for nil.
func (o objectRef) wrapError(verb string, err error) error {
	if err == nil {
		return nil
	}
	if !apierrors.IsForbidden(err) {
		return fmt.Errorf("reading %v: %w", o, err)
	}
	role := "a ClusterRole"
	if o.Namespace != "" {
		role = "a Role in " + o.Namespace
	}
	rule := fmt.Sprintf("apiGroups: [%q], resources: [%q]", o.resource.Group, o.resource.Resource)
	if o.Name != "" {
		rule += fmt.Sprintf(", resourceNames: [%q]", o.Name)
	}
	return fmt.Errorf("reading %v needs %s with the rule {%s, verbs: [%q]}: %w", o, role, rule, verb, err)
}

// checkName refuses an option that lacks a namespace or a name.
func checkName(option string, name types.NamespacedName) error {
	if name.Namespace == "" || name.Name == "" {
		return fault.Errorf("%s needs both a namespace and a name", option)
	}
	return nil
}
