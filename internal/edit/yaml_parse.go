package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// A yamlSource is a text with its syntax tree.
type yamlSource struct {
	*yamlText
	root    *yaml.Node          // nil when the text holds no document
	aliased map[*yaml.Node]bool // the nodes that an alias points to
	merges  bool                // whether there is a merge key anywhere
	values  int                 // as [MaxValues] counts them
}

func parseYAML(text []byte) (*yamlSource, error) {
	decoder, err := NewConfigDecoder(text)
	if err != nil {
		return nil, err
	}
	root, err := decoder.Next() // a config's reader ignores any later document
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &yamlSource{yamlText: indexYAML(text), root: root, aliased: decoder.aliased, merges: decoder.merges, values: decoder.values}, nil
}

// A YAMLDecoder parses the documents of a YAML text within [MaxSize],
// [MaxDepth] and a limit on what aliases expand to. A caller may therefore
// follow every alias. Its errors never quote the text.
type YAMLDecoder struct {
	text    []byte
	decoder *yaml.Decoder

	limits yamlLimits

	expanded int                   // the size of the documents so far, with their aliases written out
	values   int                   // the number of nodes in them
	anchored map[*yaml.Node]extent // the anchored nodes that have been measured
	aliased  map[*yaml.Node]bool   // the nodes that an alias points to
	merges   bool                  // whether there is a merge key anywhere
}

// NewYAMLDecoder takes UTF-8 with no byte-order mark, and no %TAG directive.
func NewYAMLDecoder(text []byte) (*YAMLDecoder, error) {
	return newYAMLDecoder(text, yamlLimits{size: MaxSize, values: math.MaxInt, depth: MaxDepth})
}

// NewConfigDecoder is [NewYAMLDecoder] with the lower limits of a config.
func NewConfigDecoder(text []byte) (*YAMLDecoder, error) {
	decoder, err := newYAMLDecoder(text, yamlLimits{size: MaxConfigSize, values: MaxValues, depth: maxConfigDepth})
	if err != nil {
		return nil, err
	}
	return decoder, checkYAMLCost(text)
}

func newYAMLDecoder(text []byte, limits yamlLimits) (*YAMLDecoder, error) {
	switch {
	case len(text) > limits.size:
		return nil, tooLarge(limits.size)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errNotText
	case bytes.HasPrefix(text, []byte("\ufeff")):
		return nil, refuse(1, "it starts with more than one byte-order mark")
	case bytes.Contains(text, []byte("%TAG")) && tagDirective.Match(text):
		return nil, refuse(0, "it has a %%TAG directive; remove it, and write each tag out")
	}
	return &YAMLDecoder{
		text:     text,
		decoder:  yaml.NewDecoder(bytes.NewReader(text)),
		limits:   limits,
		anchored: map[*yaml.Node]extent{},
		aliased:  map[*yaml.Node]bool{},
	}, nil
}

// Next returns the root of the next document, or [io.EOF] after the last.
func (d *YAMLDecoder) Next() (*yaml.Node, error) {
	var doc yaml.Node
	err := d.decoder.Decode(&doc)
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, syntaxError(d.betterError(err))
	}
	root := doc.Content[0]
	b, err := d.measure(root)
	if err != nil {
		return nil, err
	}
	d.expanded += b.size
	d.values += b.values
	return root, nil
}

// betterError parses the text again with yaml.v2, which reports the line of a
// fault. yaml.v3 reports the line on which the enclosing collection starts.
func (d *YAMLDecoder) betterError(fallback error) error {
	decoder := yamlv2.NewDecoder(bytes.NewReader(d.text))
	for {
		err := decoder.Decode(new(syntaxOnly))
		if errors.Is(err, io.EOF) {
			return fallback
		}
		if err != nil {
			return err
		}
	}
}

// syntaxOnly makes yaml.v2 parse a text without expanding its aliases.
type syntaxOnly struct{}

func (*syntaxOnly) UnmarshalYAML(func(any) error) error { return nil }

// extent is the size, the number of nodes and the depth of a node with its aliases written out.
type extent struct{ size, values, depth int }

