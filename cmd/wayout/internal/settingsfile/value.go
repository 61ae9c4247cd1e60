package settingsfile

import "strings"

// A value is a variable's text, which may have gaps. A gap is a part that the
// file does not hold, such as the output of a command. It is kept in the text
// as three marks with its source and its spelling between them, so that it
// follows the value through references, and values can be joined with +.
type value string

// gapMark is the one byte that no variable can hold.
const gapMark = "\x00"

// literal returns a value with no gap.
func literal(text string) value { return value(strings.ReplaceAll(text, gapMark, "\ufffd")) }

// unknown returns a gap. written is how the file spells it, and source
// completes the sentence "It depends on ...".
func unknown(written, source string) value {
	return gapMark + literal(source) + gapMark + literal(written) + gapMark
}

// split returns the text with each gap as it was written, the text with one
// mark in place of each gap, and the source of the first gap, if any.
func (v value) split() (written, masked, source string) {
	var withSpelling, withMarks strings.Builder
	for i, part := range strings.Split(string(v), gapMark) {
		switch {
		case i%3 == 0:
			withSpelling.WriteString(part)
			withMarks.WriteString(part)
		case i%3 == 2:
			withSpelling.WriteString(part)
			withMarks.WriteString(gapMark)
		case i == 1:
			source = part
		}
	}
	return withSpelling.String(), withMarks.String(), source
}

// knownEntries drops each entry of a masked list that touches a gap. With the
// gap merely closed, "*$DOMAIN" would send everything direct.
func knownEntries(masked string) string {
	const separators = ",;| \t\n"
	var kept strings.Builder
	for masked != "" {
		end := strings.IndexAny(masked, separators) + 1
		if end == 0 {
			end = len(masked)
		}
		if !strings.Contains(masked[:end], gapMark) {
			kept.WriteString(masked[:end])
		}
		masked = masked[end:]
	}
	return strings.Trim(kept.String(), separators)
}
