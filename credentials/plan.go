package credentials

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/edit"
)

// A plan is the edits that a cloud wants made to one config, and its warnings about
// them. It holds secrets as plain strings, and must not be printed.
type plan struct {
	edits    []edit.Edit
	origins  []origin // of each edit's value; zero where the Secret does not supply it
	warnings []string
}

// set gives a field a value, which is as in [edit.Edit].
func (p *plan) set(from origin, value any, path ...string) {
	p.edits = append(p.edits, edit.Edit{Path: path, Value: value})
	p.origins = append(p.origins, from)
}

// setFromKey gives a field the value of one key of the Secret.
func (p *plan) setFromKey(values Values, key string, path ...string) {
	p.set(origin{key: key}, values[key].Reveal(), path...)
}

// clear removes a field, unless it is empty already.
func (p *plan) clear(path ...string) { p.set(origin{}, nil, path...) }

func (p *plan) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// warnOfPadding warns once of each value with what an editor may have added to it. That is
// written all the same, since a password may hold anything.
func (p *plan) warnOfPadding() {
	warned := map[origin]bool{}
	for i, e := range p.edits {
		value, _ := e.Value.(string)
		from := p.origins[i]
		if from.key != "" && !warned[from] && value != strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")) {
			warned[from] = true
			p.warn("%s has a byte-order mark, a space or a line break at one end, which is written as part of the value; "+
				"if that is not meant, remove it from the Secret", from)
		}
	}
}

// An origin is the place in a Secret that a value comes from.
type origin struct {
	key  string
	part string // the field within that key, if the key holds a whole file
}

// String names the value for a message.
func (o origin) String() string {
	if o.part != "" {
		return o.part + " in " + o.key
	}
	return o.key
}
