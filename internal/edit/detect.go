package edit

import (
	"bytes"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Detect is the Format of a config that is either [Gcfg] or [YAML]. It goes by
// the first line that is not blank or a # comment. Trying one parser after the
// other would not do: YAML reads some INI files as a list, and a broken file
// would get the wrong parser's message.
type Detect struct {
	YAML YAML
	// Blank is the format of a config with no such line. Nil refuses one.
	Blank Format
}

// iniStart matches a line that only an INI file starts with. That includes a
// field with no section, so that gcfg says what is wrong with it.
var iniStart = lazyregexp.New(`^([\[;]|[\w-]+[ \t]*=)`)

// Parse implements Format.
func (f Detect) Parse(text []byte) (Document, error) {
	format, err := f.choose(text)
	if err != nil {
		return nil, err
	}
	return format.Parse(text)
}

func (f Detect) choose(text []byte) (Format, error) {
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = bytes.TrimLeft(line, " \t")
		switch {
		case len(line) == 0 || line[0] == '#':
		case iniStart.Match(line):
			return Gcfg{}, nil
		default:
			return f.YAML, nil
		}
	}
	if f.Blank == nil {
		return nil, refuse(0, "it has no settings, so it could be INI or YAML; name the format")
	}
	return f.Blank, nil
}