// measure enforces the limits without expanding anything, and notes aliases
// and merge keys on the way.
func (d *YAMLDecoder) measure(n *yaml.Node) (extent, error) {
	if n.Kind == yaml.AliasNode {
		d.aliased[n.Alias] = true
		b, complete := d.anchored[n.Alias]
		if !complete {
			return b, refuse(n.Line, "a YAML alias points to a value that contains it")
		}
		return b, nil
	}
	d.merges = d.merges || n.Tag == "!!merge"
	b := extent{size: 1 + len(n.Value), values: 1}
	for _, child := range n.Content {
		c, err := d.measure(child)
		if err != nil {
			return b, err
		}
		b = extent{b.size + c.size, b.values + c.values, max(b.depth, c.depth)}
		if most := 2 * d.limits.size; d.expanded+b.size > most {
			return b, refuse(child.Line, "YAML aliases expand it past the limit of %d MiB", most>>20)
		}
		if b.values > d.limits.values {
			return b, errTooManyValues
		}
	}
	if n.Kind != yaml.ScalarNode {
		b.depth++
	}
	if b.depth > d.limits.depth {
		return b, refuse(n.Line, tooDeep, d.limits.depth)
	}
	if n.Anchor != "" {
		d.anchored[n] = b
	}
	return b, nil
}

const (
	tooDeep  = "it is nested more than %d levels deep"
	noAnchor = "an alias has no anchor (a value that starts with * needs quotes)"
)

var (
	// fixedProblem matches the scanner's and parser's messages, which are
	// constants. The decoder's quote the text, and start with other words.
	fixedProblem = lazyregexp.New(`^yaml: (?:line (\d+): )?` +
		`((?:found|did not find|could not find|mapping|block sequence|control characters) .*)$`)
	// zeroBased matches the messages whose line yaml.v2 counts from 0.
	zeroBased = lazyregexp.New(`^did not find expected (key|node content|'-' indicator|',' or|<document)`)
)

// syntaxError keeps of a parser's error only what cannot hold a secret.
func syntaxError(err error) error {
	const invalid = "it is not valid JSON or YAML: %s"
	message := err.Error()
	if m := fixedProblem.FindStringSubmatch(message); m != nil {
		line, _ := strconv.Atoi(m[1]) // stays 0 when the parser gives none
		if line > 0 && zeroBased.MatchString(m[2]) {
			line++
		}
		if m[2] == "found unknown escape character" || m[2] == "found invalid Unicode character escape code" {
			m[2] += ` (it is read as YAML, which has no \/ and no surrogate pairs)`
		}
		return &Error{Line: line, Reason: fmt.Sprintf(invalid, m[2]), syntax: true}
	}
	switch {
	case strings.HasPrefix(message, "yaml: unknown anchor"):
		return refuse(0, invalid, noAnchor)
	case strings.HasPrefix(message, "yaml: invalid map key"):
		return refuse(0, invalid, "a key is a list or a mapping (is a {{ template }} left unfilled?)")
	case strings.HasPrefix(message, "yaml: document contains excessive aliasing"):
		return refuse(0, "YAML aliases expand it too far")
	case strings.Contains(message, "exceeded max depth"):
		return refuse(0, tooDeep, MaxDepth)
	}
	return refuse(0, invalid, "a value does not fit its tag or merge key")
}

// checkUniqueKeys refuses a mapping, at or below n, that has a key twice.
func checkUniqueKeys(n *yaml.Node) error {
	if n.Kind == yaml.MappingNode {
		lines := make(map[string]int, len(n.Content)/2)
		for key := range members(n) {
			name := resolved(key)
			if first, repeated := lines[name.Value]; repeated && name.Kind == yaml.ScalarNode {
				return refuse(key.Line, "it repeats the key of line %d, which its reader rejects", first)
			}
			lines[name.Value] = key.Line
		}
	}
	for _, child := range n.Content {
		if err := checkUniqueKeys(child); err != nil {
			return err
		}
	}
	return nil
}

// members yields the keys and values of a mapping.
func members(m *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(m.Content); i += 2 {
			if !yield(m.Content[i], m.Content[i+1]) {
				return
			}
		}
	}
}

// resolved returns the node that n stands for, if it is an alias.
func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlockScalar(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

// isOmitted reports whether n is a value with no text, such as that of "key:".
func isOmitted(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

// holds reports whether the consumer reads n as want already. Nil stands for
// any cleared value.
func holds(n *yaml.Node, want any) bool {
	n = resolved(n)
	if n.Kind != yaml.ScalarNode || n.Style&yaml.TaggedStyle != 0 || n.Tag == "!!timestamp" {
		return false
	}
	return Edit{Value: want}.MetBy(scalarValue(n))
}

// scalarValue returns what yaml.v2 makes of a scalar with no tag.
func scalarValue(n *yaml.Node) any {
	switch {
	case isNull(n):
		return nil
	case n.Style != 0:
		return n.Value
	case n.Tag == "!!int", n.Tag == "!!float":
		var number any
		_ = n.Decode(&number) // the tag says that it is one
		return number
	}
	// To yaml.v2, though not to yaml.v3, these are all booleans.
	switch n.Value {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false
	}
	return n.Value
}
