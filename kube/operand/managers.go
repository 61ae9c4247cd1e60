package operand

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// isHandEdit reports whether a field manager is a person's tool. A web console
// is "Mozilla", since a write that names no manager gets the first word of its
// User-Agent. "kubectl rollout restart" is spared: removing its annotation
// would restart the pods a second time.
func isHandEdit(manager string) bool {
	return slices.Contains([]string{"kubectl", "oc", "Mozilla"}, manager) ||
		strings.HasPrefix(manager, "kubectl-") && manager != "kubectl-rollout"
}

func (c *Client) fieldManager() string { return ownerManagerPrefix + c.ownerID }

// isOurEntry reports whether an item of managedFields records this owner's applies.
func (c *Client) isOurEntry(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == c.fieldManager() && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == "" && e.FieldsV1 != nil
}

// ourEntry returns this owner's item of live's managedFields, or a new one with no fields.
func (c *Client) ourEntry(live *unstructured.Unstructured) metav1.ManagedFieldsEntry {
	entries := live.GetManagedFields()
	if i := slices.IndexFunc(entries, c.isOurEntry); i >= 0 {
		return entries[i]
	}
	return metav1.ManagedFieldsEntry{
		Manager: c.fieldManager(), Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
	}
}

// decodeFields returns the set of fields that an item of managedFields records.
func decodeFields(e metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if e.FieldsV1 == nil {
		return fields, nil
	}
	raw, err := e.FieldsV1.MarshalJSON() // newer client-go has no field Raw
	if err == nil {
		err = fields.FromJSON(bytes.NewReader(raw))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the fields that %q manages: %w", e.Manager, err)
	}
	return fields, nil
}

// claimAdditions records unwanted fields as ours, so that the apply that
// follows removes them. That leaves lists and their keys to the API server,
// which has the schema. It returns the object as it then is, and whether there
// were any.
func (c *Client) claimAdditions(
	ctx context.Context, target objectTarget, desired, live *unstructured.Unstructured,
) (result *unstructured.Unstructured, claimed bool, err error) {
	entries, err := c.claimedEntries(desired, live)
	if err != nil || entries == nil {
		return live, false, err
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": live.GetUID(), "resourceVersion": live.GetResourceVersion(), "managedFields": entries,
	}})
	if err != nil {
		return nil, false, err
	}
	result, err = target.resource.Patch(ctx, target.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: c.fieldManager(), DryRun: c.dryRun})
	return result, true, err
}

// metadataAndStatus is where an addition stays, even if it was made by hand.
var metadataAndStatus = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"), fieldpath.MakePathOrDie("status"))

// claimedEntries returns live's managedFields with the unwanted fields moved to
// our entry, or nil if there are none. They are all that a former owner applied,
// what [ClientOptions.UndoAdditions] chooses, a companion's [retiredKeys], and in
// an adoption the proxy variables. client-go's csaupgrade cannot do this: it moves
// whole entries, and only those of updates.
func (c *Client) claimedEntries(desired, live *unstructured.Unstructured) ([]metav1.ManagedFieldsEntry, error) {
	ours := c.ourEntry(live)
	adopting := ownerIDOf(live) != c.ownerID
	undoAdditions, keepKeys := c.options.UndoAdditions, false
	if undoAdditions == nil {
		undoAdditions, keepKeys = isHandEdit, refOf(live).holdsKeys()
	}
	retired, claimed := retiredKeys(desired, live), fieldpath.NewSet()
	var others []metav1.ManagedFieldsEntry
	for _, entry := range slices.DeleteFunc(live.GetManagedFields(), c.isOurEntry) {
		formerOwner := strings.HasPrefix(entry.Manager, ownerManagerPrefix)
		// In another version, the same path may mean another field.
		samePaths := entry.Subresource == "" && entry.APIVersion == ours.APIVersion
		undo := samePaths && (formerOwner || undoAdditions(entry.Manager))
		if !samePaths || !undo && !adopting && retired.Empty() {
			others = append(others, entry)
			continue
		}
		fields, err := decodeFields(entry)
		if err != nil {
			return nil, err
		}
		unwanted := fieldpath.NewSet()
		switch {
		case formerOwner:
			unwanted = fields
		case undo && keepKeys:
			dropped, err := droppedKeys(desired, live)
			if err != nil {
				return nil, err
			}
			unwanted = fields.Intersection(dropped)
		case undo:
			unwanted = fields.RecursiveDifference(metadataAndStatus)
		case adopting:
			unwanted = injectedProxyFields(desired, fields)
		}
		unwanted = unwanted.Union(fields.Intersection(retired))
		claimed = claimed.Union(unwanted)
		others, err = appendEntry(others, entry, fields.Difference(unwanted))
		if err != nil {
			return nil, err
		}
	}
	if claimed.Empty() && retired.Empty() {
		return nil, nil
	}
	applied, err := decodeFields(ours)
	if err != nil {
		return nil, err
	}
	// A key that was applied as stringData has no manager.
	if claimed = claimed.Union(retired.Difference(applied)); claimed.Empty() {
		return nil, nil
	}
	return appendEntry(others, ours, applied.Union(claimed))
}

// appendEntry appends entry with fields in place of its own, unless there are none.
func appendEntry(
	entries []metav1.ManagedFieldsEntry, entry metav1.ManagedFieldsEntry, fields *fieldpath.Set,
) ([]metav1.ManagedFieldsEntry, error) {
	if fields.Empty() {
		return entries, nil
	}
	raw, err := fields.ToJSON()
	if err != nil {
		return nil, err
	}
	entry.FieldsV1 = new(metav1.FieldsV1)
	err = entry.FieldsV1.UnmarshalJSON(raw)
	return append(entries, entry), err
}
