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
	at, err := c.locate("deleting", object)
	if err != nil {
		return false, err
	}
	return c.deleteOwned(ctx, at)
}

func (c *Client) deleteOwned(ctx context.Context, at objectAddress) (deleted bool, err error) {
	err = retryOnChange(ctx, func() error {
		live, err := at.resource.Get(ctx, at.Name, metav1.GetOptions{})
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
		uid, version, policy := live.GetUID(), live.GetResourceVersion(), metav1.DeletePropagationBackground
		err = at.resource.Delete(ctx, at.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &version},
			PropagationPolicy: &policy,
		})
		deleted = err == nil
		return withholdSecret(at.Ref, err)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, describeFailure("deleting", at.Ref, err)
	}
	c.applied.Delete(at.Ref)
	return deleted, nil
}
