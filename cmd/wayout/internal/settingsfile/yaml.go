package settingsfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/edit"
)

// parseYAML returns the documents that are not empty. The decoder enforces the
// limits, and its errors quote no text.
func parseYAML(text string) ([]*node, error) {
	decoder, err := edit.NewYAMLDecoder([]byte(text))
	if err != nil {
		return nil, err
	}
	all := &node{Kind: sequence}
	for {
		root, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return all.items(), nil
		}
		if err != nil {
			return nil, edit.Locate(err, text)
		}
		if err := normalize(root); err != nil {
			return nil, err
		}
		all.Content = append(all.Content, root)
	}
}

// normalize replaces each alias under n by what it points to, and each merge
// key by the fields that it brings. It refuses what has no one meaning.
func normalize(n *yaml.Node) error {
	if n.Kind == scalar && n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return fmt.Errorf("line %d has a YAML tag that only another tool can resolve", n.Line)
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias // An anchor comes first, so it is normalized already.
		} else if err := normalize(child); err != nil {
			return err
		}
	}
	if n.Kind != mapping {
		return nil
	}
	var fields []*yaml.Node
	var merged []*node
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key, field := pair[0], (*node)(pair[1]); {
		case key.Kind != scalar:
			return fmt.Errorf("line %d has a key that is not text; if the file is a template, render it first", key.Line)
		case seen[key.Value]:
			return fmt.Errorf("line %d repeats a key; remove one, or put --- between two documents", key.Line)
		case key.Tag == "!!merge":
			merged = append(field.items(), field)
		default:
			fields = append(fields, pair...)
		}
		seen[pair[0].Value] = true
	}
	for _, source := range merged {
		for i := 0; source.Kind == mapping && i < len(source.Content); i += 2 {
			if key := source.Content[i]; !seen[key.Value] {
				seen[key.Value] = true
				fields = append(fields, key, source.Content[i+1])
			}
		}
	}
	n.Content = fields
	return nil
}
