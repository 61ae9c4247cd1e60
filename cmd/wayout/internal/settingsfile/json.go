package settingsfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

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
	all := &node{shape: sequence}
	for strings.TrimLeft(text[p.counted:], " \t\n") != "" {
		document, err := p.value(0)
		if err == nil {
			err = all.add("", document, p.line)
		}
		if err != nil {
			return nil, err
		}
	}
	return all.items, nil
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

func (p *jsonParser) value(depth int) (*node, error) {
	if depth > maxDepth {
		return nil, depthError(p.line)
	}
	token, err := p.token()
	if token == nil {
		return nil, err
	}
	n := &node{line: p.line, shape: sequence}
	switch token {
	case json.Delim('['):
	case json.Delim('{'):
		n.shape, n.fields = mapping, map[string]*node{}
	default:
		n.shape, n.text = scalar, fmt.Sprint(token)
		return n, nil
	}
	for p.decoder.More() {
		key := ""
		if n.shape == mapping {
			if token, err = p.token(); err != nil {
				return nil, err
			}
			key = fmt.Sprint(token)
		}
		line := p.line
		child, err := p.value(depth + 1)
		if err == nil {
			err = n.add(key, child, line)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = p.token()
	return n, err
}
