package edit

import (
	"bytes"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// A CutValue is an unquoted value of a [Gcfg] document that a ";" or "#" touches.
// The rest of its line is a comment, though the writer may have meant it as part
// of the value.
type CutValue struct {
	Section, Name string // in lower case
	Subsection    string
	Line          int  // counted from 1
	Overridden    bool // a later line sets the same field
}

// CutValues returns the values of a document that a comment touches, in the order
// of the text. A document of another format than [Gcfg] has none.
func CutValues(doc Document) []CutValue {
	d, ok := doc.(*iniDocument)
	if !ok || d.dialect != (Gcfg{}) {
		return nil
	}
	var cut []CutValue
	line, counted := 1, 0
	for _, e := range d.entries {
		if e.bare || !touchesComment(d.text[e.written.start:e.written.end], d.text[e.written.end:e.line.end]) {
			continue
		}
		line += bytes.Count(d.text[counted:e.written.end], []byte("\n"))
		counted = e.written.end
		cut = append(cut, CutValue{Section: e.key.section, Subsection: e.key.subsection, Name: e.key.name,
			Line: line, Overridden: d.last[e.key] != e})
	}
	return cut
}

var (
	// commentAsValue matches "#word" in the place of a value, but not "# a remark".
	commentAsValue = lazyregexp.New(`^[ \t]*[;#]\S`)
	// escapeHider leaves only those quotes that open or close a string.
	escapeHider = strings.NewReplacer(`\\`, "x", `\"`, "x")
)

// touchesComment reports whether the rest of a line starts a comment right after a
// value, as it is written, that does not end in a closing quote.
func touchesComment(value, rest []byte) bool {
	if len(value) == 0 {
		return commentAsValue.Match(rest)
	}
	return bytes.IndexAny(rest, ";#") == 0 && !strings.HasSuffix(escapeHider.Replace(string(value)), `"`)
}
