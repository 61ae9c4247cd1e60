package inject

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
)

// A tree applies a JSON patch to a document's syntax tree. In YAML one node can
// stand in several places, by an alias or a merge key, so a node gets a copy of
// its own before it is changed.
type tree struct{ root *yaml.Node }

// apply carries out one operation, whose value is the JSON in text.
func (t tree) apply(op string, steps []string, text []byte) error {
	parent := t.root
	for _, step := range steps[:len(steps)-1] {
		i := find(parent, step)
		if i < 0 {
			return errAmbiguous
		}
		parent = parent.Content[i]
		t.unshare(parent)
	}
	last := steps[len(steps)-1]
	value, err := parseJSON(text)
	if err != nil {
		return err
	}
	if len(parent.Content) == 0 {
		parent.Style &^= yaml.FlowStyle // "{}" is no wish for one long line
	}

	if parent.Kind == yaml.SequenceNode && op == podinject.Add {
		i, err := strconv.Atoi(last)
		if err != nil || i > len(parent.Content) {
			return errAmbiguous
		}
		parent.Content = slices.Insert(parent.Content, i, value)
		return nil
	}
	i := find(parent, last)
	switch {
	case i < 0 && op == podinject.Add:
		parent.Content = append(parent.Content, stringNode(last), value)
		return nil
	case i < 0:
		return errAmbiguous
	}
	old := parent.Content[i]
	walk(old, t.unshare)
	switch {
	case op != podinject.Remove:
		parent.Content[i] = value
		keepComments(parent, i, old)
	case parent.Kind == yaml.MappingNode:
		parent.Content = slices.Delete(parent.Content, i-1, i+1)
	default:
		parent.Content = slices.Delete(parent.Content, i, i+1)
	}
	return nil
}

// keepComments gives the comments of old to the child that took its place. A
// block has no line of its own, so a comment on the line goes to its key.
func keepComments(parent *yaml.Node, i int, old *yaml.Node) {
	value := parent.Content[i]
	value.HeadComment, value.FootComment = old.HeadComment, old.FootComment
	if value.Kind != yaml.ScalarNode && parent.Kind == yaml.MappingNode {
		value = parent.Content[i-1]
	}
	value.LineComment += old.LineComment
}

// find returns the index in parent.Content of an item, or of a key's value, or
// -1. A value that a mapping has only by a merge key is first copied into it.
func find(parent *yaml.Node, step string) int {
	if parent.Kind == yaml.SequenceNode {
		i, err := strconv.Atoi(step)
		if err != nil || i >= len(parent.Content) {
			return -1
		}
		return i
	}
	value := lookup(parent, step)
	if value == nil {
		return -1
	}
	if i := slices.Index(parent.Content, value); i >= 0 {
		return i
	}
	parent.Content = append(parent.Content, stringNode(step), clone(value))
	return len(parent.Content) - 1
}

// unshare makes n stand in one place only. An alias becomes a copy of its
// target, and so does each alias to n.
func (t tree) unshare(n *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		expand(n)
	}
	if n.Anchor == "" {
		return
	}
	n.Anchor = ""
	walk(t.root, func(other *yaml.Node) {
		if other.Alias == n {
			expand(other)
		}
	})
}

func expand(alias *yaml.Node) {
	comments := strings.TrimSpace(alias.HeadComment + "\n" + alias.LineComment)
	foot := alias.FootComment
	*alias = *clone(alias.Alias)
	alias.HeadComment, alias.FootComment = comments, foot
}

// clone copies a node without its anchors and comments, which stay with the original.
func clone(n *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Alias: n.Alias}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, clone(child))
	}
	return copied
}

// walk visits n and all below it, and follows no alias.
func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

// lookup returns the value at a path of keys, or nil. As for kubectl, the last
// of a mapping's entries wins, even if it is a merge key.
func lookup(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	n = resolve(n)
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for i := len(n.Content) - 2; i >= 0; i -= 2 {
		key, value := resolve(n.Content[i]), n.Content[i+1]
		if key.Value == path[0] {
			return lookup(value, path[1:]...)
		}
		if !isMergeKey(key) {
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			if merged := lookup(source, path[0]); merged != nil {
				return lookup(merged, path[1:]...)
			}
		}
	}
	return nil
}

// scalarAt returns the scalar under a key, or "".
func scalarAt(n *yaml.Node, key string) string {
	if value := resolve(lookup(n, key)); value != nil {
		return value.Value
	}
	return ""
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isMergeKey(n *yaml.Node) bool { return n.Tag == "!!merge" }
