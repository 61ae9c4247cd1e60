// Package edit changes single fields of a config file and leaves every other
// byte as it was.
//
// An editor finds a field with a parser, splices the bytes, and then reads the
// result back. Only the last step has to be right for the editor to be safe: a
// layout that the splice mishandles ends in a refusal, not in a wrong file.
package edit

import (
	"fmt"
	"strings"
)

// A Format parses one kind of config file, given as UTF-8 with no byte-order mark.
type Format interface {
	Parse(text []byte) (Document, error)
}

// A Document is a parsed config. It never changes.
type Document interface {
	// Text returns the document's bytes, which the caller must not modify.
	Text() []byte
	// Format returns the format that parsed it, which is never [Detect].
	Format() Format
	// Get returns the value of a field as Settings has it, or nil. In YAML it
	// finds only the path's own spelling.
	Get(path ...string) any
	// Settings returns what a reader of the format sees, as nested map[any]any
	// and []any, which the caller must not modify.
	Settings() map[any]any
	// Apply returns the edited document and what became of each edit.
	// No edit's path may equal another's or be a prefix of it.
	Apply(edits []Edit) (Document, []Outcome, error)
}

// An Edit gives a field a value, in every spelling and repetition.
type Edit struct {
	Path []string
	// Value is a string or a bool. Nil clears the field: it is removed, unless
	// it is null, empty or false already.
	Value any
}

// Field returns the path in the form that messages use.
func (e Edit) Field() string { return strings.Join(e.Path, ".") }

// MetBy reports whether a field that reads as got is as the edit wants it.
func (e Edit) MetBy(got any) bool {
	return got == e.Value || e.Value == nil && (got == "" || got == false)
}

// An Outcome says what an Edit did to the text.
type Outcome string

// The outcomes of an edit.
const (
	Unchanged Outcome = ""
	Added     Outcome = "added"
	Replaced  Outcome = "replaced"
	Cleared   Outcome = "cleared"
)

// An Error says why a config was refused. It never quotes the config or a value.
type Error struct {
	Line   int // counted from 1; 0 when no single line is at fault
	Reason string

	syntax bool   // the YAML parser failed
	limit  string // describes the limit of size that was passed, if any
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

func refuse(line int, format string, args ...any) error {
	return &Error{Line: line, Reason: fmt.Sprintf(format, args...)}
}

var errNotText = refuse(0, "expected text in UTF-8, or in UTF-16 with a byte-order mark, and not UTF-32 or another encoding")

// A ValueError says that the format cannot hold the value of an edit.
type ValueError struct {
	Edit   int // index into the edits
	Reason string
}

func (e *ValueError) Error() string { return e.Reason }
