package edit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

// YAML is the Format for YAML, and for JSON that is read as YAML. Text that is
// plain JSON stays so, and a config with no settings becomes JSON.
//
// Fields are located with yaml.v3, which reports positions, and read back with
// yaml.v2, which the cloud providers use directly or through sigs.k8s.io/yaml.
// Like them it reads only the first document of a file.
//
// Anchors, aliases and merge keys are kept. An edit is refused when it would
// also change another field through an alias, or lose to a merge key.
type YAML struct {
	// FoldCase matches keys in any letter case, as encoding/json does.
	FoldCase bool
	// UniqueKeys refuses a mapping that has a key twice, as yaml.v3 does.
	UniqueKeys bool
	// StraightQuotes refuses a key or value that opens with a curly quote, which
	// YAML takes for part of the text.
	StraightQuotes bool
}

// A yamlDocument is the [Document] of JSON and YAML. Unless skimmed it keeps no syntax
// tree, which can be ten times the size of the settings. Apply parses the text again
// instead, so that no two trees are ever in memory at once.
type yamlDocument struct {
	text     []byte
	format   YAML
	settings map[any]any
	merges   bool // whether there is a merge key anywhere
	// skimmed is the tree that [Skim] took the settings from, until Apply has used it.
	skimmed *yamlSource
}

// Parse implements Format.
func (f YAML) Parse(text []byte) (Document, error) {
	source, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	return f.load(text, source.merges)
}

// parse is [parseYAML] with the format's own checks.
func (f YAML) parse(text []byte) (*yamlSource, error) {
	source, err := parseYAML(text)
	if err != nil {
		return nil, withLikelyCauses(err, text)
	}
	if f.StraightQuotes && source.root != nil {
		if err := checkStraightQuotes(source.root); err != nil {
			return nil, err
		}
	}
	if f.UniqueKeys && source.root != nil {
		if err := checkUniqueKeys(source.root); err != nil {
			return nil, err
		}
	}
	return source, nil
}

// load reads the settings as the consumer does. The text must have passed
// [parseYAML], which enforces the limits.
func (f YAML) load(text []byte, merges bool) (Document, error) {
	var value any
	if err := yamlv2.Unmarshal(text, &value); err != nil {
		return nil, syntaxError(err)
	}
	settings, ok := value.(map[any]any)
	if !ok && value != nil {
		return nil, refuse(0, "expected a JSON object or a YAML mapping, but found a list or a single value")
	}
	return &yamlDocument{text: text, format: f, settings: settings, merges: merges}, nil
}

func (f YAML) match(key, name string) bool {
	return key == name || f.FoldCase && strings.EqualFold(key, name)
}

func (d *yamlDocument) Text() []byte          { return d.text }
func (d *yamlDocument) Settings() map[any]any { return d.settings }
func (d *yamlDocument) Format() Format        { return d.format }

func (d *yamlDocument) Get(path ...string) any {
	var value any = d.settings
	for _, name := range path {
		m, _ := value.(map[any]any)
		value = m[name]
	}
	return value
}

func (d *yamlDocument) Apply(edits []Edit) (Document, []Outcome, error) {
	for i, e := range edits {
		if s, ok := e.Value.(string); ok && !utf8.ValidString(s) {
			return nil, nil, &ValueError{i, "JSON and YAML cannot hold text that is not UTF-8"}
		}
	}
	if err := checkValueSizes(edits); err != nil {
		return nil, nil, err
	}
	root, leaves, err := targetTree(edits, d.format.match)
	if err != nil {
		return nil, nil, err
	}
	skimmed := d.skimmed != nil // and so not yet read by the consumer's parser
	if root.leaf() && !skimmed {
		return d, nil, nil
	}

	text, err := d.editedText(root)
	if err != nil {
		return nil, nil, err
	}
	var result Document = d
	if skimmed || !bytes.Equal(text, d.text) {
		result, err = d.format.load(text, d.merges)
		if err != nil {
			return nil, nil, d.unsafeEdit(root)
		}
	}
	if bad := mismatch(d.settings, result.Settings(), root, d.format.match); bad != nil {
		return nil, nil, d.unsafeEdit(bad)
	}
	outcomes := make([]Outcome, len(leaves))
	for i, t := range leaves {
		outcomes[i] = t.outcome
	}
	return result, outcomes, nil
}

