package operand

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Delete removes the object with the kind, namespace and name of object, and
// reports whether this call did so. One that is gone, or already terminating,
// is no error. For one of another owner, or of none, the error is a
// [*ConflictError].
//
// It does not wait for finalizers. Kubernetes then removes the object's
// dependents, and the contents of a Namespace or CRD, whoever owns them.
func (c *Client) Delete(ctx context.Context, object runtime.Object) (deleted bool, err error) {
	target, err := c.locate("deleting", object)
	if err != nil {
		return false, err
	}
	return c.deleteOwned(ctx, target)
}

// deleteOwned deletes an object if it is this owner's at the moment of
// deletion.
func (c *Client) deleteOwned(ctx context.Context, target objectTarget) (deleted bool, err error) {
	c.settle(target, nil, nil)
	err = retryOnConflict(ctx, func() error {
		live, err := target.resource.Get(ctx, target.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case ownerIDOf(live) != c.ownerID:
			return c.conflict(live)
		case live.GetDeletionTimestamp() != nil:
			return nil
		}
		// The UID guards against a replacement, and the version against an
		// adoption. Without the policy, a Job would leave its pods behind.
		err = target.resource.Delete(ctx, target.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
			DryRun:            c.dryRun,
		})
		deleted = err == nil
		return withholdSecret(target.Ref, err)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, wrapError("deleting", target.Ref, err)
	}
	if !c.isDryRun() {
		c.memory.applied.Delete(target.Ref)
		c.memory.revisionKeys.Delete(target.Ref)
	}
	return deleted, nil
}
