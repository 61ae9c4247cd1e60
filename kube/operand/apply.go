package operand

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Outcome says what an apply did. The values are stable, and suit metric
// labels.
type Outcome string

// The outcomes. With an error, the Outcome is empty.
const (
	Created   Outcome = "created"   // the name was free
	Restored  Outcome = "restored"  // this Client had applied it, and something else deleted it; after a restart that reads as Created
	Updated   Outcome = "updated"   // the caller wants something new; any drift is repaired too
	Repaired  Outcome = "repaired"  // the caller wants the same, and someone had changed it
	Adopted   Outcome = "adopted"   // it has changed owner
	Unchanged Outcome = "unchanged" // its resourceVersion is as it was
)

var (
	// ErrImmutable is wrapped, along with the API server's error, when a
	// change is refused because a field is fixed once set.
	ErrImmutable = errors.New("a field cannot be changed in place; keep its value, or delete the object first if it is safe to lose")

	// ErrTerminating is wrapped when the object is being deleted. An apply
	// after it has gone brings it back.
	ErrTerminating = errors.New("it is being deleted; apply it again once it has gone")
)

// Apply makes the cluster's object agree with object, which may be typed or
// unstructured, or come from [AsObject], and is not modified. If the name is
// taken by an object of another owner, or of none, the error is a
// [*ConflictError].
//
// Every field that object sets gets its value, and one that an earlier apply
// set and this one does not is removed. What others have added stays, but for
// [ClientOptions.UndoAdditions] and items in lists that the API treats as one
// value. So a key that someone adds to a Secret or a ConfigMap stays. Status, nulls
// and metadata that the server sets are ignored. Apply never deletes an object, and
// writes nothing if neither object nor the cluster's copy, its status aside, has
// changed since this Client last applied it. It remembers that in memory, so it
// writes each object once after a restart.
//
// A key that you stop writing goes, unless someone has since given it a value of their
// own, or another program applies it too. A companion Secret loses a proxy's URL whoever
// wrote it, so that no password outlives its setting.
func (c *Client) Apply(ctx context.Context, object runtime.Object) (Outcome, error) {
	return c.applyUnlessSettled(ctx, "applying", object, c.ownerID)
}

// Adopt is [Client.Apply], but also takes the object if it belongs to from.
// The zero from takes an object with no owner, unless it has a controller that
// object's owner references lack. Fields that from had applied and object does
// not set are removed. In a container to which [Inject] gave a proxy, the proxy
// variables are taken too, whoever set them.
func (c *Client) Adopt(ctx context.Context, object runtime.Object, from Owner) (Outcome, error) {
	return c.applyUnlessSettled(ctx, "adopting", object, from.id())
}

func (c *Client) applyUnlessSettled(ctx context.Context, verb string, object runtime.Object, fromID string) (Outcome, error) {
	target, err := c.locate(verb, object)
	if err != nil {
		return "", err
	}
	if c.isSettled(ctx, target, object) {
		return Unchanged, nil
	}
	result, err := c.apply(ctx, verb, target, object, fromID)
	return result.outcome, err
}

// An applyResult is what an apply did, and the object as it then is.
type applyResult struct {
	outcome Outcome
	object  *unstructured.Unstructured
}

// apply does the work of Apply and Adopt. It may take the object from the owner
// with the id fromID. The verb is for errors.
func (c *Client) apply(ctx context.Context, verb string, target objectTarget, object runtime.Object, fromID string) (applyResult, error) {
	desired, err := c.desiredState(target, object)
	if err != nil {
		return applyResult{}, wrapError(verb, target.Ref, err)
	}
	c.settle(target, object, nil)
	var result applyResult
	err = retryOnConflict(ctx, func() error {
		live, err := target.resource.Get(ctx, target.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			result, err = c.create(ctx, target, desired)
		} else if err == nil {
			result, err = c.update(ctx, target, desired, live, fromID)
		}
		return err
	})
	if err != nil {
		return applyResult{}, wrapError(verb, target.Ref, err)
	}
	c.settle(target, object, result.object)
	return result, nil
}

