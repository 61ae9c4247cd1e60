package edit

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// An iniDialect is what sets one format of sections and lines apart from another.
type iniDialect interface {
	Format
	// scan finds the entries and sections of a text.
	scan(text []byte) (*iniLayout, error)
	// key returns the field that a path names, or why the format has no such field.
	key(path []string) (iniKey, error)
	// header returns the line that starts the section of a path.
	header(path []string) string
	// render returns a value as it is written, or why it cannot be.
	render(value string) (string, error)
	// readsBack reports whether the consumer reads text as the fields want it.
	readsBack(text []byte, fields []*iniField) bool
}

// An iniKey is the same for every spelling of a field. With no name, it stands
// for a section.
type iniKey struct{ section, subsection, name string }

func (k iniKey) parent() iniKey { return iniKey{k.section, k.subsection, ""} }

// A span is a range of byte offsets in a text.
type span struct{ start, end int }

// An iniEntry is one occurrence of a field.
type iniEntry struct {
	key     iniKey
	value   string
	line    span   // with its indentation and line end
	name    int    // where the name starts
	written span   // the value; if there is none, the place for it
	tail    []span // later lines that the value runs on into
	bare    bool   // there is no "="
	nested  bool   // an AWS setting under an empty one, whose name is the subsection
	// plainOnly is set where the consumer would not take quotes off reliably.
	plainOnly bool
	// verbatim is set where some readers take the whole rest of the line for the
	// value, with its quotes and its comment.
	verbatim bool
}

// An iniEnd is the place for a section's new fields.
type iniEnd struct {
	offset int
	indent string
}

// An iniLayout says where the entries and sections of a text are.
type iniLayout struct {
	entries  []*iniEntry
	sections map[iniKey]iniEnd // of a repeated section, the last
}

// An iniDocument is the [Document] of both INI dialects.
type iniDocument struct {
	*iniLayout
	dialect iniDialect
	text    []byte
	last    map[iniKey]*iniEntry // the occurrence that counts
}

// parseINI is the Parse method of both dialects. Its Document is an [*iniDocument].
func parseINI(dialect iniDialect, text []byte) (Document, error) {
	if len(text) > MaxConfigSize {
		return nil, errTooLarge
	}
	if bytes.Count(text, []byte("\n")) > MaxValues {
		return nil, errTooManyLines
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errNotText
	}
	// Such a file often loads, as one long comment that hides every setting.
	if lines := bytes.TrimSpace(text); bytes.IndexByte(lines, '\r') >= 0 && bytes.IndexByte(lines, '\n') < 0 {
		return nil, refuse(1, "its lines end in a carriage return alone, so it reads as one line; expected LF or CRLF")
	}
	layout, err := dialect.scan(text)
	if err != nil {
		return nil, err
	}
	d := &iniDocument{iniLayout: layout, dialect: dialect, text: text, last: make(map[iniKey]*iniEntry, len(layout.entries))}
	for _, e := range layout.entries {
		d.last[e.key] = e
	}
	return d, nil
}

func (d *iniDocument) Text() []byte   { return d.text }
func (d *iniDocument) Format() Format { return d.dialect }

func (d *iniDocument) Get(path ...string) any {
	key, err := d.dialect.key(path)
	if e := d.last[key]; err == nil && e != nil {
		return e.setting()
	}
	return nil
}

// setting returns the value that the consumer reads. A name alone reads as true.
func (e *iniEntry) setting() any {
	if e.bare {
		return true
	}
	return e.value
}

func (d *iniDocument) Settings() map[any]any {
	settings := map[any]any{}
	child := func(m map[any]any, name string) map[any]any {
		c, ok := m[name].(map[any]any)
		if !ok {
			c = map[any]any{}
			m[name] = c
		}
		return c
	}
	section := func(key iniKey) map[any]any {
		if key.subsection == "" {
			return child(settings, key.section)
		}
		return child(child(settings, key.section), key.subsection)
	}
	for key := range d.sections {
		section(key)
	}
	for _, e := range d.entries {
		m := section(e.key)
		if _, taken := m[e.key.name].(map[any]any); !taken {
			m[e.key.name] = e.setting()
		}
	}
	return settings
}

