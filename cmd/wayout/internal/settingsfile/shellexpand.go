package settingsfile

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// These are the sources of the gaps that a shell word can leave.
const (
	fromCommand     = "the output of a command, which is not run"
	fromEnvironment = "a variable that the file does not set"
	fromExpansion   = "a kind of ${...} that is not worked out"
)

// expandParts works out the parts of a word that the unread text starts with.
// The library removes quotes and escapes. References are followed here, since
// it cannot tell a variable that is unset from one that is not known.
func (f *envFile) expandParts(parts []syntax.WordPart) (value, error) {
	var joined strings.Builder
	for _, part := range parts {
		written := f.rest[part.Pos().Offset():part.End().Offset()]
		v := unknown(written, fromCommand)
		var err error
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			// Inside quotes, a ~ is never looked up as a home directory.
			quoted := &syntax.DblQuoted{Parts: []syntax.WordPart{part}}
			var text string
			text, err = expand.Literal(&f.quoting, &syntax.Word{Parts: []syntax.WordPart{quoted}})
			v = literal(text)
		case *syntax.DblQuoted:
			v, err = f.expandParts(part.Parts)
		case *syntax.ParamExp:
			v, err = f.expandParameter(part, written)
		}
		if err != nil {
			return "", err
		}
		if err := f.spend(len(v), f.line); err != nil {
			return "", err
		}
		joined.WriteString(string(v))
	}
	return value(joined.String()), nil
}

// expandParameter works out $A, ${A}, and ${A:-x} with its kin.
func (f *envFile) expandParameter(p *syntax.ParamExp, written string) (value, error) {
	switch {
	case written == "$@" || written == "$-": // far likelier the end of a password
		return literal(written), nil
	case p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil:
		return unknown(written, fromExpansion), nil
	case !syntax.ValidName(p.Param.Value):
		return unknown(written, "one of the shell's own parameters"), nil
	case p.Exp == nil:
		return f.lookUp(p.Param.Value, written), nil
	}
	operator, emptyIsUnset := strings.CutPrefix(p.Exp.Op.String(), ":")
	if operator != "-" && operator != "+" && operator != "?" {
		return unknown(written, fromExpansion), nil
	}
	var operand []syntax.WordPart
	if p.Exp.Word != nil {
		operand = p.Exp.Word.Parts
	}
	word, err := f.expandParts(operand)
	if err != nil {
		return "", err
	}
	v, defined := f.variables[p.Param.Value]
	set := defined && (v.value != "" || !emptyIsUnset)
	switch {
	case set && operator == "+":
		return word, nil
	case set:
		return v.value, nil
	case operator == "?", operator == "-" && !defined && word == "":
		return unknown("", fromEnvironment), nil
	case operator == "+":
		word = ""
	}
	if !defined {
		f.note(fmt.Sprintf("Line %d depends on whether a variable is set outside the file. It is taken as unset.", f.line))
	}
	return word, nil
}

// lookUp returns a variable's value, or a gap if no earlier line sets it.
func (f *envFile) lookUp(name, written string) value {
	if v, ok := f.variables[name]; ok {
		return v.value
	}
	return unknown(written, fromEnvironment)
}
