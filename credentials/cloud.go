package credentials

import "github.com/wayout/wayout/internal/edit"

// A Cloud says which keys of a Secret go into which fields of a config, and
// which leftovers must be cleared. Get one from [Azure]; [Merge] refuses the
// zero Cloud. A Cloud is safe for concurrent use.
type Cloud struct {
	name     string
	keys     []string // every key that it reads
	expected string   // the keys that make a usable Secret, in words
	format   edit.Format
	// plan returns the table that fits this Secret and this config.
	plan func(Values, edit.Document) ([]row, error)
	// confirm loads a merged config as the provider does. The editor has checked
	// the syntax; this checks what the provider's own types make of it.
	confirm func(merged []byte, edits []edit.Edit) error
}

// String returns the cloud's name.
func (c Cloud) String() string { return c.name }

// A row is what happens to one field. With neither key nor on, it is cleared.
type row struct {
	path []string
	key  string // the Secret key whose value it gets
	on   bool   // whether it is set to true
}

func fill(key string, path ...string) row { return row{path: path, key: key} }
func switchOn(path ...string) row         { return row{path: path, on: true} }
func leftover(path ...string) row         { return row{path: path} }

func (r row) edit(values Values) edit.Edit {
	e := edit.Edit{Path: r.path}
	if r.key != "" {
		e.Value = values[r.key].Reveal()
	} else if r.on {
		e.Value = true
	}
	return e
}

// has reports whether key is there and not empty.
func (v Values) has(key string) bool { return v[key].Reveal() != "" }