// An iniField is an edit in the dialect's terms.
type iniField struct {
	Edit
	key      iniKey
	want     string // empty to clear
	rendered string
	outcome  Outcome
}

func (d *iniDocument) Apply(edits []Edit) (Document, []Outcome, error) {
	if err := checkValueSizes(edits); err != nil {
		return nil, nil, err
	}
	fields := make([]*iniField, len(edits))
	byKey := map[iniKey]*iniField{}
	for i, e := range edits {
		key, err := d.dialect.key(e.Path)
		if err != nil {
			return nil, nil, refuse(0, "cannot edit %s: %v", e.Field(), err)
		}
		if byKey[key] != nil {
			return nil, nil, refuse(0, "cannot edit %s twice", e.Field())
		}
		f := &iniField{Edit: e, key: key}
		if e.Value != nil {
			f.want = fmt.Sprint(e.Value)
			f.rendered, err = d.dialect.render(f.want)
			if err != nil {
				return nil, nil, &ValueError{i, err.Error()}
			}
		}
		fields[i] = f
		byKey[key] = f
	}

	written := 0 // a field is written as often as it occurs
	for _, e := range d.entries {
		if f := byKey[e.editedKey(byKey)]; f != nil {
			written += len(f.want)
		}
	}
	if written > MaxConfigSize {
		return nil, nil, errGrowsTooLarge
	}

	// Adding gets a fresh parse, so it need not reason about lines that are gone.
	result, err := d.applySplices(d.overwrite(byKey))
	if err == nil {
		result, err = result.applySplices(result.add(fields))
	}
	if err != nil {
		return nil, nil, err
	}
	if !d.editedExactly(result, byKey) || !d.dialect.readsBack(result.text, fields) {
		return nil, nil, errUnsafeINI
	}
	outcomes := make([]Outcome, len(fields))
	for i, f := range fields {
		outcomes[i] = f.outcome
	}
	return result, outcomes, nil
}

var errUnsafeINI = refuse(0, `cannot edit the fields without changing something else; `+
	`write each as "name = value" on its own line, not indented`)

// applySplices returns the document that the spliced text parses to.
func (d *iniDocument) applySplices(splices []splice) (*iniDocument, error) {
	if len(splices) == 0 {
		return d, nil
	}
	result, err := parseINI(d.dialect, spliced(d.text, splices))
	if err != nil {
		return nil, cmp.Or(pastLimit(err), errUnsafeINI)
	}
	return result.(*iniDocument), nil
}

// editedKey returns the key that e has once the fields are set. An AWS setting
// is nested only while the one above it is empty, as in an indented template.
func (e *iniEntry) editedKey(fields map[iniKey]*iniField) iniKey {
	if e.nested {
		if f := fields[iniKey{e.key.section, "", e.key.subsection}]; f != nil && f.want != "" {
			return iniKey{e.key.section, "", e.key.name}
		}
	}
	return e.key
}

// editedExactly reports whether after is d with the fields edited and nothing else
// changed. It knows nothing of how the text was spliced.
func (d *iniDocument) editedExactly(after *iniDocument, fields map[iniKey]*iniField) bool {
	for key, f := range fields {
		if e := after.last[key]; e == nil && f.Value != nil || e != nil && e.setting() != f.want {
			return false
		}
	}
	// A last line that gains a CRLF gains its CR in an AWS continuation.
	same := func(a, b *iniEntry) bool {
		return b != nil && a.bare == b.bare && strings.TrimRight(a.value, "\r") == strings.TrimRight(b.value, "\r")
	}
	unnested := map[iniKey]bool{}
	for key, e := range d.last {
		if moved := e.editedKey(fields); moved != key {
			unnested[moved] = true
		} else if fields[key] == nil && !same(e, after.last[key]) {
			return false
		}
	}
	for key := range after.last {
		if fields[key] == nil && d.last[key] == nil && !unnested[key] {
			return false
		}
	}
	return true
}
