package credentials

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// secretName errs towards hiding: a config may hold fields that no Cloud knows.
	secretName = lazyregexp.New(`(?i)secret|passw|passphrase|(token|key|pwd|credentials?|connection.?string)$`)
	// runOnKey matches a key that has swallowed its value, as in {password:abc}.
	runOnKey    = lazyregexp.New(`[\s:=]`)
	urlPassword = lazyregexp.New(`://[^/@\s]*:\S*@`)
)

// redact renders the settings of the merged config. The old one only adds to what is
// hidden, as do the values that are known to be secret whatever their field is called.
// Both are parsed here, so that a [Result] holds no more than their text.
func redact(format edit.Format, old, merged Secret, known []any) string {
	secrets := secretSet{}
	secrets.collect(known, true)
	var current map[any]any
	for _, text := range []Secret{old, merged} {
		doc, err := format.Parse([]byte(text.Reveal()))
		if err != nil {
			return hidden + "\n"
		}
		current = doc.Settings()
		secrets.collect(current, false)
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if encoder.Encode(secrets.mask(current)) != nil {
		return hidden + "\n" // the error could quote a value
	}
	return b.String()
}

// A secretSet holds the values of secret fields, so that a copy or a YAML alias
// under a harmless name is hidden too.
type secretSet map[any]bool

// collect adds the values under secret names, at any depth. If secret is true, it adds
// every value.
func (s secretSet) collect(value any, secret bool) {
	switch value := value.(type) {
	case map[any]any:
		for key, v := range value {
			s.collect(v, secret || secretName.MatchString(fmt.Sprint(key)))
		}
	case []any:
		for _, v := range value {
			s.collect(v, secret)
		}
	case nil, bool: // hiding every true would tell more than it hides
	default:
		if secret && value != "" {
			s[value] = true
		}
	}
}

// mask returns a copy of value that JSON can encode, with every secret hidden.
func (s secretSet) mask(value any) any {
	switch value := value.(type) {
	case map[any]any:
		out := make(map[string]any, len(value))
		for key, v := range value {
			name := fmt.Sprint(key)
			secret := secretName.MatchString(name)
			switch {
			case s[key], runOnKey.MatchString(name) && (secret || v == nil):
				out[hidden] = hidden
			case secret && v != nil && v != "":
				out[name] = hidden
			default:
				out[name] = s.mask(v)
			}
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, v := range value {
			out[i] = s.mask(v)
		}
		return out
	}
	if text, _ := value.(string); s[value] || urlPassword.MatchString(text) {
		return hidden
	}
	return value
}
