package credentials

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/files"
)

// chooseSource returns the cloud's keys from the first source that has any, and that
// source's index.
func chooseSource(ctx context.Context, cloud Cloud, config []byte, sources []Source) (Values, int, error) {
	var tried []string
	for i, source := range sources {
		if source == nil {
			return nil, 0, fmt.Errorf("credentials: source %d is nil", i+1)
		}
		name := sourceName(source, i)
		all, err := source.Read(ctx)
		if len(sources) > 1 && errors.As(err, new(missingDirError)) {
			tried = append(tried, name+" (which does not exist)")
			continue
		}
		if err != nil {
			return nil, 0, fmt.Errorf("reading credentials from %s: %w", name, err)
		}
		if values := cloud.selectKeys(all); len(values) > 0 {
			return values, i, nil
		}
		tried = append(tried, name)
	}
	expected := cloud.expected
	if cloud.hint != nil {
		expected += cloud.hint(config)
	}
	return nil, 0, &SecretError{
		Source: strings.Join(tried, " or "),
		Keys:   slices.Clone(cloud.keys),
		Reason: fmt.Sprintf("found no key for %s; expected %s", cloud.name, expected),
	}
}

// selectKeys returns the keys of a Secret that are meant for this cloud.
func (c Cloud) selectKeys(all Values) Values {
	if c.pick != nil {
		return c.pick(all)
	}
	return pick(all, c.keys)
}

// pick returns the given keys, each without the line end that echo and editors add. It
// takes them all as they are spelt, or else all in upper case, since two spellings may
// be two identities.
func pick(all Values, keys []string) Values {
	values := Values{}
	for _, upper := range []bool{false, true} {
		for _, key := range keys {
			name := key
			if upper {
				name = strings.ToUpper(key)
			}
			if secret, ok := all[name]; ok {
				values[key] = NewSecret(files.TrimLineEnd(secret.Reveal()))
			}
		}
		if len(values) > 0 {
			break
		}
	}
	return values
}

// sourceName names a source for messages, by its String method or else by its place in
// the list.
func sourceName(source Source, index int) string {
	if s, ok := source.(fmt.Stringer); ok {
		return s.String()
	}
	return fmt.Sprintf("source %d", index+1)
}
