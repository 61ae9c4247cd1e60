package edit

import "go.yaml.in/yaml/v3"

// An excerpt is a text without the runs of members and items that are far from any edit. An
// edit's splices depend only on its neighbours, so they come out the same in the excerpt,
// which is quick to parse again. With no gaps, it is the whole text.
type excerpt struct {
	*yamlSource
	gaps   []splice // the insertions that make it whole, in order
	hidden int      // the number of values in the gaps
}

// excerptOf cuts a source with no aliases down to what the edits below root need.
func excerptOf(whole *yamlSource, root *target, match matcher) (*excerpt, error) {
	cuts := farParts(whole, root, match)
	if len(cuts) == 0 {
		return &excerpt{yamlSource: whole}, nil
	}
	var gaps []splice
	omitted := 0
	for _, cut := range cuts {
		gaps = append(gaps, splice{cut.start - omitted, cut.start - omitted, string(whole.text[cut.start:cut.end])})
		omitted += cut.end - cut.start
	}
	text, eol, values := spliced(whole.text, cuts), whole.eol, whole.values // the tree can go now
	source, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	source.eol = eol
	return &excerpt{source, gaps, values - source.values}, nil
}

func farParts(whole *yamlSource, root *target, match matcher) []splice {
	pass := yamlPass{yamlSource: whole, match: match}
	pass.omitFar(whole.root, root)
	return pass.splices
}

// omitFar deletes the members or items of n, but for the first, the last two, and those
// that t leads through with their neighbours. It does the same within those that stay.
func (p *yamlPass) omitFar(n *yaml.Node, t *target) {
	width := 1
	if n.Kind == yaml.MappingNode {
		width = 2
	}
	count := len(n.Content) / width
	targets := make([]*target, count)
	if n.Kind == yaml.MappingNode && t != nil {
		for i := range targets {
			targets[i] = p.targetOf(n.Content[2*i], t)
		}
	}
	var from *yaml.Node // the start of the run that is being passed over
	for i, c := range targets {
		first, value := n.Content[i*width], n.Content[(i+1)*width-1]
		if i > 0 && i < count-2 && targets[i-1] == nil && c == nil && targets[i+1] == nil {
			if from == nil {
				from = first
			}
			continue
		}
		// This one moves to where the run starts, which in a block must be the same column.
		if from != nil && !isBare(from) && !isBare(first) && (isFlow(n) || from.Column == first.Column) {
			p.splice(p.start(from), p.start(first), "")
		}
		from = nil
		if c == nil || !c.leaf() {
			p.omitFar(value, c)
		}
	}
}

// whole returns the text with its gaps filled.
func (e *excerpt) whole() []byte {
	if len(e.gaps) == 0 {
		return e.text
	}
	return spliced(e.text, e.gaps)
}

// edit makes the splices and parses the result. It fails if the whole is then past a limit.
func (e *excerpt) edit(splices []splice) (err error) {
	text := spliced(e.text, splices)
	e.yamlSource = nil // one tree at a time
	if e.yamlSource, err = parseYAML(text); err != nil || len(e.gaps) == 0 {
		return err
	}
	shift, done := 0, 0
	for i, gap := range e.gaps {
		for ; len(splices) > 0 && splices[0].start < gap.start; splices = splices[1:] { // which spliced has sorted
			s := splices[0]
			shift += len(s.text) - max(0, s.end-max(done, s.start))
			done = max(done, s.end)
		}
		if done > gap.start {
			return refuse(0, "an edit reaches past its neighbours")
		}
		e.gaps[i] = splice{gap.start + shift, gap.end + shift, gap.text}
	}
	if e.values+e.hidden > MaxValues {
		return errTooManyValues
	}
	whole := e.whole()
	e.eol = firstLineEnd(whole)
	_, err = NewConfigDecoder(whole)
	return err
}
