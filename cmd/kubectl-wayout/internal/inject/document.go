package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
	"github.com/wayout/wayout/internal/edit"
)

// A document is one YAML document or JSON object, with the text around it and
// the changes that it is to get.
type document struct {
	before, body, after []byte // only body is ever rewritten
	isJSON              bool

	file         string
	number, line int // counted from 1; line is that of body
	startsFile   bool
	isOurs       bool // it is a Secret of an earlier run

	patch   podinject.Patch
	secrets []any // new objects that go before it
	removed bool
}

// fault adds the place to an error. line counts from the start of the body, and
// is 0 if it is not known.
func (d *document) fault(line int, err error) error {
	if refusal, ok := errors.AsType[*edit.Error](err); ok {
		line, err = refusal.Line, errors.New(refusal.Reason)
	}
	return fmt.Errorf("%s: document %d, line %d: %w", d.file, max(d.number, 1), d.line+max(line, 1)-1, err)
}

func (d *document) isBareJSON() bool {
	return (d.isJSON || len(d.body) == 0) && len(bytes.TrimSpace(d.before))+len(bytes.TrimSpace(d.after)) == 0
}

// source returns the body as kubectl hands it to its parser, with "\n" at the
// end of every line.
func (d *document) source() []byte {
	text := bytes.ReplaceAll(d.body, []byte("\r\n"), []byte("\n"))
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text
}

// withLineEnds gives new text the line ends of the document.
func (d *document) withLineEnds(text []byte) []byte {
	crlf := []byte("\r\n")
	if bytes.Contains(d.body, crlf) || bytes.Contains(d.after, crlf) {
		return bytes.ReplaceAll(text, []byte("\n"), crlf)
	}
	return text
}

var (
	textAfterCR = regexp.MustCompile(`\r[ \t]*[^\s#]`)
	errLineEnds = errors.New("it has line ends at which kubectl does not split documents; end the lines with LF or CRLF")
)

// parse returns the body's syntax tree, or nil if it has no content. Once this
// has passed, it is safe to expand the aliases.
func (d *document) parse() (*yaml.Node, error) {
	decoder, err := edit.NewYAMLDecoder(d.source()) // checks the size and encoding of JSON too
	if err != nil {
		return nil, err
	}
	if d.isJSON {
		return parseJSON(d.body)
	}
	if textAfterCR.Match(d.after) { // what seemed one comment is several lines
		return nil, errLineEnds
	}
	root, err := decoder.Next()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, edit.Locate(err, string(d.source()))
	}
	_, err = decoder.Next()
	switch {
	case err == nil:
		return nil, errLineEnds
	case !errors.Is(err, io.EOF):
		return nil, edit.Locate(err, string(d.source()))
	}
	return root, nil
}

// fields reads a text in the document's format as kubectl does. For YAML that
// is version 1.1, in which yes is a boolean and 0755 is octal.
func (d *document) fields(text []byte) (fields map[string]any, err error) {
	if !d.isJSON {
		text, err = kubeyaml.YAMLToJSON(text)
	}
	if err != nil { // it may quote the text
		return nil, errors.New("it cannot be turned into JSON: look for a key that is not text, such as an unfilled {{ template }}, " +
			"a wrong tag or merge key, or too many aliases")
	}
	if kubejson.Unmarshal(text, &fields) != nil {
		return nil, errors.New("it has a number that is out of range")
	}
	return fields, nil
}

// render returns the document's text with its changes.
func (d *document) render() ([]byte, error) {
	switch {
	case d.removed && !bytes.Contains(slices.Concat(d.before, d.after), []byte("#")):
		return nil, nil
	case d.removed:
		return slices.Concat(d.before, d.after), nil
	case len(d.patch) == 0:
		return slices.Concat(d.before, d.body, d.after), nil
	}
	body, err := d.patchedBody()
	if err != nil {
		return nil, err
	}
	if !d.isJSON && bytes.HasSuffix(bytes.TrimRight(d.before, " \t"), []byte("---")) {
		body = append([]byte("\n"), body...) // a block cannot start on the marker's line
	}
	return slices.Concat(d.before, d.withLineEnds(body), d.after), nil
}

// patchedBody edits the syntax tree, which has the comments and the order of
// keys. It reads the result back, and refuses one that kubectl would not take
// for the patched object.
func (d *document) patchedBody() ([]byte, error) {
	want, err := d.fields(d.source())
	if err != nil {
		return nil, err
	}
	root, err := d.parse()
	if err != nil {
		return nil, err
	}
	compact := hasCompactLists(root)
	for _, operation := range d.patch {
		value, err := json.Marshal(operation.Value)
		if err != nil {
			return nil, err
		}
		steps := stepsOf(operation.Path)
		if _, err := patchValue(want, operation.Op, steps, value); err != nil {
			return nil, err
		}
		if err := (tree{root}).apply(operation.Op, steps, value); err != nil {
			return nil, err
		}
	}
	if d.isJSON {
		return encodeJSON(root, jsonIndent(d.source()))
	}

	// The encoder gets some block scalars wrong, so the second try has none.
	for _, prepare := range []func(*yaml.Node){keepMeaning, quoteBlockScalar} {
		walk(root, prepare)
		text, err := encodeYAML(root, compact)
		if err != nil {
			return nil, err
		}
		if got, err := d.fields(text); err == nil && reflect.DeepEqual(got, want) {
			return text, nil
		}
	}
	return nil, errAmbiguous
}

var errAmbiguous = errors.New("it cannot be changed without changing its meaning; " +
	"put each merge key (<<) first in its mapping, and give each anchor its own name")