// source returns the syntax tree that the edits are worked out on.
func (d *yamlDocument) source(root *target) (*excerpt, error) {
	if whole := d.skimmed; whole != nil {
		d.skimmed = nil
		return excerptOf(whole, root, d.format.match)
	}
	whole, err := parseYAML(d.text)
	return &excerpt{yamlSource: whole}, err
}

// editedText returns the text with the edits spliced in, once it has passed [parseYAML].
func (d *yamlDocument) editedText(root *target) ([]byte, error) {
	source, err := d.source(root)
	if err != nil {
		return nil, err
	}
	// Each step gets a fresh parse, so none has to reason about commas and
	// neighbours that another has moved.
	for _, step := range []yamlStep{(*yamlPass).replace, (*yamlPass).add, (*yamlPass).remove} {
		pass := yamlPass{yamlSource: source.yamlSource, match: d.format.match, step: step}
		if err := pass.run(root); err != nil {
			return nil, err
		}
		if len(pass.splices) == 0 {
			continue
		}
		pass.yamlSource = nil
		if err := source.edit(pass.splices); err != nil {
			return nil, cmp.Or(pastLimit(err), d.unsafeEdit(root))
		}
	}
	return source.whole(), nil
}

// unsafeEdit is the refusal of an edit at t that did not read back as intended.
func (d *yamlDocument) unsafeEdit(t *target) error {
	what := t.field
	if what == "" {
		what = "the fields"
	}
	if d.merges {
		return refuse(0, "cannot edit %s exactly, probably because of a YAML merge key (<<); write the inherited fields out", what)
	}
	return refuse(0, `cannot edit %s without changing something else; write each field as a plain "key: value" on its own line`, what)
}

// A yamlStep adds the splices of one kind that the mapping m needs.
type yamlStep func(p *yamlPass, m *yaml.Node, t *target) error

// A yamlPass runs one step on every mapping that the edited paths lead through.
type yamlPass struct {
	*yamlSource
	match   matcher
	step    yamlStep
	splices []splice
	added   int // the bytes in splices, which a repeated key multiplies
}

func (p *yamlPass) splice(start, end int, text string) {
	p.splices = append(p.splices, splice{start, end, text})
	p.added += len(text)
}

func (p *yamlPass) run(root *target) error {
	if p.root == nil || p.root.Kind != yaml.MappingNode {
		p.startMapping(root)
		return nil
	}
	return p.walk(p.root, root)
}

// walk runs the step on m, and on the mappings below it that t leads through.
func (p *yamlPass) walk(m *yaml.Node, t *target) error {
	before := len(p.splices)
	if err := p.step(p, m, t); err != nil {
		return err
	}
	if p.added > MaxConfigSize {
		return errGrowsTooLarge
	}
	// Where m ends with a mapping that also gains lines, those have to come first.
	own := slices.Clone(p.splices[before:])
	p.splices = p.splices[:before]
	for key, value := range members(m) {
		c := p.targetOf(key, t)
		if c == nil || c.leaf() {
			continue
		}
		value = resolved(value)
		if value.Kind == yaml.MappingNode {
			if err := p.walk(value, c); err != nil {
				return err
			}
		} else if !isNull(value) {
			return refuse(key.Line, "expected %s to be a mapping", c.field)
		}
	}
	p.splices = append(p.splices, own...)
	if len(p.splices) > before {
		return p.checkUnshared(m, t)
	}
	return nil
}

// targetOf returns the child of t that key spells, or nil.
func (p *yamlPass) targetOf(key *yaml.Node, t *target) *target {
	key = resolved(key)
	if key.Kind != yaml.ScalarNode {
		return nil
	}
	return t.child(key.Value, p.match)
}

// checkUnshared refuses to edit a node that an alias points to.
func (p *yamlPass) checkUnshared(n *yaml.Node, t *target) error {
	if p.aliased[n] {
		return refuse(n.Line, "%s is shared with another field through a YAML anchor and alias; give it a value of its own", t.field)
	}
	return nil
}
