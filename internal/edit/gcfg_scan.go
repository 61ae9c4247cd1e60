package edit

import (
	"bytes"
	"strings"

	"gopkg.in/gcfg.v1/scanner"
	"gopkg.in/gcfg.v1/token"
)

// A gcfgScan applies gcfg's grammar to the tokens of gcfg's own scanner, which
// unlike its parser tells where they are.
type gcfgScan struct {
	scanner.Scanner
	file *token.File
	text []byte
	err  error // the first syntax error

	// The current token.
	kind    token.Token
	offset  int
	literal string
}

func (Gcfg) scan(text []byte) (*iniLayout, error) {
	s := &gcfgScan{text: text, file: token.NewFileSet().AddFile("", 1, len(text))}
	s.Init(s.file, text, func(at token.Position, problem string) {
		if strings.HasPrefix(problem, "illegal character") { // which it quotes
			problem = `expected [section], name = value or a comment, with only letters, digits and "-" in a name`
		}
		s.fail(at.Line, problem)
	}, 0)

	layout := &iniLayout{sections: map[iniKey]iniEnd{}}
	var section iniKey
	for lineStart := 0; s.kind != token.EOF && s.err == nil; lineStart = s.offset + 1 {
		var entry *iniEntry
		s.next()
		switch {
		case s.atLineEnd():
			continue
		case s.kind == token.LBRACK:
			if section = s.header(); len(section.section)+len(section.subsection) > maxName {
				return nil, errLongName
			}
		case s.kind == token.IDENT && section.section != "":
			entry = s.entry(section)
		default:
			s.expected("a [section] header, or name = value after one")
		}
		if !s.atLineEnd() {
			s.expected("the line to end")
		}
		end := iniEnd{offset: min(s.offset+1, len(text))}
		if entry != nil {
			entry.line = span{lineStart, end.offset}
			end.indent = string(text[lineStart:entry.name])
			layout.entries = append(layout.entries, entry)
		}
		layout.sections[section] = end
	}
	return layout, s.err
}

func (s *gcfgScan) next() {
	var pos token.Pos
	pos, s.kind, s.literal = s.Scan()
	s.offset = s.file.Offset(pos)
}

func (s *gcfgScan) atLineEnd() bool { return s.kind == token.EOL || s.kind == token.EOF }

func (s *gcfgScan) fail(line int, problem string) {
	if s.err == nil {
		s.err = refuse(line, "it is not valid INI: %s", problem)
	}
}

func (s *gcfgScan) expected(what string) {
	s.fail(1+bytes.Count(s.text[:s.offset], []byte("\n")), "expected "+what)
}

// header reads the rest of a line that starts with "[".
func (s *gcfgScan) header() iniKey {
	s.next()
	if s.kind != token.IDENT {
		s.expected("a section name")
	}
	key := iniKey{section: foldCase(s.literal)}
	s.next()
	if s.kind == token.STRING {
		key.subsection = unescaper.Replace(s.literal)
		if key.subsection == "" {
			s.expected("a subsection name between the quotes")
		}
		s.next()
	}
	if s.kind != token.RBRACK {
		s.expected(`"]", after a section name and perhaps a quoted subsection`)
	}
	s.next()
	return key
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", "\\\n", "", `"`, "")

// entry reads the rest of a line that starts with a name, in the section of key.
func (s *gcfgScan) entry(key iniKey) *iniEntry {
	key.name = foldCase(s.literal)
	nameEnd := s.offset + len(s.literal)
	e := &iniEntry{key: key, name: s.offset, written: span{nameEnd, nameEnd}}
	s.next()
	if s.kind != token.ASSIGN {
		e.bare = true
		if !s.atLineEnd() {
			s.expected(`"=" after the name`)
		}
		return e
	}
	e.written = span{s.offset + 1, s.offset + 1}
	s.next()
	if s.literal != "" && s.err == nil {
		// A valid literal is the text without its carriage returns.
		end := s.offset
		for left := len(s.literal); left > 0; end++ {
			if s.text[end] != '\r' {
				left--
			}
		}
		e.written = span{s.offset, end}
		e.value = s.literal
		if strings.ContainsAny(e.value, `"\`) {
			e.value = unescaper.Replace(e.value)
		}
	}
	s.next()
	return e
}
