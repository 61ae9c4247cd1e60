package operand

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wayout/wayout/internal/fault"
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
		target, err := c.identify(object)
		if err != nil {
			return nil, err
		}
		// No version is asked for, since every version of a kind has the same scope.
		if err := c.resolve(&target); err != nil {
			return nil, wrapError("keeping", target.Ref, err)
		}
		kept[target.Ref] = true
	}
	var pruned []Ref
	var errs []error
	for _, kind := range kinds {
		owned, err := c.listOwned(ctx, namespace, kind)
		if err != nil {
			errs = append(errs, fault.Errorf("pruning %s: %w", kind, err))
		}
		for _, target := range owned {
			if kept[target.Ref] || c.reserved(target.Ref) {
				continue
			}
			deleted, err := c.deleteOwned(ctx, target)
			if deleted {
				pruned = append(pruned, target.Ref)
			} else if !errors.As(err, new(*ConflictError)) { // what changed hands needs no pruning
				errs = append(errs, err)
			}
		}
	}
	return pruned, errors.Join(errs...)
}

// listOwned returns this owner's objects of one kind. The label finds the
// candidates, and [ownerIDOf] drops those that only copied it.
func (c *Client) listOwned(ctx context.Context, namespace string, kind schema.GroupKind) ([]objectTarget, error) {
	mapping, err := c.mapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = metav1.NamespaceNone
	}
	resource := c.options.Dynamic.Resource(mapping.Resource)
	list, err := resource.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: ownerIDLabel + "=" + c.ownerID})
	if err != nil {
		return nil, err
	}
	var owned []objectTarget
	for _, item := range list.Items {
		if ownerIDOf(&item) == c.ownerID {
			owned = append(owned, objectTarget{
				Ref: refOf(&item), version: mapping.Resource.Version, resource: resource.Namespace(item.GetNamespace()),
			})
		}
	}
	return owned, nil
}
