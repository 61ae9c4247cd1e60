package edit

import (
	"bytes"
	"strings"
)

// overwrite replaces or removes every occurrence of the fields, since one that
// a later one overrides still holds an old secret. Comments stay.
func (d *iniDocument) overwrite(fields map[iniKey]*iniField) []splice {
	var splices []splice
	eol := d.lineEnd()
	for _, e := range d.entries {
		f := fields[e.editedKey(fields)]
		if f == nil || d.holds(e, f) {
			continue
		}
		if f.Value == nil {
			f.outcome = Cleared
			splices = append(splices, d.removal(e))
		} else {
			f.outcome = Replaced
			splices = append(splices, d.replacement(e, f, eol)...)
		}
		for _, line := range e.tail {
			splices = append(splices, splice{line.start, line.end, ""})
		}
	}
	return splices
}

// holds reports whether every reader finds the field's value in e already.
func (d *iniDocument) holds(e *iniEntry, f *iniField) bool {
	if e.nested || e.setting() != f.want {
		return false
	}
	rest := bytes.TrimSpace(d.text[e.written.start:e.line.end])
	return !e.verbatim || string(rest) == f.rendered && len(e.tail) == 0
}

// replacement returns the splices that give e the field's value.
func (d *iniDocument) replacement(e *iniEntry, f *iniField, eol string) []splice {
	indent := string(d.text[e.line.start:e.name])
	start := splice{e.line.start, e.name, indent}
	if e.plainOnly && f.rendered != f.want {
		start.text = ""
	}
	value := splice{e.written.start, e.written.end, d.separator(e) + f.rendered}
	rest := bytes.TrimRight(d.text[e.written.end:e.line.end], "\r\n")
	if comment := bytes.TrimSpace(rest); e.verbatim && len(comment) > 0 {
		start.text = indent + string(comment) + eol + start.text
		value.end += len(rest)
	}
	if start.text == indent {
		return []splice{value}
	}
	return []splice{start, value}
}

// lineEnd returns the line end that the text's first line has.
func (d *iniDocument) lineEnd() string {
	if i := bytes.IndexByte(d.text, '\n'); i > 0 && d.text[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// separator returns what e lacks between its name and a value.
func (d *iniDocument) separator(e *iniEntry) string {
	switch {
	case e.bare:
		return " = "
	case e.written.start == e.written.end:
		return " "
	}
	return ""
}

// removal returns the splice that deletes e, and keeps a comment on its line.
func (d *iniDocument) removal(e *iniEntry) splice {
	comment := bytes.TrimLeft(d.text[e.written.end:e.line.end], " \t\r\n")
	if bytes.HasPrefix(comment, []byte("#")) || bytes.HasPrefix(comment, []byte(";")) {
		return splice{e.name, e.line.end - len(comment), ""}
	}
	return splice{e.line.start, e.line.end, ""}
}

// add puts missing fields after the last one of their section, and missing
// sections at the end.
func (d *iniDocument) add(fields []*iniField) []splice {
	eol := d.lineEnd()
	var order []iniKey
	missing := map[iniKey][]*iniField{}
	for _, f := range fields {
		if section := f.key.parent(); f.Value != nil && d.last[f.key] == nil {
			f.outcome = Added
			if missing[section] == nil {
				order = append(order, section)
			}
			missing[section] = append(missing[section], f)
		}
	}

	var splices []splice
	var lastSection, newSections strings.Builder
	for _, section := range order {
		end, exists := d.sections[section]
		var lines strings.Builder
		for _, f := range missing[section] {
			lines.WriteString(end.indent + f.Path[len(f.Path)-1] + " = " + f.rendered + eol)
		}
		switch {
		case !exists:
			if len(d.text)+newSections.Len() > 0 {
				newSections.WriteString(eol)
			}
			newSections.WriteString(d.dialect.header(missing[section][0].Path) + eol + lines.String())
		case end.offset == len(d.text):
			lastSection.WriteString(lines.String())
		default:
			splices = append(splices, splice{end.offset, end.offset, lines.String()})
		}
	}
	if rest := lastSection.String() + newSections.String(); rest != "" {
		if d.endsMidLine() {
			rest = eol + rest
		}
		splices = append(splices, splice{len(d.text), len(d.text), rest})
	}
	return splices
}

// endsMidLine reports whether the text lacks a final line end, or escapes it
// with a backslash.
func (d *iniDocument) endsMidLine() bool {
	if n := len(d.entries); n > 0 && d.entries[n-1].written.end == len(d.text) {
		return true
	}
	return len(d.text) > 0 && d.text[len(d.text)-1] != '\n'
}
