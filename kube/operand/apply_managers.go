package operand

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// isHandEdit knows a web console by "Mozilla": a write that names no manager
// gets the first word of its User-Agent. It spares "kubectl rollout restart":
// removing its annotation would restart the pods a second time.
func isHandEdit(manager string) bool {
	return slices.Contains([]string{"kubectl", "oc", "Mozilla"}, manager) ||
		strings.HasPrefix(manager, "kubectl-") && manager != "kubectl-rollout"
}

func (c *Client) fieldManager() string { return ownerManagerPrefix + c.ownerID }

// A managedEntry is one item of metadata.managedFields. It stays as JSON
// because its set of fields is a tree of maps, and opaque in the Go type.
type managedEntry map[string]any

func (e managedEntry) text(key string) string { s, _ := e[key].(string); return s }
func (e managedEntry) fields() map[string]any { m, _ := e["fieldsV1"].(map[string]any); return m }

// managedEntries returns a copy.
func managedEntries(live *unstructured.Unstructured) []managedEntry {
	items, _, _ := unstructured.NestedSlice(live.Object, "metadata", "managedFields")
	var entries []managedEntry
	for _, item := range items {
		if entry, ok := item.(map[string]any); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (c *Client) isOurEntry(e managedEntry) bool {
	return e.text("manager") == c.fieldManager() && e.text("operation") == "Apply" && e.text("subresource") == ""
}

// claimAdditions records unwanted fields as ours, so that the apply that
// follows removes them. That leaves lists and their keys to the API server,
// which has the schema. It returns the object as it then is.
func (c *Client) claimAdditions(ctx context.Context, at objectAddress, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	entries, changed := c.withAdditionsClaimed(live)
	if !changed {
		return live, nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": live.GetUID(), "resourceVersion": live.GetResourceVersion(), "managedFields": entries,
	}})
	if err != nil {
		return nil, err
	}
	return at.resource.Patch(ctx, at.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: c.fieldManager()})
}

func (c *Client) withAdditionsClaimed(live *unstructured.Unstructured) (entries []managedEntry, changed bool) {
	entries = managedEntries(live)
	ours := managedEntry{
		"manager": c.fieldManager(), "operation": "Apply", "apiVersion": live.GetAPIVersion(),
		"fieldsType": "FieldsV1", "fieldsV1": map[string]any{},
	}
	if i := slices.IndexFunc(entries, c.isOurEntry); i >= 0 && entries[i].fields() != nil {
		ours = entries[i]
	}
	entries = slices.DeleteFunc(entries, c.isOurEntry)
	for _, entry := range entries {
		manager := entry.text("manager")
		formerOwner := strings.HasPrefix(manager, ownerManagerPrefix)
		// In another version, the same path may mean another field.
		if entry.text("subresource") != "" || entry.text("apiVersion") != ours.text("apiVersion") ||
			!formerOwner && !c.options.UndoAdditions(manager) {
			continue
		}
		for key, subtree := range entry.fields() {
			if formerOwner || key != "f:metadata" && key != "f:status" {
				mergeFieldSet(ours.fields(), key, subtree)
				delete(entry.fields(), key)
				changed = true
			}
		}
	}
	return slices.DeleteFunc(append(entries, ours), func(e managedEntry) bool { return len(e.fields()) == 0 }), changed
}

// mergeFieldSet adds a subtree to a set in the FieldsV1 format, where a field
// is itself a member if it has no children, or has the child ".".
func mergeFieldSet(set map[string]any, key string, subtree any) {
	have, ok := set[key].(map[string]any)
	if !ok {
		set[key] = subtree
		return
	}
	add, _ := subtree.(map[string]any)
	if (len(have) == 0) != (len(add) == 0) {
		have["."] = map[string]any{}
	}
	for child, below := range add {
		mergeFieldSet(have, child, below)
	}
}
