package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file turns JSON into syntax trees, and syntax trees into JSON or YAML.
// The YAML parser cannot stand in for JSON's, since it lacks some of its escapes.

const stringTag = "!!str"

var (
	// A string that matches the first and not the second is one in YAML 1.1 even
	// without quotes.
	startsLikeWord = regexp.MustCompile(`^[A-Za-z/]`)
	keyword        = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)

	firstIndent = regexp.MustCompile(`^\{\s*\n([ \t]+)`)
)

// newNode returns the tree of a value's JSON form.
func newNode(value any) (*yaml.Node, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return parseJSON(text)
}

func stringNode(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: s}
	if !startsLikeWord.MatchString(s) || keyword.MatchString(s) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// parseJSON keeps the order of keys and the spelling of numbers.
func parseJSON(text []byte) (*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return readJSON(decoder)
}

func readJSON(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return stringNode(token), nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := readJSON(decoder)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err := decoder.Token() // the closing bracket
		return n, err
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
	}
}

// encodeNew returns the text of an object that was not in the input.
func encodeNew(object any, asJSON bool) ([]byte, error) {
	root, err := newNode(object)
	if err != nil {
		return nil, err
	}
	if !asJSON {
		return encodeYAML(root, true)
	}
	text, err := encodeJSON(root, "  ")
	return append(text, '\n'), err
}

// jsonIndent returns one level of a JSON object's indentation, if it has any.
func jsonIndent(text []byte) string {
	if match := firstIndent.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// encodeJSON writes a tree that came from JSON. With no indent it is one line.
func encodeJSON(root *yaml.Node, indent string) ([]byte, error) {
	var flat, out bytes.Buffer
	encoder := json.NewEncoder(&flat)
	encoder.SetEscapeHTML(false)
	if err := writeJSON(&flat, encoder, root); err != nil {
		return nil, err
	}
	if indent == "" {
		err := json.Compact(&out, flat.Bytes())
		return out.Bytes(), err
	}
	err := json.Indent(&out, flat.Bytes(), "", indent)
	return out.Bytes(), err
}

// writeJSON writes a node to out, which is also where encoder writes.
func writeJSON(out *bytes.Buffer, encoder *json.Encoder, n *yaml.Node) error {
	if n.Tag == stringTag {
		return encoder.Encode(n.Value)
	}
	if n.Kind == yaml.ScalarNode {
		out.WriteString(n.Value)
		return nil
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		if err := writeJSON(out, encoder, child); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[1])
	return nil
}

func encodeYAML(root *yaml.Node, compactLists bool) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if compactLists {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// hasCompactLists reports whether any list's dashes are in the column of its key.
func hasCompactLists(root *yaml.Node) bool {
	compact := false
	walk(root, func(n *yaml.Node) {
		for i := 1; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			key, value := n.Content[i-1], n.Content[i]
			compact = compact || value.Kind == yaml.SequenceNode && value.Column == key.Column
		}
	})
	return compact
}

// keepMeaning mends what the encoder would write otherwise than it was read. It
// spells out the tag of a merge key, and inside braces it makes a string of a
// value that is left out.
func keepMeaning(n *yaml.Node) {
	if isMergeKey(n) {
		n.Tag = ""
	}
	for _, child := range n.Content {
		if n.Style&yaml.FlowStyle != 0 && child.Tag == "!!null" && child.Value == "" {
			child.Value = "null"
		}
	}
}

func quoteBlockScalar(n *yaml.Node) {
	const block = yaml.LiteralStyle | yaml.FoldedStyle
	if n.Kind == yaml.ScalarNode && (n.Style&block != 0 || strings.Contains(n.Value, "\n")) {
		n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
}
