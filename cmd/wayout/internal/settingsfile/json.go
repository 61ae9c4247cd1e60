package settingsfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/edit"
)

// A jsonParser builds YAML nodes from JSON's tokens. The YAML parser cannot
// stand in for it, since YAML lacks some of JSON's escapes.
type jsonParser struct {
	decoder *json.Decoder
	text    string
	counted int // the offset that line refers to
	line    int
}

// parseJSON reads any number of values, as jq prints them.
func parseJSON(text string, firstLine int) ([]*node, error) {
	p := jsonParser{decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: firstLine}
	p.decoder.UseNumber()
	var documents []*node
	for strings.TrimLeft(text[p.counted:], " \t\n") != "" {
		document, err := p.value(0)
		if err == nil {
			err = normalize(document)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, (*node)(document))
	}
	return documents, nil
}

// token drops the decoder's message, which quotes the text.
func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	offset := max(p.counted, int(p.decoder.InputOffset()))
	p.line += strings.Count(p.text[p.counted:offset], "\n")
	p.counted = offset
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the JSON is cut off at line %d", p.line)
	case err != nil:
		return nil, fmt.Errorf("line %d is not valid JSON; look for a comment, or a stray or missing comma or quote", p.line)
	}
	return token, nil
}

// value reads one value. An object's keys and values alternate, both among the
// tokens and in a node's content.
func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > edit.MaxDepth {
		return nil, fmt.Errorf("line %d is nested more than %d deep", p.line, edit.MaxDepth)
	}
	token, err := p.token()
	n := &yaml.Node{Line: p.line, Kind: scalar}
	switch token {
	case json.Delim('['):
		n.Kind = sequence
	case json.Delim('{'):
		n.Kind = mapping
	case nil:
		n.Tag = nullTag
		return n, err
	default:
		n.Value = fmt.Sprint(token)
		return n, nil
	}
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = p.token()
	return n, err
}
