package settingsfile

import (
	"fmt"
	"strings"
)

// A node is a piece of YAML or JSON. A nil node stands for null or absence, so
// that a path can be followed without a check at each step.
type node struct {
	line   int
	shape  shape
	text   string
	items  []*node
	fields map[string]*node
	size   int // of the tree with its aliases written out
}

type shape string

const (
	scalar   shape = "single value"
	sequence shape = "list"
	mapping  shape = "mapping"

	maxDepth = 100
	maxTree  = 32 << 20
	nodeCost = 16
)

// parseDocuments takes JSON as JSON alone. Read as YAML, a damaged file could
// parse with a stray word joined to a key.
func parseDocuments(lines []string, first string) ([]*node, error) {
	text := strings.Join(lines, "\n")
	if first[0] == '{' || first[0] == '[' {
		at := 0
		for _, line := range lines {
			if !isComment(line) {
				break
			}
			at += len(line) + 1
		}
		if !identifier.MatchString(strings.TrimLeft(text[at:], "{[ \t\n")) {
			return parseJSON(text[at:], 1+strings.Count(text[:at], "\n"))
		}
	}
	return parseYAML(text)
}

func (n *node) at(path ...string) *node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		n = n.fields[key]
	}
	return n
}

// has tells a key whose value is null from an absent one.
func (n *node) has(key string) bool {
	_, present := n.fields[key]
	return present
}

func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.text
}

// expect accepts absence, but not another shape, which would read as empty.
func (n *node) expect(want shape, name string) error {
	if n == nil || n.shape == want {
		return nil
	}
	return fmt.Errorf("line %d: %s is a %s where a %s belongs", n.line, name, n.shape, want)
}

// mappings returns the items of the list under key.
func (n *node) mappings(key string) ([]*node, error) {
	list := n.at(key)
	if err := list.expect(sequence, key); list == nil || err != nil {
		return nil, err
	}
	for _, item := range list.items {
		if err := item.expect(mapping, "an item of "+key); err != nil {
			return nil, err
		}
	}
	return list.items, nil
}

// find returns the first line with a key or value that matches, or 0.
func (n *node) find(match func(string) bool) int {
	if n == nil {
		return 0
	}
	first := 0
	consider := func(line int) {
		if line != 0 && (first == 0 || line < first) {
			first = line
		}
	}
	if match(n.text) {
		consider(n.line)
	}
	for _, item := range n.items {
		consider(item.find(match))
	}
	for key, field := range n.fields {
		if field != nil && match(key) {
			consider(field.line)
		}
		consider(field.find(match))
	}
	return first
}

// add puts child in a list, or in a mapping under key.
func (n *node) add(key string, child *node, line int) error {
	if _, repeated := n.fields[key]; repeated {
		return fmt.Errorf("line %d repeats a key; remove one, or put --- between two documents", line)
	}
	if n.shape == mapping {
		n.fields[key] = child
	} else if child != nil {
		n.items = append(n.items, child)
	}
	n.size += nodeCost + len(key)
	if child != nil {
		n.size += child.size
	}
	if n.size > maxTree {
		return fmt.Errorf("line %d: the document and its aliases expand to more than %d MiB", line, maxTree>>20)
	}
	return nil
}

func depthError(line int) error {
	return fmt.Errorf("line %d is nested more than %d deep, or refers to itself", line, maxDepth)
}
