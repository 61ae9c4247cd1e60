package edit

import (
	"fmt"
	"slices"
	"strings"
)

// A target is a node in the tree of edited paths. The tree lets one walk over
// a document serve all edits, and lets two new fields share a new parent.
type target struct {
	name     string
	field    string    // the whole path, for messages
	children []*target // in the order of the edits; none at the end of a path
	value    any       // as in Edit
	outcome  Outcome
}

// matcher reports whether a key in the config is a spelling of a name in a path.
type matcher func(key, name string) bool

// targetTree returns the root of the tree and the end of each edit's path.
func targetTree(edits []Edit, match matcher) (root *target, leaves []*target, err error) {
	root = &target{}
	for _, e := range edits {
		t := root
		isNew := false
		for i, name := range e.Path {
			next := t.child(name, match)
			isNew = next == nil
			if isNew {
				next = &target{name: name, field: strings.Join(e.Path[:i+1], ".")}
				t.children = append(t.children, next)
			} else if next.leaf() {
				break
			}
			t = next
		}
		if !isNew {
			return nil, nil, fmt.Errorf("the path %q is empty or overlaps another", e.Field())
		}
		t.value = e.Value
		leaves = append(leaves, t)
	}
	return root, leaves, nil
}

func (t *target) leaf() bool { return len(t.children) == 0 }

func (t *target) child(key string, match matcher) *target {
	for _, c := range t.children {
		if match(key, c.name) {
			return c
		}
	}
	return nil
}

// sets reports whether any edit at or below t writes a value. A parent is not
// worth creating for fields that are only cleared.
func (t *target) sets() bool {
	return t.value != nil || slices.ContainsFunc(t.children, (*target).sets)
}

// written returns the children that write a value.
func (t *target) written() []*target {
	return slices.DeleteFunc(slices.Clone(t.children), func(c *target) bool { return !c.sets() })
}

// markAdded records that everything written at or below t is new.
func (t *target) markAdded() {
	if t.value != nil && t.outcome == Unchanged {
		t.outcome = Added
	}
	for _, c := range t.children {
		c.markAdded()
	}
}
