package edit

import "go.yaml.in/yaml/v3"

// remove deletes the members of m that are to be cleared. Comments after them stay.
func (p *yamlPass) remove(m *yaml.Node, t *target) error {
	var gone []int // indexes of keys in m.Content
	lastKept := -1
	for i := 0; i < len(m.Content); i += 2 {
		c := p.targetOf(m.Content[i], t)
		if c == nil || !c.leaf() || c.value != nil || holds(m.Content[i+1], nil) {
			lastKept = i
			continue
		}
		if err := p.checkUnshared(m.Content[i+1], c); err != nil {
			return err
		}
		c.outcome = Cleared
		gone = append(gone, i)
	}
	memberEnd := func(i int) int { return p.memberEnd(m.Content[i], m.Content[i+1]) }
	for _, i := range gone {
		start, end := p.start(m.Content[i]), memberEnd(i)
		switch comma := p.nextToken(end); {
		case !isFlow(m) && lastKept < 0 && i == 0:
			p.splice(start, end, "{}") // with no members it would read as null
		case !isFlow(m):
			p.cut(start, end)
		case p.at(comma) != ',':
			p.cut(start, end)
			if lastKept >= 0 {
				p.cutLastComma(m.Content[lastKept+1], memberEnd(lastKept))
			}
		case comma == p.skipBlanks(end):
			p.cut(start, comma+1)
		default:
			p.cut(start, end)
			p.cut(comma, comma+1)
		}
	}
	return nil
}

// cutLastComma deletes the comma after the value that is now the last in its
// object, since JSON allows none there.
func (p *yamlPass) cutLastComma(value *yaml.Node, end int) {
	comma := p.nextToken(end)
	if p.at(comma) != ',' || isOmitted(value) {
		return
	}
	next := p.skipBlanks(comma + 1)
	if p.at(next) == '#' || p.isLineEnd(next) {
		next = comma + 1
	}
	p.splice(comma, next, "")
}

// cut deletes a span with the blanks after it, and the whole line if that
// leaves nothing on it.
func (p *yamlPass) cut(start, end int) {
	next := p.skipBlanks(end)
	indent, first := p.indentAt(start)
	switch {
	case first && p.isLineEnd(next):
		p.splice(start-len(indent), next+p.lineBreak(next), "")
	case !first && p.at(next) == '#': // a comment needs a blank before it
		p.splice(start, end, "")
	default:
		p.splice(start, next, "")
	}
}
