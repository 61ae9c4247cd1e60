package edit

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

// AWS is the Format for AWS's shared credentials file, as aws-sdk-go-v2 reads
// it. A path is a profile and a name, and only the profile's letter case matters.
//
// The AWS CLI and botocore take quotes and a comment for part of a value. An edited
// line therefore ends with its value, and its comment moves to the line above.
//
// Linking the SDK would cost every user of the library megabytes, so the file
// is read back by the reader here, which tests hold equal to the SDK's.
type AWS struct{}

// Parse implements Format. Like the SDK it skips lines that mean nothing.
func (f AWS) Parse(text []byte) (Document, error) {
	return parseINI(f, text)
}

func (f AWS) key(path []string) (iniKey, error) {
	if len(path) != 2 {
		return iniKey{}, errors.New("an AWS path is a profile and a name")
	}
	profile := path[0]
	if strings.HasPrefix(profile, "profile ") {
		return iniKey{}, errors.New(`a credentials file ignores a name that starts with "profile "`)
	}
	if read, _ := awsHeader(f.header(path)); read != profile || profile == "" || strings.ContainsAny(profile, "\r\n\x00") {
		return iniKey{}, errors.New("a profile's name cannot hold #, ; or a line break, or be padded with spaces")
	}
	return iniKey{section: profile, name: strings.ToLower(path[1])}, nil
}

func (AWS) header(path []string) string { return "[" + path[0] + "]" }

// render returns a value as it is written. It adds quotes only where it must,
// since the AWS CLI does not take them off.
func (AWS) render(value string) (string, error) {
	switch {
	case strings.ContainsAny(value, "\r\n\x00") || !utf8.ValidString(value):
		return "", errors.New("a credentials file cannot hold a line break, a NUL or text that is not UTF-8")
	case beforeComment(value) != value:
		return "", errors.New("a credentials file cannot hold # or ; after a space or tab")
	case value != strings.TrimSpace(value), value != unquoted(value), strings.IndexAny(value, "#;") == 0,
		value == `"`, value == "'": // a lone quote makes older SDKs panic
		return `"` + value + `"`, nil
	}
	return value, nil
}

// readsBack is always true, since scan is the only reader of this format that we link.
func (AWS) readsBack([]byte, []*iniField) bool { return true }

// scan follows the SDK line by line. An indented line is a nested setting under
// an empty one, an ordinary setting, or the continuation of a value.
func (AWS) scan(text []byte) (*iniLayout, error) {
	layout := &iniLayout{sections: map[iniKey]iniEnd{}}
	var (
		profile string
		outer   *iniEntry // the last setting that is not nested
		latest  *iniEntry // the setting that an indented line would continue
		at      span      // the current line
	)
	for line := range strings.Lines(string(text)) {
		at = span{at.end, at.end + len(line)}
		line = strings.TrimSuffix(line, "\n")
		content := strings.TrimLeft(line, " \t")
		if strings.TrimSpace(content) == "" || content[0] == '#' || content[0] == ';' {
			continue
		}
		indented := len(content) < len(line)
		name, isHeader := awsHeader(line)
		entry := awsEntry(line, at, indented)
		switch {
		case len(name) > maxName:
			return nil, errLongName
		case isHeader:
			profile = name
			outer, latest = nil, nil
		case profile == "":
		case entry != nil:
			entry.key.section = profile
			entry.nested = indented && outer != nil && outer.value == ""
			layout.entries = append(layout.entries, entry)
			switch {
			case entry.nested && len(outer.key.name) > maxName:
				return nil, errLongName
			case entry.nested:
				entry.key.subsection = outer.key.name
				latest = entry
			case entry.key.name == "":
				outer, latest = nil, nil
			default:
				outer, latest = entry, entry
			}
		case indented && latest != nil:
			latest.tail = append(latest.tail, at)
		}
		if profile != "" {
			layout.sections[iniKey{section: profile}] = iniEnd{offset: at.end}
		}
	}
	for _, e := range layout.entries {
		e.joinTail(text)
	}
	return layout, nil
}

// joinTail appends the continuation lines, which an empty value does not take.
func (e *iniEntry) joinTail(text []byte) {
	if e.value == "" || e.nested || len(e.tail) == 0 {
		return
	}
	lines := []string{e.value}
	for _, at := range e.tail {
		lines = append(lines, strings.TrimLeft(strings.TrimSuffix(string(text[at.start:at.end]), "\n"), " \t"))
	}
	e.value = strings.Join(lines, "\n")
}

// awsHeader returns the profile that a "[name]" line starts.
func awsHeader(line string) (name string, ok bool) {
	if i := strings.IndexAny(line, "#;"); i >= 0 {
		line = line[:i]
	}
	name, opened := strings.CutPrefix(strings.TrimSpace(line), "[")
	name, closed := strings.CutSuffix(name, "]")
	if !opened || !closed {
		return "", false
	}
	name = strings.TrimSpace(name)
	if i := strings.IndexAny(name, " \t"); i >= 0 { // only the first gap is normalised
		name = name[:i] + " " + strings.TrimLeft(name[i:], " \t")
	}
	return name, true
}

// awsEntry returns the setting on a line, or nil. The SDK cuts the comment off
// an indented line only after it has looked for the separator and the quotes.
func awsEntry(line string, at span, indented bool) *iniEntry {
	if !indented {
		line = beforeComment(line)
	}
	separator := strings.IndexAny(line, "=:")
	if separator < 0 {
		return nil
	}
	rest := line[separator+1:]
	e := &iniEntry{
		key:       iniKey{name: strings.ToLower(strings.TrimSpace(line[:separator]))},
		value:     unquoted(strings.TrimSpace(rest)),
		line:      at,
		name:      at.start + len(line) - len(strings.TrimLeft(line, " \t")),
		plainOnly: indented,
		verbatim:  true,
	}
	written := strings.TrimSpace(rest)
	if indented {
		if written == e.value {
			written = strings.TrimSpace(beforeComment(written))
		}
		e.value = strings.TrimSpace(beforeComment(e.value))
	}
	start := at.start + separator + 1
	if written != "" {
		start += len(rest) - len(strings.TrimLeftFunc(rest, unicode.IsSpace))
	}
	e.written = span{start, start + len(written)}
	return e
}

// beforeComment cuts s at the first # or ; that follows a space or a tab.
func beforeComment(s string) string {
	for i := 1; i < len(s); i++ {
		if (s[i] == '#' || s[i] == ';') && (s[i-1] == ' ' || s[i-1] == '\t') {
			return s[:i-1]
		}
	}
	return s
}

// unquoted removes one pair of matching quotes from around s.
func unquoted(s string) string {
	if n := len(s); n >= 2 && s[0] == s[n-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : n-1]
	}
	return s
}
