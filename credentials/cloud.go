package credentials

import "github.com/wayout/wayout/internal/edit"

// A Cloud says which keys of a Secret go into which fields of a config, and
// which leftovers must be cleared. Get one from [Azure], [OpenStack], [VSphere],
// [AWS] or [Custom]; [Merge] refuses the zero Cloud. A Cloud is safe for
// concurrent use.
type Cloud struct {
	name     string
	keys     []string // every key that it reads
	expected string   // the keys that make a usable Secret, in words
	// hint, if set, adds to expected what only the config can tell.
	hint func(config []byte) string
	// pick, if set, finds the cloud's keys where a list cannot describe them.
	pick   func(all Values) Values
	format edit.Format
	// text turns the config as it was saved into what format parses.
	text func([]byte) ([]byte, error)
	// plan returns the edits that this Secret and this config call for.
	plan func(Values, edit.Document) (plan, error)
	// confirm, if set, loads a merged config as the provider does. The editor has
	// checked the syntax; this checks what the provider's own types make of it.
	confirm func(merged edit.Document, edits []edit.Edit) error
	// secretPaths are the fields to hide even if their names look harmless.
	secretPaths [][]string
}

// String returns the cloud's name.
func (c Cloud) String() string { return c.name }

// has reports whether key is there and not empty.
func (v Values) has(key string) bool { return v[key].Reveal() != "" }
