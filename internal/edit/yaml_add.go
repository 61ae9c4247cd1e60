package edit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// add appends the fields that m lacks, laid out like its last member. At the
// end they also win over a merge key, which yaml.v2 applies in order.
func (p *yamlPass) add(m *yaml.Node, t *target) error {
	missing := t.written()
	for key := range members(m) {
		present := p.targetOf(key, t)
		missing = slices.DeleteFunc(missing, func(c *target) bool { return c == present })
	}
	if len(missing) == 0 {
		return nil
	}
	for _, c := range missing {
		c.markAdded()
	}
	switch n := len(m.Content); {
	case n == 0:
		p.addToEmpty(m, missing)
	case isFlow(m):
		p.addToFlow(m.Content[n-2], m.Content[n-1], missing)
	default:
		p.addToBlock(m, missing)
	}
	return nil
}

// addToEmpty fills "{}". Only the root gets a line for each field.
func (p *yamlPass) addToEmpty(m *yaml.Node, missing []*target) {
	brace, _ := p.content(m)
	at := min(brace+1, len(p.text))
	list := flowMembers(missing, ": ")
	if m != p.root {
		p.splice(at, at, strings.Join(list, ", "))
		return
	}
	newline := p.eol + "  "
	text := newline + strings.Join(list, ","+newline)
	if !p.isLineEnd(at) {
		text += p.eol
	}
	p.splice(at, at, text)
}

// addToFlow appends to a mapping in braces, with the spacing of its last member.
func (p *yamlPass) addToFlow(lastKey, lastValue *yaml.Node, missing []*target) {
	colon, gap := ": ", " "
	if i, found := p.afterColon(lastKey); found && !p.isBlank(i) && !p.isLineEnd(i) {
		colon, gap = ":", ""
	}
	indent, ownLine := p.indentAt(p.start(lastKey))
	if ownLine {
		gap = p.eol + indent
	}
	text := gap + strings.Join(flowMembers(missing, colon), ","+gap)

	at := p.memberEnd(lastKey, lastValue)
	switch comma := p.nextToken(at); {
	case p.at(comma) == ',':
		at = comma + 1
		text += ","
	case isOmitted(lastValue): // "key:," would make the colon part of the key
		p.splice(at, at, " ,")
	default:
		p.splice(at, at, ",")
	}
	// A comment stays on the line that it is about.
	if rest := p.skipBlanks(at); ownLine && (p.at(rest) == '#' || p.isLineEnd(rest)) {
		at = p.lineEnd(rest)
	}
	p.splice(at, at, text)
}

// addToBlock appends to an indented mapping.
func (p *yamlPass) addToBlock(m *yaml.Node, missing []*target) {
	lastKey := m.Content[len(m.Content)-2]
	line := p.offset(lastKey.Line, 1)
	indent := string(p.text[line:p.skipBlanks(line)])
	lines := strings.Join(blockLines(missing, indent), p.eol)

	last := m
	for len(last.Content) > 0 && !isFlow(last) {
		last = last.Content[len(last.Content)-1]
	}
	// The line breaks after a block scalar can be part of its value, so the new
	// fields go before the member that ends in one.
	if isBlockScalar(last) {
		p.splice(line, line, lines+p.eol)
		return
	}
	at := p.lineEnd(p.end(m))
	p.splice(at, at, p.eol+lines)
}
