package operand

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/internal/fault"
)

// ApplyInto is [Client.Apply], and also puts the cluster's object into result,
// with its UID, defaults and status. It always reads the whole object. result is a
// pointer to a typed object of the same kind and version, or to an unstructured
// one. All that it held is replaced, unless there is an error.
//
// Do not apply result later: that would claim the server's defaults, and what
// others have set.
func (c *Client) ApplyInto(ctx context.Context, object, result runtime.Object) (Outcome, error) {
	if err := c.checkResultType(object, result); err != nil {
		return "", err
	}
	target, err := c.locate("applying", object)
	if err != nil {
		return "", err
	}
	applied, err := c.apply(ctx, "applying", target, object, c.ownerID)
	if err != nil {
		return "", err
	}
	// Decoding into result itself would keep the fields that the object lacks.
	fresh := reflect.New(reflect.TypeOf(result).Elem())
	if err := convertByJSON(applied.object, fresh.Interface()); err != nil {
		return "", fault.Errorf("%s was applied, but does not fit a %T: %w", refOf(applied.object), result, err)
	}
	reflect.ValueOf(result).Elem().Set(fresh.Elem())
	return applied.outcome, nil
}

// checkResultType refuses, before anything is written, a result that is known
// not to suit object.
func (c *Client) checkResultType(object, result runtime.Object) error {
	if isNil(result) || reflect.TypeOf(result).Kind() != reflect.Pointer {
		return fault.Errorf("the result must be a pointer to an object, and not nil")
	}
	target, err := c.identify(object)
	if err != nil {
		return err
	}
	if _, ok := result.(runtime.Unstructured); ok {
		return nil
	}
	kind := target.groupKind().WithVersion(target.version)
	if kinds, _, err := c.options.Scheme.ObjectKinds(result); err == nil && !slices.Contains(kinds, kind) {
		return fault.Errorf("applying %s: a %T cannot hold the result, which is a %s of %s",
			target.Ref, result, kind.Kind, kind.GroupVersion())
	}
	return nil
}

// convertByJSON copies from into the value that to points at.
func convertByJSON(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, to)
}
