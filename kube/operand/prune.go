package operand

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Prune deletes this owner's objects of the given kinds, except those in keep
// and those with reserved names, and returns what it deleted. The namespace
// limits the kinds that have one; [metav1.NamespaceAll] means all.
//
// Each deletion is as by [Client.Delete]. If a kind or an object fails, Prune
// goes on, and joins the errors; [meta.IsNoMatchError] tells of a kind that the
// cluster does not serve. Do not run it while the same owner applies an object
// that is not in keep.
func (c *Client) Prune(ctx context.Context, namespace string, kinds []schema.GroupKind, keep ...runtime.Object) ([]Ref, error) {
	// A mistake in keep would delete what the caller wants, so it stops everything.
	kept := map[Ref]bool{}
	for _, object := range keep {
		at, err := c.identify(object)
		if err != nil {
			return nil, err
		}
		mapping, err := c.mapping(at.groupKind())
		if err == nil {
			at.Ref, err = at.scoped(mapping)
		}
		if err != nil {
			return nil, describeFailure("keeping", at.Ref, err)
		}
		kept[at.Ref] = true
	}
	var (
		pruned []Ref
		errs   []error
	)
	for _, kind := range kinds {
		owned, err := c.listOwned(ctx, namespace, kind)
		if err != nil {
			errs = append(errs, fmt.Errorf("wayout: pruning %s: %w", kind, err))
		}
		for _, at := range owned {
			if kept[at.Ref] || c.reserved(at.Ref) {
				continue
			}
			deleted, err := c.deleteOwned(ctx, at)
			if deleted {
				pruned = append(pruned, at.Ref)
			} else if !errors.As(err, new(*ConflictError)) { // what changed hands needs no pruning
				errs = append(errs, err)
			}
		}
	}
	return pruned, errors.Join(errs...)
}

func (c *Client) listOwned(ctx context.Context, namespace string, kind schema.GroupKind) ([]objectAddress, error) {
	mapping, err := c.mapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = metav1.NamespaceNone
	}
	resource := c.dynamic.Resource(mapping.Resource)
	list, err := resource.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: ownerIDLabel + "=" + c.ownerID})
	if err != nil {
		return nil, err
	}
	var owned []objectAddress
	for _, item := range list.Items {
		if ownerIDOf(&item) == c.ownerID {
			owned = append(owned, objectAddress{refOf(&item), mapping.Resource.Version, resource.Namespace(item.GetNamespace())})
		}
	}
	return owned, nil
}
