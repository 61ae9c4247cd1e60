package settingsfile

import (
	"fmt"
	"slices"
	"strconv"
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
func (f *envFile) expandParts(parts []syntax.WordPart) value {
	var joined strings.Builder
	for _, part := range parts {
		written := f.rest[part.Pos().Offset():part.End().Offset()]
		v := unknown(written, fromCommand)
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			// Inside quotes, a ~ is never looked up as a home directory.
			quoted := &syntax.DblQuoted{Parts: []syntax.WordPart{part}}
			if text, err := expand.Literal(&f.quoting, &syntax.Word{Parts: []syntax.WordPart{quoted}}); err == nil {
				v = literal(text)
			}
		case *syntax.DblQuoted:
			v = f.expandParts(part.Parts)
		case *syntax.ParamExp:
			v = f.expandParameter(part, written)
		}
		if !f.spend(len(v), f.line) {
			break
		}
		joined.WriteString(string(v))
	}
	return value(joined.String())
}

// expandParameter works out $A, ${A}, and ${A:-x} with its kin.
func (f *envFile) expandParameter(p *syntax.ParamExp, written string) value {
	switch {
	case written == "$@" || written == "$-": // far likelier the end of a password
		return literal(written)
	case p.Param == nil || p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil:
		return unknown(written, fromExpansion)
	case !syntax.ValidName(p.Param.Value):
		return unknown(written, "one of the shell's own parameters")
	case p.Exp == nil:
		return f.lookUp(p.Param.Value, written)
	}
	operator, emptyIsUnset := strings.CutPrefix(p.Exp.Op.String(), ":")
	if operator != "-" && operator != "+" && operator != "?" {
		return unknown(written, fromExpansion)
	}
	var word value
	if p.Exp.Word != nil {
		word = f.expandParts(p.Exp.Word.Parts)
	}
	v, defined := f.variables[p.Param.Value]
	set := defined && (v.value != "" || !emptyIsUnset)
	switch {
	case set && operator == "+":
		return word
	case set:
		return f.link(v.value)
	case operator == "?", operator == "-" && !defined && word == "":
		return unknown("", fromEnvironment)
	case operator == "+":
		word = ""
	}
	if !defined {
		f.note(fmt.Sprintf("Line %d depends on whether a variable is set outside the file. It is taken as unset.", f.line))
	}
	return word
}

// lookUp returns a variable's value, or a gap if no earlier line sets it.
func (f *envFile) lookUp(name, written string) value {
	if v, ok := f.variables[name]; ok {
		return f.link(v.value)
	}
	return unknown(written, fromEnvironment)
}

// link returns a short stand-in for a long value: a gap with no source, spelt
// as an index into f.linked. A profile that appends to its list on every line
// would otherwise copy the whole list each time.
func (f *envFile) link(v value) value {
	const worthLinking = 256
	if len(v) < worthLinking {
		return v
	}
	f.linked = append(f.linked, v)
	return unknown(strconv.Itoa(len(f.linked)-1), "")
}

// resolveLinks writes out the stand-ins in a variable, once the file is read.
func (f *envFile) resolveLinks(name string) {
	v := f.variables[name]
	var whole strings.Builder
	f.writeLinked(&whole, v.value, v.line)
	f.set(name, value(whole.String()), v.line)
}

func (f *envFile) writeLinked(whole *strings.Builder, v value, line int) {
	if !f.spend(len(v), line) {
		return
	}
	// Each chunk is text, and then a gap's source and spelling if one follows.
	for chunk := range slices.Chunk(strings.Split(string(v), gapMark), 3) {
		whole.WriteString(chunk[0])
		switch {
		case len(chunk) < 3:
		case chunk[1] != "":
			whole.WriteString(string(unknown(chunk[2], chunk[1])))
		default:
			index, _ := strconv.Atoi(chunk[2]) // link wrote it
			f.writeLinked(whole, f.linked[index], line)
		}
	}
}
