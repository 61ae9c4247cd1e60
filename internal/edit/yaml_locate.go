package edit

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// stride is the number of characters between two checkpoints.
const stride = 64

// A yamlText finds the bytes of a node. The parser gives only where a node
// starts, as a line and a column counted in characters.
type yamlText struct {
	text  []byte
	eol   string // the line end that new lines get
	lines []int  // for each line, the number of characters before it
	// checkpoints holds the offset of every stride-th character, so that
	// look-ups in a config of one long line do not take quadratic time.
	checkpoints []int
}

func indexYAML(text []byte) *yamlText {
	t := &yamlText{text: text, eol: firstLineEnd(text), lines: []int{0}}
	for i, chars := 0, 0; i < len(text); chars++ {
		if chars%stride == 0 {
			t.checkpoints = append(t.checkpoints, i)
		}
		if c := text[i]; ' ' <= c && c < utf8.RuneSelf {
			i++
			continue
		}
		_, size := utf8.DecodeRune(text[i:])
		if t.lineBreak(i) == size { // not the CR of a CRLF
			t.lines = append(t.lines, chars+1)
		}
		i += size
	}
	return t
}

// firstLineEnd returns the first CR, LF or CRLF, and LF for a text of one line.
func firstLineEnd(text []byte) string {
	i := bytes.IndexAny(text, "\r\n")
	switch {
	case i < 0 || text[i] == '\n':
		return "\n"
	case bytes.HasPrefix(text[i:], []byte("\r\n")):
		return "\r\n"
	}
	return "\r"
}

// at returns the byte at i, or 0, which the text cannot hold, outside it.
func (t *yamlText) at(i int) byte {
	if i < 0 || i >= len(t.text) {
		return 0
	}
	return t.text[i]
}

// lineBreak returns the length of the line break at i, or 0. YAML 1.1 also
// breaks lines at NEL, LS and PS.
func (t *yamlText) lineBreak(i int) int {
	switch c := t.at(i); {
	case c == '\r' && t.at(i+1) == '\n', c == 0xc2 && t.at(i+1) == 0x85:
		return 2
	case c == '\r', c == '\n':
		return 1
	case c == 0xe2 && t.at(i+1) == 0x80 && (t.at(i+2) == 0xa8 || t.at(i+2) == 0xa9):
		return 3
	}
	return 0
}

func (t *yamlText) isBlank(i int) bool { return t.at(i) == ' ' || t.at(i) == '\t' }

func (t *yamlText) isLineEnd(i int) bool { return i >= len(t.text) || t.lineBreak(i) > 0 }

func (t *yamlText) lineEnd(i int) int {
	for !t.isLineEnd(i) {
		i++
	}
	return i
}

func (t *yamlText) skipBlanks(i int) int {
	for t.isBlank(i) {
		i++
	}
	return i
}

// nextToken skips blanks, line breaks and comments.
func (t *yamlText) nextToken(i int) int {
	for {
		i = t.skipBlanks(i)
		if t.at(i) == '#' {
			i = t.lineEnd(i)
		}
		n := t.lineBreak(i)
		if n == 0 {
			return i
		}
		i += n
	}
}

// indentAt returns the blanks before i, and whether they start the line.
func (t *yamlText) indentAt(i int) (indent string, first bool) {
	j := i
	for t.isBlank(j - 1) {
		j--
	}
	return string(t.text[j:i]), j == 0 || t.lineBreak(j-1) == 1 || t.lineBreak(j-2) == 2 || t.lineBreak(j-3) == 3
}

// start returns the offset of n, or of its anchor or tag if it has one.
func (t *yamlText) start(n *yaml.Node) int { return t.offset(n.Line, n.Column) }

// offset converts a position whose line and column are counted from 1.
func (t *yamlText) offset(line, column int) int {
	if line > len(t.lines) {
		return len(t.text)
	}
	chars := t.lines[line-1] + column - 1
	if chars/stride >= len(t.checkpoints) {
		return len(t.text)
	}
	i := t.checkpoints[chars/stride]
	for range chars % stride {
		_, size := utf8.DecodeRune(t.text[i:])
		i += size
	}
	return i
}

