package settingsfile

import (
	"fmt"
	"regexp"
	"strings"
)

var braced = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(\}|:?[-+?])`)

const (
	maxNesting      = 16
	fromCommand     = "the output of a command, which is not run"
	fromEnvironment = "a variable that the file does not set"
)

// readReference reads what starts with $ or a backquote.
func (f *envFile) readReference(depth int) (value, error) {
	if name := identifier.FindString(f.rest[1:]); name != "" && f.rest[0] == '$' {
		return f.lookUp(name, f.take(1+len(name)))
	}
	if m := braced.FindStringSubmatch(f.rest); m != nil {
		if m[2] == "}" {
			return f.lookUp(m[1], f.take(len(m[0])))
		}
		f.take(len(m[0]))
		return f.readAlternative(m[1], m[2], depth)
	}
	switch {
	case f.rest[0] == '`':
		if closesOnLine(f.rest) {
			return unknown(f.take(strings.IndexByte(f.rest[1:], '`')+2), fromCommand), nil
		}
	case strings.HasPrefix(f.rest, "$("):
		return f.readBracketed('(', ')', fromCommand)
	case strings.HasPrefix(f.rest, "${"):
		return f.readBracketed('{', '}', "a kind of ${...} that is not worked out")
	case len(f.rest) > 1 && strings.ContainsAny(f.rest[1:2], "0123456789$!?*#"):
		return unknown(f.take(2), "one of the shell's own parameters"), nil
	}
	return literal(f.take(1)), nil
}

func (f *envFile) lookUp(name, written string) (value, error) {
	if v, ok := f.variables[name]; ok {
		return v.value, f.charge(v.value)
	}
	return unknown(written, fromEnvironment), nil
}

func (f *envFile) readBracketed(opening, closing byte, source string) (value, error) {
	depth := 0
	for i := range len(f.rest) {
		switch f.rest[i] {
		case opening:
			depth++
		case closing:
			if depth--; depth == 0 {
				return unknown(f.take(i+1), source), nil
			}
		}
	}
	return nil, unclosedError(f.line, "bracket after $")
}

// readAlternative reads the rest of ${name:-word} or one of its kin.
func (f *envFile) readAlternative(name, operator string, depth int) (value, error) {
	line := f.line
	word, err := f.readOperand(depth)
	if err != nil {
		return nil, err
	}
	v, defined := f.variables[name]
	set := defined && (operator[0] != ':' || !v.value.empty())
	switch kind := operator[len(operator)-1]; {
	case set && kind == '+':
		return word, nil
	case set:
		return v.value, f.charge(v.value)
	case kind == '?' || kind == '-' && !defined && word.empty():
		return unknown("", fromEnvironment), nil
	case kind == '+':
		word = nil
	}
	if !defined {
		f.note(fmt.Sprintf("Line %d depends on whether a variable is set outside the file. It is taken as unset.", line))
	}
	return word, nil
}

func (f *envFile) readOperand(depth int) (value, error) {
	if depth == maxNesting {
		return nil, fmt.Errorf("line %d nests ${...} more than %d deep", f.line, maxNesting)
	}
	var word value
	for f.rest != "" && f.rest[0] != '\n' {
		var next value
		var err error
		switch f.rest[0] {
		case '}':
			f.take(1)
			return word, nil
		case '"', '\'':
			f.take(1)
		case '$', '`':
			next, err = f.readReference(depth + 1)
		default:
			next = f.takeUntil("}\"'$`\n")
		}
		if err == nil {
			err = f.charge(next)
		}
		if err != nil {
			return nil, err
		}
		word = append(word, next...)
	}
	return nil, unclosedError(f.line, "bracket after $")
}
