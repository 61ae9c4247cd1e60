package operandtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

// A resource answers the requests of an operand.Client from a tracker. It adds
// what a tracker lacks and the Client relies on: UIDs, resourceVersions,
// preconditions and dry runs.
type resource struct {
	dynamic.NamespaceableResourceInterface // nil; the Client calls only the methods below

	tracker clienttesting.ObjectTracker
	scheme  *runtime.Scheme
	mapper  meta.RESTMapper

	kind      schema.GroupVersionKind
	name      schema.GroupVersionResource // as the tracker spells it
	namespace string
}

// writing makes each check and its write one step, for all Clients of a tracker.
var writing sync.Mutex

var errUnmanagedTracker = errors.New("the tracker does not manage fields; " +
	"use that of fake.NewClientset, or of NewFieldManagedObjectTracker")

func (r resource) Resource(name schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	r.kind, _ = r.mapper.KindFor(name) // the name came from this mapper
	r.name, _ = meta.UnsafeGuessKindToResource(r.kind)
	return r
}

func (r resource) Namespace(namespace string) dynamic.ResourceInterface {
	r.namespace = namespace
	return r
}

func (r resource) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return r.get(name)
}

func (r resource) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	stored, err := r.tracker.List(r.name, r.kind, r.namespace)
	if err != nil {
		return nil, err
	}
	list := new(unstructured.UnstructuredList)
	err = meta.EachListItem(stored, func(object runtime.Object) error {
		item, err := r.toUnstructured(object)
		if err == nil && selector.Matches(labels.Set(item.GetLabels())) {
			list.Items = append(list.Items, *item)
		}
		return err
	})
	return list, err
}

func (r resource) Apply(
	_ context.Context, name string, desired *unstructured.Unstructured, options metav1.ApplyOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	writing.Lock()
	defer writing.Unlock()
	live, err := r.getUnchanged(name, desired.GetUID(), desired.GetResourceVersion())
	creating := apierrors.IsNotFound(err) && desired.GetUID() == ""
	if err != nil && !creating {
		return nil, err
	}
	if len(options.DryRun) > 0 {
		r, err = r.scratch(live)
		if err != nil {
			return nil, err
		}
	}

	desired = desired.DeepCopy()
	if creating {
		desired.SetUID(uuid.NewUUID())
	} else if len(options.DryRun) == 0 {
		desired.SetResourceVersion(nextVersion(live))
	}
	err = r.tracker.Apply(r.name, desired, r.namespace, options.ToPatchOptions())
	if creating && apierrors.IsNotFound(err) {
		return nil, errUnmanagedTracker
	} else if err != nil {
		return nil, err
	}
	result, err := r.get(name)
	switch {
	case err != nil:
		return nil, err
	case len(result.GetManagedFields()) == 0:
		return nil, errUnmanagedTracker
	case !creating && sameContent(live, result):
		return live, r.update(live) // an apply that changes nothing keeps the version
	}
	return result, nil
}

// Patch takes the one patch that the Client sends, which replaces managedFields.
func (r resource) Patch(
	_ context.Context, name string, _ types.PatchType, data []byte, options metav1.PatchOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	writing.Lock()
	defer writing.Unlock()
	var patch metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	live, err := r.getUnchanged(name, patch.UID, patch.ResourceVersion)
	if err != nil {
		return nil, err
	}
	live.SetManagedFields(patch.ManagedFields)
	if len(options.DryRun) > 0 {
		return live, nil
	}
	live.SetResourceVersion(nextVersion(live))
	return live, r.update(live)
}

func (r resource) Delete(_ context.Context, name string, options metav1.DeleteOptions, _ ...string) error {
	writing.Lock()
	defer writing.Unlock()
	_, err := r.getUnchanged(name, *options.Preconditions.UID, *options.Preconditions.ResourceVersion)
	if err != nil || len(options.DryRun) > 0 {
		return err
	}
	return r.tracker.Delete(r.name, r.namespace, name)
}

func (r resource) get(name string) (*unstructured.Unstructured, error) {
	stored, err := r.tracker.Get(r.name, r.namespace, name)
	if err != nil {
		return nil, err
	}
	return r.toUnstructured(stored)
}

// getUnchanged returns an object, or a conflict if it lacks this UID and version.
func (r resource) getUnchanged(name string, uid types.UID, version string) (*unstructured.Unstructured, error) {
	live, err := r.get(name)
	if err == nil && (live.GetUID() != uid || live.GetResourceVersion() != version) {
		return nil, apierrors.NewConflict(r.name.GroupResource(), name, errors.New("the object has been modified"))
	}
	return live, err
}

func (r resource) update(object *unstructured.Unstructured) error {
	typed, err := r.toTyped(object)
	if err != nil {
		return err
	}
	return r.tracker.Update(r.name, typed, r.namespace)
}

// builtInSchemas is slow to make, and only dry runs need it.
var builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(clientscheme.Scheme)
})

// scratch returns r on a tracker of its own that holds just live, if that is not
// nil. Trackers ignore DryRun.
func (r resource) scratch(live *unstructured.Unstructured) (resource, error) {
	schemas := builtInSchemas()
	empty := new(unstructured.Unstructured)
	empty.SetGroupVersionKind(r.kind)
	if _, err := schemas.ObjectToTyped(empty); err != nil { // a custom resource
		schemas = managedfields.NewDeducedTypeConverter()
	}
	r.tracker = clienttesting.NewFieldManagedObjectTracker(r.scheme, serializer.NewCodecFactory(r.scheme).UniversalDecoder(), schemas)
	if live == nil {
		return r, nil
	}
	typed, err := r.toTyped(live)
	if err != nil {
		return r, err
	}
	return r, r.tracker.Add(typed)
}

func (r resource) toUnstructured(object runtime.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, fmt.Errorf("reading a %T from the tracker: %w", object, err)
	}
	converted := &unstructured.Unstructured{Object: content}
	converted.SetGroupVersionKind(r.kind)
	return converted, nil
}

// toTyped returns an object in the form that the test's other fakes expect.
func (r resource) toTyped(object *unstructured.Unstructured) (runtime.Object, error) {
	typed, err := r.scheme.New(r.kind)
	if err != nil {
		return nil, err
	}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.DeepCopy().Object, typed)
}

// nextVersion counts as controller-runtime's fake does. An object from the fake
// clientset has no version, which counts as zero.
func nextVersion(live *unstructured.Unstructured) string {
	version, _ := strconv.Atoi(live.GetResourceVersion())
	return strconv.Itoa(version + 1)
}

// sameContent compares two objects apart from their versions and managedFields,
// whose form depends on the tracker's schemas.
func sameContent(a, b *unstructured.Unstructured) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, object := range []*unstructured.Unstructured{a, b} {
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
	}
	return equality.Semantic.DeepEqual(a, b)
}
