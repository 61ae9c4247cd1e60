package credentials

import (
	"fmt"

	"github.com/wayout/wayout/internal/edit"
)

// A plan is the edits that a cloud wants made to one config, and its warnings about
// them.
type plan struct {
	rows     []row
	warnings []string
	options  map[string]string // the Go option that a warning recommends, by the warning
}

func (p *plan) add(rows ...row) { p.rows = append(p.rows, rows...) }

func (p *plan) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// A row says what happens to one field. With neither key nor value, the field is
// cleared.
type row struct {
	path  []string
	key   string // the Secret key that its value comes from
	part  string // the field within that key, if the key holds a whole file
	value any    // as in edit.Edit; nil for the key's own value
}

// setFromKey sets a field to the value of a key.
func setFromKey(key string, path ...string) row { return row{path: path, key: key} }

// setTrue sets a field to true.
func setTrue(path ...string) row { return row{path: path, value: true} }

// clearField clears a field.
func clearField(path ...string) row { return row{path: path} }

// edit returns the edit, with the Secret's value filled in.
func (r row) edit(values Values) edit.Edit {
	if r.value == nil && r.key != "" {
		return edit.Edit{Path: r.path, Value: values[r.key].Reveal()}
	}
	return edit.Edit{Path: r.path, Value: r.value}
}

// origin names the value for a message.
func (r row) origin() string {
	if r.part != "" {
		return r.part + " in " + r.key
	}
	return r.key
}
