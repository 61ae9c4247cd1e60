package edit

import "go.yaml.in/yaml/v3"

// Skim is format.Parse for a caller that goes straight on to one Apply, which then parses a
// long YAML text twice in all, and not seven times. The settings come from the syntax tree,
// and the edits are worked out on an [excerpt]. The document is for one goroutine.
//
// What Apply returns has been read back by the consumer's parser as always, and compared with
// those settings. Skim's own errors are those of Parse. A later one may have the wrong line
// or cause, so the caller then starts again with Parse, which the tests hold Skim equal to.
func Skim(format Format, text []byte) (Document, error) {
	if detect, ok := format.(Detect); ok {
		var err error
		if format, err = detect.choose(text); err != nil {
			return nil, err
		}
	}
	f, ok := format.(YAML)
	if !ok {
		return format.Parse(text)
	}
	source, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	if source.root != nil && len(source.aliased) == 0 && !source.merges {
		value, plain := plainValue(source.root)
		if settings, ok := value.(map[any]any); ok && plain {
			return &yamlDocument{text: text, format: f, settings: settings, skimmed: source}, nil
		}
	}
	return f.load(text, source.merges)
}

// plainValue returns what yaml.v2 makes of a tree with no aliases or merge keys. It gives
// up at a tag, or at a key that is a collection.
func plainValue(n *yaml.Node) (value any, ok bool) {
	if n.Style&yaml.TaggedStyle != 0 {
		return nil, false
	}
	switch n.Kind {
	case yaml.MappingNode:
		m := make(map[any]any, len(n.Content)/2)
		for k, v := range members(n) {
			key, keyOK := plainValue(k)
			value, valueOK := plainValue(v)
			if !keyOK || !valueOK || k.Kind != yaml.ScalarNode {
				return nil, false
			}
			m[key] = value
		}
		return m, true
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			if list[i], ok = plainValue(item); !ok {
				return nil, false
			}
		}
		return list, true
	}
	return scalarValue(n), true
}
