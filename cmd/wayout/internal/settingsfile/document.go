package settingsfile

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// A node is a YAML node that [normalize] has been over, with methods to read
// it. A nil node stands for null or absence, so that a path can be followed
// without a check at each step.
type node yaml.Node

const (
	scalar   = yaml.ScalarNode
	sequence = yaml.SequenceNode
	mapping  = yaml.MappingNode

	nullTag = "!!null"
)

var (
	kindNames = map[yaml.Kind]string{scalar: "single value", sequence: "list", mapping: "mapping"}
	yamlStart = lazyregexp.New(`^(---|%YAML|[{\[]|- |["']?[\w./-]+["']?\s*:(\s|$))`)
	// documentMarker matches what starts or ends a document in a stream.
	documentMarker = lazyregexp.New(`(?m)^(?:---|\.\.\.)(?:[ \t]|$)`)
)

// parseDocuments takes JSON as JSON alone. Read as YAML, a damaged file could
// parse with a stray word joined to a key.
func parseDocuments(in input) ([]*node, error) {
	text := strings.Join(in.lines, "\n")
	body, skipped := skipComments(text)
	if strings.ContainsAny(in.first[:1], "{[") && !documentMarker.MatchString(body) &&
		(json.Valid([]byte(body)) || !identifier.MatchString(strings.TrimLeft(body, "{[ \t\n"))) {
		return parseJSON(body, 1+skipped)
	}
	return parseStream(text)
}

// parseStream reads YAML documents, of which any may be JSON. Those go to the
// JSON parser, and leave blank lines for the YAML parser to count.
func parseStream(text string) ([]*node, error) {
	var documents []*node
	var rest strings.Builder
	line, start := 1, 0
	for _, marker := range append(documentMarker.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		document := text[start:marker[0]]
		breaks := strings.Count(document, "\n")
		if body, skipped := skipComments(document); json.Valid([]byte(body)) {
			parsed, err := parseJSON(body, line+skipped)
			if err != nil {
				return nil, err
			}
			documents = append(documents, slices.DeleteFunc(parsed, func(n *node) bool { return n.Tag == nullTag })...)
			document = strings.Repeat("\n", breaks)
		}
		rest.WriteString(document + text[marker[0]:marker[1]])
		line += breaks
		start = marker[1]
	}
	parsed, err := parseYAML(rest.String())
	documents = append(documents, parsed...)
	slices.SortFunc(documents, func(a, b *node) int { return a.Line - b.Line })
	return documents, err
}

// skipComments returns text from its first line that is no comment, and how many come before.
func skipComments(text string) (body string, skipped int) {
	for line := range strings.Lines(text) {
		if !isComment(line) {
			break
		}
		text = text[len(line):]
		skipped++
	}
	return text, skipped
}

// fields yields the keys and values of a mapping, and nothing for any other node.
func (n *node) fields() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		for i := 0; n != nil && n.Kind == mapping && i < len(n.Content); i += 2 {
			field := (*node)(n.Content[i+1])
			if field.Tag == nullTag {
				field = nil
			}
			if !yield(n.Content[i].Value, field) {
				return
			}
		}
	}
}

// items returns the items of a list that are not null.
func (n *node) items() []*node {
	var items []*node
	for i := 0; n != nil && n.Kind == sequence && i < len(n.Content); i++ {
		if n.Content[i].Tag != nullTag {
			items = append(items, (*node)(n.Content[i]))
		}
	}
	return items
}

// at follows a path of keys.
func (n *node) at(path ...string) *node {
	if len(path) == 0 {
		return n
	}
	for key, field := range n.fields() {
		if key == path[0] {
			return field.at(path[1:]...)
		}
	}
	return nil
}

// atInAnyCase looks up one key as Go's JSON decoder does.
func (n *node) atInAnyCase(wanted string) *node {
	for key, field := range n.fields() {
		if strings.EqualFold(key, wanted) {
			return field
		}
	}
	return nil
}

// keys returns the keys of a mapping, which know their lines.
func (n *node) keys() []*node {
	var keys []*node
	for i := 0; n != nil && n.Kind == mapping && i < len(n.Content); i += 2 {
		keys = append(keys, (*node)(n.Content[i]))
	}
	return keys
}

// has tells a key whose value is null from an absent one.
func (n *node) has(wanted string) bool {
	for key := range n.fields() {
		if key == wanted {
			return true
		}
	}
	return false
}

func (n *node) String() string {
	if n == nil {
		return ""
	}
	return n.Value
}

// expect accepts absence, but not another kind, which would read as empty.
func (n *node) expect(want yaml.Kind, name string) error {
	if n == nil || n.Kind == want {
		return nil
	}
	return fmt.Errorf("line %d: %s is a %s where a %s belongs", n.Line, name, kindNames[n.Kind], kindNames[want])
}

// find returns the line of the first key or value that matches, or 0. A key
// whose value is null does not count.
func (n *node) find(match func(string) bool) int {
	if n == nil {
		return 0
	}
	if match(n.Value) {
		return n.Line
	}
	for i, child := range n.Content {
		if n.Kind == mapping && i%2 == 0 && n.Content[i+1].Tag == nullTag {
			continue
		}
		if line := (*node)(child).find(match); line != 0 {
			return line
		}
	}
	return 0
}
