package cluster

import (
	"context"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// An object names one object in the API or, with no name, all of a resource.
type object struct {
	kind            string
	resource        schema.GroupVersionResource
	namespace, name string
}

func configMap(namespace, name string) object {
	return object{"ConfigMap", schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, namespace, name}
}

func (o object) String() string {
	if o.name == "" {
		return o.kind + "s"
	}
	return o.kind + " " + path.Join(o.namespace, o.name)
}

// listOptions selects by name, which lets a role be limited to that name.
func (o object) listOptions() metav1.ListOptions {
	if o.name == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", o.name).String()}
}

// A client reads objects of any kind.
type client struct {
	config    *rest.Config
	dynamic   dynamic.Interface
	discovery rest.Interface
}

func newClient(config *rest.Config) (*client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // it makes a few requests, one at a time
	config.WarningHandler = rest.NoWarnings{}
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &client{config, api, groups.RESTClient()}, nil
}

// read returns the objects that o names. There are none if they, or their whole
// resource, do not exist.
func (c *client) read(ctx context.Context, o object) ([]*unstructured.Unstructured, error) {
	api := c.dynamic.Resource(o.resource).Namespace(o.namespace)
	var items []*unstructured.Unstructured
	var err error
	if o.name == "" {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, options)
		})
		err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			items = append(items, item.(*unstructured.Unstructured))
			return nil
		})
	} else {
		var item *unstructured.Unstructured
		item, err = api.Get(ctx, o.name, metav1.GetOptions{})
		items = append(items, item)
	}
	switch {
	case err == nil:
		return items, nil
	case c.isMissing(ctx, o, err):
		return nil, nil
	}
	return nil, ReadError{o.String(), err}
}

// A ReadError says that the API server did not give an object.
type ReadError struct {
	Object string // its kind and name
	Err    error
}

func (e ReadError) Error() string { return fmt.Sprintf("reading %s: %v", e.Object, e.Err) }
func (e ReadError) Unwrap() error { return e.Err }

// isMissing reports whether err means that o does not exist. The API server
// checks rights first, so it also forbids the resources that it does not have,
// such as OpenShift's on any other cluster. Discovery tells the two apart.
func (c *client) isMissing(ctx context.Context, o object, err error) bool {
	if !apierrors.IsForbidden(err) || o.resource.Group == "" {
		return apierrors.IsNotFound(err)
	}
	var served metav1.APIResourceList
	err = c.discovery.Get().AbsPath("/apis", o.resource.Group, o.resource.Version).Do(ctx).Into(&served)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	for _, resource := range served.APIResources {
		if resource.Name == o.resource.Resource {
			return false
		}
	}
	return true
}
