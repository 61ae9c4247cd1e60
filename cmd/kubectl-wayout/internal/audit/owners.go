package audit

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// owners follows owner references. It lists the metadata of each kind that it
// meets, which takes a few requests where asking for each owner takes thousands.
type owners struct {
	discovery *discovery.DiscoveryClient
	metadata  metadata.Interface
	namespace string // empty for all
	report    *report

	resources memo[string, *metav1.APIResourceList]
	parents   memo[schema.GroupVersionKind, map[types.UID]*metav1.OwnerReference]
}

func newOwners(config *rest.Config, namespace string, report *report) (*owners, error) {
	groups, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	objects, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &owners{discovery: groups, metadata: objects, namespace: namespace, report: report}, nil
}

// top returns the highest owner that can be seen, or the pod if it has none.
func (o *owners) top(ctx context.Context, pod *corev1.Pod) (kind, name string) {
	kind, name = "Pod", pod.Name
	seen := map[types.UID]bool{pod.UID: true} // references can form a circle
	for owner := ownerOf(pod); owner != nil && !seen[owner.UID]; owner = o.parent(ctx, owner) {
		seen[owner.UID] = true
		kind, name = owner.Kind, owner.Name
	}
	return kind, name
}

// ownerOf returns an object's controller, or else its first owner. A Node does
// not count: it owns all of its static pods, which have nothing else in common.
func ownerOf(object metav1.Object) *metav1.OwnerReference {
	owner := metav1.GetControllerOf(object)
	if all := object.GetOwnerReferences(); owner == nil && len(all) > 0 {
		owner = &all[0]
	}
	if owner != nil && owner.APIVersion == "v1" && owner.Kind == "Node" {
		return nil
	}
	return owner
}

// parent returns the owner of an owner, or nil if it has none or is gone.
func (o *owners) parent(ctx context.Context, owner *metav1.OwnerReference) *metav1.OwnerReference {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	parents, err := o.parents.get(kind, func() (map[types.UID]*metav1.OwnerReference, error) { return o.listParents(ctx, kind) })
	if err != nil && !apierrors.IsNotFound(err) {
		f := unreadable("a "+owner.Kind+" is shown as a top owner, though it may have an owner itself", err)
		f.Severity = Info // every pod is checked all the same
		o.report.addForCluster(kind.GroupKind().String(), f)
	}
	return parents[owner.UID]
}

// listParents returns the owner of each object of a kind, by the object's UID.
func (o *owners) listParents(ctx context.Context, kind schema.GroupVersionKind) (map[types.UID]*metav1.OwnerReference, error) {
	version := kind.GroupVersion()
	served, err := o.resources.get(version.String(), func() (*metav1.APIResourceList, error) {
		return o.discovery.ServerResourcesForGroupVersion(version.String())
	})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return nil, nil
	}
	resource, namespace := served.APIResources[i], ""
	if resource.Namespaced {
		namespace = o.namespace
	}
	list := o.metadata.Resource(version.WithResource(resource.Name)).Namespace(namespace).List
	parents := map[types.UID]*metav1.OwnerReference{}
	err = eachItem(ctx, list, "", func(object *metav1.PartialObjectMetadata) { parents[object.UID] = ownerOf(object) })
	return parents, err
}