// create makes an object whose name was free. It applies with a resourceVersion
// that no object has, which the API server ignores for a free name and answers
// with 409 for a taken one. A POST would be as safe, but records its fields in
// a way that no apply can drop.
func (c *Client) create(ctx context.Context, target objectTarget, desired *unstructured.Unstructured) (applyResult, error) {
	desired.SetUID("")
	desired.SetResourceVersion("1")
	_, appliedBefore := c.memory.applied.Load(target.Ref)
	created, err := c.forceApply(ctx, target, desired)
	if err != nil {
		return applyResult{}, withholdSecret(target.Ref, err)
	}
	if appliedBefore {
		return applyResult{Restored, created}, nil
	}
	return applyResult{Created, created}, nil
}

// immutableWords matches the API server's ways of saying that a field is fixed.
// Its status has no reason or cause type that tells this from other invalid
// values.
var immutableWords = regexp.MustCompile(`(?i)immutable|(may not|cannot) (be )?change|updates to .* are forbidden`)

// update applies desired over live, if live belongs to this owner or to fromID.
func (c *Client) update(
	ctx context.Context, target objectTarget, desired, live *unstructured.Unstructured, fromID string,
) (applyResult, error) {
	id := ownerIDOf(live)
	if controller := otherController(live, desired); id == "" && controller != (Ref{}) {
		return applyResult{}, &ConflictError{Object: refOf(live), Owner: c.owner, Controller: controller}
	}
	if id != c.ownerID && id != fromID {
		return applyResult{}, c.conflict(live)
	}
	if live.GetDeletionTimestamp() != nil {
		return applyResult{}, ErrTerminating
	}
	result, claimed, err := c.claimAdditions(ctx, target, desired, live)
	if err == nil {
		err = c.keepOthersKeys(desired, result)
	}
	if err == nil && !c.isApplied(target, desired, result) {
		// Force is safe only against the very object whose owner was checked.
		desired.SetUID(result.GetUID())
		desired.SetResourceVersion(result.GetResourceVersion())
		result, err = c.forceApply(ctx, target, desired)
	}
	switch {
	case apierrors.IsNotFound(err): // deleted since the read, so start again
		return applyResult{}, apierrors.NewConflict(schema.GroupResource{Group: target.Group, Resource: target.Kind}, target.Name,
			withholdSecret(target.Ref, err))
	case apierrors.IsInvalid(err) && immutableWords.MatchString(err.Error()):
		return applyResult{}, fmt.Errorf("%w: %w", ErrImmutable, withholdSecret(target.Ref, err))
	case err != nil:
		return applyResult{}, withholdSecret(target.Ref, err)
	case id != c.ownerID:
		return applyResult{Adopted, result}, nil
	case !claimed && !c.changed(desired, live, result):
		return applyResult{Unchanged, result}, nil
	case c.wantsSomethingNew(desired, live):
		return applyResult{Updated, result}, nil
	}
	return applyResult{Repaired, result}, nil
}

// changed reports whether applying desired to live changed it, given the result.
func (c *Client) changed(desired, live, result *unstructured.Unstructured) bool {
	if c.isDryRun() { // which keeps the resourceVersion
		return c.recordOf(desired, result) != c.recordOf(desired, live)
	}
	return result.GetResourceVersion() != live.GetResourceVersion()
}

// forceApply sends desired, and records what came of it.
func (c *Client) forceApply(
	ctx context.Context, target objectTarget, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	result, err := target.resource.Apply(ctx, target.Name, desired,
		metav1.ApplyOptions{FieldManager: c.fieldManager(), Force: true, DryRun: c.dryRun})
	if err != nil {
		return nil, err
	}
	if !c.isDryRun() {
		c.memory.applied.Store(target.Ref, c.recordOf(desired, result))
	}
	return result, nil
}

// isApplied reports whether this Client's last apply sent desired, and left the
// object as live is.
func (c *Client) isApplied(target objectTarget, desired, live *unstructured.Unstructured) bool {
	last, ok := c.memory.applied.Load(target.Ref)
	return ok && last == c.recordOf(desired, live)
}

// wantsSomethingNew reports whether desired differs from what was last applied
// to live.
func (c *Client) wantsSomethingNew(desired, live *unstructured.Unstructured) bool {
	// A digest that is gone was removed by someone, which is drift.
	last, ok := live.GetAnnotations()[appliedAnnotation]
	return ok && last != desired.GetAnnotations()[appliedAnnotation] || c.rotatesSecret(desired, live)
}
