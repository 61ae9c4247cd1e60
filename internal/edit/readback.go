package edit

import (
	"maps"
	"math"
	"slices"
	"time"
)

// mismatch returns the target at which after is anything other than before
// with the edits made, or nil. It knows nothing of how the text was spliced.
func mismatch(before, after map[any]any, t *target, match matcher) *target {
	edited := func(key any) *target {
		if name, ok := key.(string); ok {
			return t.child(name, match)
		}
		return nil
	}
	lost := 0 // the keys that have to stay, less those that after has
	for key := range before {
		if c := edited(key); c == nil || !c.leaf() {
			lost++
		}
	}
	var misshapen *target
	found := map[*target]bool{}    // the children of t that after has
	wrong := map[*target]*target{} // for each of those that differs, where
	for key, got := range after {
		old, existed := before[key]
		c := edited(key)
		if existed && (c == nil || !c.leaf()) {
			lost--
		}
		switch {
		case c == nil:
			if !existed || !equal(old, got) {
				return t
			}
		case c.leaf():
			found[c] = true
			if !(Edit{Value: c.value}).MetBy(got) {
				wrong[c] = c
			}
		default:
			oldMap, wasMap := old.(map[any]any)
			gotMap, isMap := got.(map[any]any)
			if !isMap && (got != nil || wasMap) || !wasMap && old != nil {
				misshapen = c
				continue
			}
			found[c] = true
			if bad := mismatch(oldMap, gotMap, c, match); bad != nil {
				wrong[c] = bad
			}
		}
	}
	if lost > 0 {
		return t
	}
	if misshapen != nil {
		return misshapen
	}
	// Going by the edits' order keeps the message the same from run to run.
	for _, c := range t.children {
		if wrong[c] != nil {
			return wrong[c]
		}
		if !found[c] && c.sets() {
			return c
		}
	}
	return nil
}

// equal is reflect.DeepEqual for settings, except that .nan equals itself.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[any]any:
		b, ok := b.(map[any]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case float64:
		b, ok := b.(float64)
		return ok && (a == b || math.IsNaN(a) && math.IsNaN(b))
	case time.Time:
		b, ok := b.(time.Time)
		return ok && a.Equal(b)
	}
	return a == b
}
