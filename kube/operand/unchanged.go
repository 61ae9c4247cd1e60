package operand

import (
	"crypto/sha256"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An applyRecord is a digest of an apply: what was sent, and the object that
// resulted. While both stay the same, applying again would change nothing.
//
// Comparing desired with live could not tell that, since the server adds
// defaults and rewrites values. The digest covers a Secret's values, so it is
// kept in memory only.
type applyRecord [sha256.Size]byte

// recordOf returns the record of desired having given live.
func (c *Client) recordOf(desired, live *unstructured.Unstructured) applyRecord {
	parts := []any{appliedContent(desired), appliedContent(live), live.GetUID(), c.ourEntry(live).FieldsV1}
	data, _ := json.Marshal(parts) // all of it was decoded from JSON
	return sha256.Sum256(data)
}

// appliedContent returns an object without its status and the server's
// book-keeping, which change without there being anything to repair.
func appliedContent(object *unstructured.Unstructured) map[string]any {
	content := maps.Clone(object.Object)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, key := range []string{"uid", "resourceVersion", "generation", "managedFields"} {
		delete(metadata, key)
	}
	content["metadata"] = metadata
	return content
}
