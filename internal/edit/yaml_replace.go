package edit

import "go.yaml.in/yaml/v3"

// replace overwrites the values that m has already, and fills null parents.
func (p *yamlPass) replace(m *yaml.Node, t *target) error {
	for key, value := range members(m) {
		c := p.targetOf(key, t)
		switch {
		case p.added > MaxConfigSize:
			return errGrowsTooLarge
		case c == nil || !c.sets():
			continue
		case c.leaf() && !holds(value, c.value):
			c.outcome = Replaced
		case !c.leaf() && isNull(resolved(value)):
			c.markAdded()
		default:
			continue
		}
		if err := p.checkUnshared(value, c); err != nil {
			return err
		}
		p.replaceValue(key, value, flowValue(c))
	}
	return nil
}

// replaceValue puts text in the place of a value of any style.
func (p *yamlPass) replaceValue(key, value *yaml.Node, text string) {
	colon, found := p.afterColon(key)
	switch {
	case !found:
		p.splice(colon, colon, ": "+text)
	case isBare(value), len(value.Content) > 0 && !isFlow(value):
		// A block list may start in its key's column, where a scalar may not.
		p.splice(colon, p.memberEnd(key, value), " "+text)
	case isBlockScalar(value):
		// A comment may stand between the header and the body.
		header, _ := p.content(value)
		for !p.isBlank(header) && !p.isLineEnd(header) && p.at(header) != '#' {
			header++
		}
		p.splice(p.start(value), header, text)
		p.splice(p.lineEnd(header), p.end(value), "")
	default:
		p.splice(p.start(value), p.end(value), text)
	}
}

// startMapping gives a config with no settings an empty object to add to.
func (p *yamlPass) startMapping(root *target) {
	if !root.sets() {
		return
	}
	if p.root != nil && !isBare(p.root) {
		p.splice(p.start(p.root), p.end(p.root), "{}")
		return
	}
	at, text := len(p.text), "{}"+p.eol
	if p.root != nil {
		at = p.start(p.root)
	}
	if indent, first := p.indentAt(at); !first || indent != "" {
		text = p.eol + text
	}
	p.splice(at, at, text)
}
