package credentials

import (
	"context"
	"errors"
	"fmt"

	"github.com/wayout/wayout/internal/edit"
)

// Merge returns config with the credentials of one source in it. It does not
// modify config, and writes no file.
//
// The sources are tried in order. The first that has any of the cloud's keys
// supplies all of them, so two identities are never mixed: if it is incomplete
// or cannot be read, Merge fails instead of going on. Only a source with none
// of the keys, or a [Dir] that does not exist, is passed over. [Result.Source]
// names the one that was used.
//
// A source that has none of the keys as the cloud spells them may have them in
// upper case, as the environment does. One final LF or CRLF is dropped from
// each value, an empty value counts as missing, and unknown keys are ignored.
// Other white space at a value's ends, or a byte-order mark, may belong to a
// password, so it is written, with a warning.
//
// The config may be UTF-8, or UTF-16 with a byte-order mark; the result is
// UTF-8 with no mark. It may be up to 1 MiB long and nested 32 deep, with 150,000
// YAML values or INI lines, and a merge then takes less than 256 MB.
//
// YAML anchors are kept, but a field whose value an alias shares, or a merge key (<<)
// would override, is refused. So is a config that is still in base64 or, unless the
// cloud is [Custom], inside a Kubernetes manifest.
//
// A refusal is a [*SecretError] or a [*ConfigError]. The error of a source is
// returned wrapped.
func Merge(ctx context.Context, cloud Cloud, config []byte, sources ...Source) (Result, error) {
	if cloud.format == nil {
		return Result{}, errors.New("credentials: Merge needs a Cloud, such as Azure returns")
	}
	if len(sources) == 0 {
		return Result{}, errors.New("credentials: Merge needs a Source, such as Dir returns")
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	values, chosen, err := chooseSource(ctx, cloud, config, sources)
	if err != nil {
		return Result{}, err
	}
	source := sourceName(sources[chosen], chosen)
	result, err := cloud.merge(config, values)
	if badSecret, ok := errors.AsType[*SecretError](err); ok {
		badSecret.Source = source
	} else if badConfig, ok := errors.AsType[*edit.Error](err); ok {
		err = &ConfigError{Line: badConfig.Line, Reason: badConfig.Reason}
	}
	if err != nil {
		return Result{}, err
	}
	result.source, result.sourceIndex = source, chosen
	return result, nil
}

// merge parses the config and puts the values in it.
func (c Cloud) merge(config []byte, values Values) (Result, error) {
	text, err := c.text(config)
	if err != nil {
		return Result{}, err
	}
	before, err := edit.Skim(c.format, text)
	if err != nil {
		return Result{}, err
	}
	if result, err := c.apply(before, values); err == nil {
		return result, nil
	}
	before, err = c.format.Parse(text) // only a full parse is sure of the cause
	if err != nil {
		return Result{}, err
	}
	return c.apply(before, values)
}

// apply plans the edits for these values, applies them, and has the result confirmed.
func (c Cloud) apply(before edit.Document, values Values) (Result, error) {
	p, err := c.plan(values, before)
	if err != nil {
		return Result{}, err
	}
	p.warnOfPadding()
	// A document can be a hundred times the size of its text, so what is needed
	// of each is taken early, and it can be collected during the next step.
	format, old, secrets := before.Format(), NewSecret(string(before.Text())), c.secretValues(before)
	after, outcomes, err := before.Apply(p.edits)
	if badValue, ok := errors.AsType[*edit.ValueError](err); ok {
		from := p.origins[badValue.Edit]
		return Result{}, &SecretError{Keys: []string{from.key}, Reason: fmt.Sprintf("%s cannot be written: %s", from, badValue.Reason)}
	}
	if err != nil {
		return Result{}, err
	}
	merged := NewSecret(string(after.Text()))
	secrets = append(secrets, c.secretValues(after)...)
	if c.confirm != nil {
		if err := c.confirm(after, p.edits); err != nil {
			return Result{}, err
		}
	}

	result := Result{
		merged:   merged,
		redacted: func() string { return redact(format, old, merged, secrets) },
		warnings: p.warnings,
	}
	for i, outcome := range outcomes {
		if outcome != edit.Unchanged {
			result.changes = append(result.changes, Change{Field: p.edits[i].Field(), Action: Action(outcome)})
		}
	}
	return result, nil
}

// secretValues returns the values of the fields that are secret whatever they are called.
func (c Cloud) secretValues(doc edit.Document) []any {
	var values []any
	for _, path := range c.secretPaths {
		values = append(values, doc.Get(path...))
	}
	return values
}
