package operand

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// desiredState returns what to send: a copy of what the caller means by
// object, with the owner's marks.
func (c *Client) desiredState(target objectTarget, object runtime.Object) (*unstructured.Unstructured, error) {
	// The copy is made through JSON, since DeepCopy panics on an int or a
	// []string in an unstructured object.
	desired := new(unstructured.Unstructured)
	if err := convertByJSON(object, &desired.Object); err != nil {
		return nil, err
	}
	dropNullFields(desired.Object)
	delete(desired.Object, "status")
	metadata, _ := desired.Object["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return key != "labels" && key != "annotations" && key != "ownerReferences" && key != "finalizers"
	})
	desired.SetGroupVersionKind(target.groupKind().WithVersion(target.version))
	desired.SetName(target.Name)
	desired.SetNamespace(target.Namespace)

	// GetLabels and GetAnnotations would drop every entry if one is not a string.
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(desired.Object, "metadata", field); err != nil {
			return nil, fmt.Errorf("its %s must be a map of strings", field)
		}
	}
	desired.SetLabels(labels.Merge(desired.GetLabels(), labels.Set{ownerIDLabel: c.ownerID}))
	marks := labels.Set{ownerAnnotation: c.owner.clipped().String(), ownedObjectAnnotation: target.String()}
	annotations := labels.Merge(desired.GetAnnotations(), marks)
	// An object that was read back has these, and kubectl's holds a Secret's data.
	delete(annotations, appliedAnnotation)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	desired.SetAnnotations(annotations)

	// The digest lets the next apply tell a new wish from drift.
	public := desired.Object
	if target.isSecret() {
		if err := foldStringData(desired); err != nil {
			return nil, err
		}
		public = withoutSecretValues(desired)
	}
	data, err := json.Marshal(public)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(data)
	annotations[appliedAnnotation] = hex.EncodeToString(digest[:16])
	desired.SetAnnotations(annotations)
	return desired, nil
}

// dropNullFields removes what Go writes for a zero time or a nil slice, which
// an apply would claim. Empty objects stay: "emptyDir: {}" has a meaning.
func dropNullFields(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			}
			dropNullFields(field)
		}
	case []any:
		for _, item := range value {
			dropNullFields(item)
		}
	}
}