// content returns where n starts once its anchor and tag are skipped, and
// where those end.
func (t *yamlText) content(n *yaml.Node) (start, propertiesEnd int) {
	start = t.start(n)
	propertiesEnd = start
	// After an omitted value, further properties belong to the next key.
	anchor, tag := n.Anchor != "", n.Style&yaml.TaggedStyle != 0 || !isOmitted(n)
	for {
		switch {
		case anchor && t.at(start) == '&':
			anchor = false
			start = min(start+1+len(n.Anchor), len(t.text))
		case tag && t.at(start) == '!':
			tag = false
			for !t.isBlank(start) && !t.isLineEnd(start) {
				start++
			}
		default:
			return start, propertiesEnd
		}
		propertiesEnd = start
		start = t.nextToken(start)
	}
}

// end returns the offset just after the last character of n.
func (t *yamlText) end(n *yaml.Node) int {
	i, propertiesEnd := t.content(n)
	switch {
	case n.Kind == yaml.AliasNode:
		return min(i+1+len(n.Value), len(t.text))
	case n.Kind != yaml.ScalarNode:
		return t.collectionEnd(n, i)
	case isOmitted(n):
		return propertiesEnd
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return t.quotedEnd(i)
	case isBlockScalar(n):
		return t.lineEnd(t.wordsEnd(t.lineEnd(i), n.Value))
	}
	return t.wordsEnd(i, n.Value)
}

// collectionEnd is [yamlText.end] for a list or mapping whose content begins at start.
func (t *yamlText) collectionEnd(n *yaml.Node, start int) int {
	i := start + 1
	if last := len(n.Content) - 1; last >= 0 && n.Kind == yaml.MappingNode {
		i = t.memberEnd(n.Content[last-1], n.Content[last])
	} else if last >= 0 {
		i = t.end(n.Content[last])
	}
	// The mapping in "[a: b]" has flow style but no braces.
	if isFlow(n) && (n.Kind == yaml.SequenceNode || t.at(start) == '{') {
		i = t.nextToken(i)
		if t.at(i) == ',' {
			i = t.nextToken(i + 1)
		}
		i++
	}
	return min(i, len(t.text))
}

// afterColon returns the offset after the colon that follows key. In "{a, b}"
// there is none, and it returns the key's end.
func (t *yamlText) afterColon(key *yaml.Node) (offset int, found bool) {
	end := t.end(key)
	if i := t.nextToken(end); t.at(i) == ':' {
		return i + 1, true
	}
	return end, false
}

// isBare reports whether n takes up no bytes, so that its position means little.
func isBare(n *yaml.Node) bool { return isOmitted(n) && n.Anchor == "" && n.Style == 0 }

// memberEnd returns the offset just after "key: value".
func (t *yamlText) memberEnd(key, value *yaml.Node) int {
	if isBare(value) {
		end, _ := t.afterColon(key)
		return end
	}
	return t.end(value)
}

// quotedEnd returns the offset just after the string whose opening quote is at start.
func (t *yamlText) quotedEnd(start int) int {
	quote := t.at(start)
	for i := start + 1; i < len(t.text); i++ {
		switch c := t.text[i]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && t.at(i+1) == quote:
			i++
		case c == quote:
			return i + 1
		}
	}
	return len(t.text)
}

// wordsEnd returns the end of a plain or block scalar that starts at i.
// Folding and indentation touch only white space, so the scalar ends where the
// text has supplied as many other characters as its value has.
func (t *yamlText) wordsEnd(i int, value string) int {
	const space = " \t\r\n\u0085\u2028\u2029"
	left := 0
	for _, r := range value {
		if !strings.ContainsRune(space, r) {
			left++
		}
	}
	for left > 0 && i < len(t.text) {
		r, size := utf8.DecodeRune(t.text[i:])
		if !strings.ContainsRune(space, r) {
			left--
		}
		i += size
	}
	return i
}
