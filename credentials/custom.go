package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/cloudconfig"
	"github.com/wayout/wayout/internal/edit"
)

// A Format is the syntax of a config. The empty Format is told from the content.
type Format string

// The formats of a [Mapping].
const (
	FormatYAML Format = "yaml" // also JSON; keys match in their own letter case only
	FormatINI  Format = "ini"  // as gopkg.in/gcfg.v1 reads it
)

// A Field says where one key of a Secret goes.
type Field struct {
	Key string
	// Path is the keys from the top of a YAML config down. In INI it is a
	// section, perhaps a subsection, and a name. Missing parents are added.
	Path []string
	// Optional leaves the field as it is when the Secret lacks the key.
	Optional bool
}

// A Mapping describes a cloud that this package does not know.
type Mapping struct {
	Name   string // for messages
	Format Format
	Fields []Field
	Clear  [][]string // the paths of leftovers to remove
}

// Custom returns the Cloud for a copy of m. Values are written as strings, and
// [Result.Redacted] hides them all.
//
// It fails if m has no field, a field has no key, or a path is empty, overlaps
// another or does not suit the format. With no Format, [Merge] refuses a config
// that has no settings, unless the paths rule INI out.
func Custom(m Mapping) (Cloud, error) {
	m.Name = cmp.Or(m.Name, "the custom mapping")
	m.Fields, m.Clear = slices.Clone(m.Fields), slices.Clone(m.Clear)
	var keys []string
	for i, f := range m.Fields {
		m.Fields[i].Path = slices.Clone(f.Path)
		if !slices.Contains(keys, f.Key) {
			keys = append(keys, f.Key)
		}
	}
	for i, path := range m.Clear {
		m.Clear[i] = slices.Clone(path)
	}
	format, err := m.validate()
	if err != nil {
		return Cloud{}, fmt.Errorf("credentials: %s: %w", m.Name, err)
	}
	return Cloud{
		name:        m.Name,
		keys:        keys,
		expected:    strings.Join(keys, ", "),
		format:      format,
		text:        cloudconfig.Decode, // another program's file may well be a manifest
		plan:        m.plan,
		secretPaths: m.paths(),
	}, nil
}

// paths returns every path that the mapping writes or clears.
func (m Mapping) paths() [][]string {
	var paths [][]string
	for _, f := range m.Fields {
		paths = append(paths, f.Path)
	}
	return append(paths, m.Clear...)
}

// validate checks the mapping, and returns the format of its configs.
func (m Mapping) validate() (edit.Format, error) {
	if len(m.Fields) == 0 {
		return nil, errors.New("expected at least one field")
	}
	for i, f := range m.Fields {
		if f.Key == "" {
			return nil, fmt.Errorf("field %d has no key", i+1)
		}
	}
	paths := m.paths()
	for _, path := range paths {
		if len(path) == 0 || slices.Contains(path, "") {
			return nil, fmt.Errorf("the path %q is empty or has an empty part", strings.Join(path, "."))
		}
	}

	iniErr, yamlErr := validatePaths(edit.Gcfg{}, paths), validatePaths(edit.YAML{}, paths)
	switch {
	case m.Format == FormatINI:
		return edit.Gcfg{}, iniErr
	case m.Format == FormatYAML:
		return edit.YAML{}, yamlErr
	case m.Format != "":
		return nil, fmt.Errorf("unknown format %q; expected %q or %q", m.Format, FormatYAML, FormatINI)
	case iniErr != nil:
		return edit.Detect{Blank: edit.YAML{}}, yamlErr
	}
	return edit.Detect{}, yamlErr
}

// validatePaths reports whether a format can hold all these paths. It writes them into
// an empty config, so that the editor itself is the judge.
func validatePaths(format edit.Format, paths [][]string) error {
	edits := make([]edit.Edit, len(paths))
	for i, path := range paths {
		edits[i] = edit.Edit{Path: path, Value: "x"}
	}
	doc, err := format.Parse(nil)
	if err == nil {
		_, _, err = doc.Apply(edits)
	}
	return err
}

func (m Mapping) plan(values Values, _ edit.Document) (plan, error) {
	var p plan
	for _, f := range m.Fields {
		if values.has(f.Key) {
			p.setFromKey(values, f.Key, f.Path...)
		} else if !f.Optional {
			return p, missingKey(f.Key)
		}
	}
	// Clearing with nothing to write would leave the config with no credentials.
	if len(p.edits) == 0 {
		return p, missingKey(m.Fields[0].Key)
	}
	for _, path := range m.Clear {
		p.clear(path...)
	}
	return p, nil
}
