package settingsfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The scanner's and parser's complaints are fixed phrases that follow a line
// number. Any other message may quote the text.
var yamlComplaint = regexp.MustCompile(`^yaml: line (\d+): ((?:did not find|found|could not find|mapping values|block sequence) [a-z <>',:{}\[\]-]+)$`)

func parseYAML(text string) ([]*node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	all, c := &node{shape: sequence}, converter{anchored: map[*yaml.Node]*node{}}
	for {
		var raw yaml.Node
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return all.items, nil
		} else if err != nil {
			return nil, yamlError(err, text)
		}
		for _, root := range raw.Content {
			document, err := c.convert(root, 0)
			if err == nil {
				err = all.add("", document, root.Line)
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

func yamlError(err error, text string) error {
	message := err.Error()
	if m := yamlComplaint.FindStringSubmatch(message); m != nil {
		return fmt.Errorf("the YAML is not valid near line %s: %s", m[1], m[2])
	}
	if rest, ok := strings.CutPrefix(message, "yaml: unknown anchor '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		before, _, _ := strings.Cut(text, "*"+name)
		return fmt.Errorf("the YAML is not valid at line %d: a value that starts with * needs quotes", 1+strings.Count(before, "\n"))
	}
	if strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters") {
		return errors.New("the YAML has control characters or is in an old encoding; save it as UTF-8")
	}
	line := 1 // the parser leaves out the number of the first line
	_, _ = fmt.Sscanf(message, "yaml: line %d:", &line)
	return fmt.Errorf("the YAML is not valid near line %d", line)
}

// A converter turns the parser's nodes into ours.
type converter struct {
	anchored map[*yaml.Node]*node // shared by aliases, so that none is converted twice
	merged   int                  // fields copied by <<, which cannot be shared
}

const maxMerged = 1 << 18

func (c *converter) convert(raw *yaml.Node, depth int) (*node, error) {
	if raw.Kind == yaml.AliasNode {
		n, finished := c.anchored[raw.Alias]
		if !finished {
			return nil, depthError(raw.Line)
		}
		return n, nil
	}
	if depth > maxDepth {
		return nil, depthError(raw.Line)
	}
	n := &node{line: raw.Line}
	var err error
	switch {
	case raw.Kind == yaml.MappingNode:
		n.shape, n.fields = mapping, map[string]*node{}
		err = c.convertFields(n, raw.Content, depth)
	case raw.Kind == yaml.SequenceNode:
		n.shape = sequence
		for i := 0; i < len(raw.Content) && err == nil; i++ {
			var item *node
			if item, err = c.convert(raw.Content[i], depth+1); err == nil {
				err = n.add("", item, raw.Content[i].Line)
			}
		}
	case raw.Tag == "!!null":
		n = nil
	case raw.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(raw.Tag, "!!"):
		err = fmt.Errorf("line %d has a YAML tag that only another tool can resolve", raw.Line)
	default:
		n.shape, n.text, n.size = scalar, raw.Value, len(raw.Value)
	}
	if raw.Anchor != "" {
		c.anchored[raw] = n
	}
	return n, err
}

func (c *converter) convertFields(n *node, pairs []*yaml.Node, depth int) error {
	var merged []*node
	for i := 0; i+1 < len(pairs); i += 2 {
		key, err := c.convert(pairs[i], depth+1)
		if err != nil {
			return err
		}
		if key != nil && key.shape != scalar {
			return fmt.Errorf("line %d has a key that is not text; if the file is a template, render it first", pairs[i].Line)
		}
		child, err := c.convert(pairs[i+1], depth+1)
		if err == nil {
			err = n.add(key.String(), child, pairs[i].Line)
		}
		if err != nil {
			return err
		}
		if pairs[i].Tag == "!!merge" && child != nil {
			merged = append(append(merged, child), child.items...)
			delete(n.fields, key.String())
		}
	}
	for _, source := range merged {
		if c.merged += len(source.fields); c.merged > maxMerged {
			return fmt.Errorf("line %d: the merges with << expand to more than %d fields", n.line, maxMerged)
		}
		for key, field := range source.fields {
			if _, own := n.fields[key]; !own {
				n.fields[key] = field
			}
		}
	}
	return nil
}
