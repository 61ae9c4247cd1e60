package operand

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/wayout/wayout/internal/inject"
)

// A key that a person adds to a Secret or a ConfigMap is data, and may be its
// only copy. So it is not undone, as an addition to another object is.

func (r Ref) holdsKeys() bool { return r.isSecret() || r.Group == "" && r.Kind == "ConfigMap" }

// keyFields are the maps of keys, each with the one that cannot have the same key.
var keyFields = map[string]string{"data": "binaryData", "binaryData": "data"}

func keysIn(object *unstructured.Unstructured, field string) map[string]any {
	keys, _ := object.Object[field].(map[string]any)
	return keys
}

// droppedKeys returns the keys of live that are the owner's to remove. An apply
// alone would leave those that a person manages too, as after a copy of the
// object was applied or replaced.
func droppedKeys(desired, live *unstructured.Unstructured) (*fieldpath.Set, error) {
	written := fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, ownerManagerPrefix) {
			fields, err := decodeFields(entry)
			if err != nil {
				return nil, err
			}
			written = written.Union(fields)
		}
	}
	dropped := fieldpath.NewSet()
	for field, other := range keyFields {
		for key := range keysIn(live, field) {
			path := fieldpath.MakePathOrDie(field, key)
			ours := written.Has(path) || keysIn(desired, other)[key] != nil
			if ours && keysIn(desired, field)[key] == nil {
				dropped.Insert(path)
			}
		}
	}
	return dropped, nil
}

// retiredKeys returns the keys of a companion Secret that go whoever wrote them, even
// the client that an operator used before it adopted the Secret.
func retiredKeys(desired, live *unstructured.Unstructured) *fieldpath.Set {
	retired, wanted := fieldpath.NewSet(), keysIn(desired, "data")
	if !refOf(desired).isSecret() || wanted[inject.RevisionKey] == nil {
		return retired
	}
	for key := range keysIn(live, "data") {
		if inject.IsRetiredWithSettings(key) && wanted[key] == nil {
			retired.Insert(fieldpath.MakePathOrDie("data", key))
		}
	}
	return retired
}

// keepOthersKeys gives desired an empty map where it has none and live has keys of
// others. When an apply drops a map, the API server spares only the keys that have a
// manager, and one that was applied as stringData has none.
func (c *Client) keepOthersKeys(desired, live *unstructured.Unstructured) error {
	if !refOf(live).holdsKeys() {
		return nil
	}
	ours, err := decodeFields(c.ourEntry(live))
	if err != nil {
		return err
	}
	for field := range keyFields {
		for key := range keysIn(live, field) {
			if desired.Object[field] == nil && !ours.Has(fieldpath.MakePathOrDie(field, key)) {
				desired.Object[field] = map[string]any{}
			}
		}
	}
	return nil
}
