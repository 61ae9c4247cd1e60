package noproxy

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/wayout/wayout/internal/redact"
)

// A Problem is something doubtful in a list.
type Problem struct {
	Entry string // as typed, less any password; empty for the list as a whole
	Text  string
	Fix   string
}

type parser struct {
	entries  []Entry
	problems []Problem

	foreign   bool // the list has separators other than commas
	commented bool
}

// Parse reads a list. A word whose meaning is in doubt gives a problem and no
// entry; one that Go's own matcher would miss gives both.
func Parse(list string) ([]Entry, []Problem) {
	p := parser{entries: make([]Entry, 0, min(strings.Count(list, ",")+1, len(list)/4))}
	p.split(list)
	if p.foreign {
		p.note("", "has quotes, brackets or separators other than commas, which most programs do not understand", "separate bare entries with commas")
	}
	if p.commented {
		p.note("", "has a # comment, which most programs read as entries", "remove the comment")
	}
	return p.entries, p.problems
}

func (p *parser) note(word, text, fix string) {
	p.problems = append(p.problems, Problem{redact.Userinfo(word), text, fix})
}

func (p *parser) ignore(word, why, fix string) {
	p.note(word, "matches nothing: it "+why, fix)
}

// A doubt says why a word matches nothing.
type doubt struct{ why, fix string }

// A spelling collects what one word means, and how it was written.
type spelling struct {
	Entry
	last     uint32 // the end of an IPv4 range, if isRange
	isRange  bool
	unusual  bool // Go's matcher misses it
	hostBits bool
}

func (p *parser) word(word string) {
	s := spelling{Entry: Entry{Text: word}}
	if d := s.read(strings.ToLower(word)); d != nil {
		p.ignore(word, d.why, d.fix)
		return
	}
	first := len(p.entries)
	if s.isRange {
		p.entries = appendRange(p.entries, s.Entry, s.last)
	} else {
		p.entries = append(p.entries, s.Entry)
	}
	switch {
	case s.unusual:
		p.note(word, "is understood here, but most programs ignore it", portable(p.entries[first:]))
	case s.hostBits:
		p.note(word, "has bits set past its length, and covers the whole block", portable(p.entries[first:]))
	}
}

// portable says how to write entries so that other programs follow them.
func portable(entries []Entry) string {
	var texts []string
	verb := "write "
	for _, e := range entries {
		if e.Glob != "" || e.Kind == Local {
			return "list each host by name"
		}
		blockPort := e.Kind == Block && e.Port != "" && !e.Prefix.IsSingleIP()
		if blockPort {
			e.Port = ""
		}
		if blockPort || e.Scheme != "" || e.Zone != "" {
			verb, e.Scheme, e.Zone = "if a wider entry is acceptable, write ", "", ""
		}
		texts = append(texts, e.String())
	}
	return verb + strings.Join(texts, ",")
}

func (s *spelling) read(word string) *doubt {
	if n := len(word); word[0] == '[' && bracketLen(word) == n { // a list of one, or an IPv6 address
		word, s.unusual = word[1:n-1], true
	}
	switch word {
	case "*":
		s.Kind = All
		return nil
	case "<local>":
		s.Kind, s.unusual = Local, true
		return nil
	}
	if strings.IndexByte(word, '@') >= 0 {
		return &doubt{"has a user name", "write the host alone"}
	}
	if scheme, rest, ok := strings.Cut(word, "://"); ok {
		word = strings.TrimSuffix(rest, "/")
		if !validName(scheme, false) || strings.Contains(word, "/") {
			return pathDoubt
		}
		s.Scheme, s.unusual = httpScheme(scheme), true
	}
	host, d := s.readPort(word)
	switch {
	case d != nil:
		return d
	case strings.IndexByte(host, ':') >= 0:
		return s.readIPv6(host)
	case addressLike(host):
		return s.readIPv4(host)
	}
	return s.readName(host)
}

var pathDoubt = &doubt{"has a path, and routes are chosen by host", "write the host alone, if all of it should be direct"}

// readPort takes the port and the brackets off a word.
func (s *spelling) readPort(word string) (host string, _ *doubt) {
	colon := strings.LastIndexByte(word, ':')
	// The last group of a bare IPv6 address is no port.
	if colon >= 0 && colon > strings.LastIndexByte(word, ']') &&
		(strings.IndexByte(word, ':') == colon || strings.ContainsAny(word[:colon], "]/")) {
		switch word, s.Port = word[:colon], word[colon+1:]; {
		case s.Port == "*":
			s.Port, s.unusual = "", true
		case strings.Contains(s.Port, "/"):
			return "", pathDoubt
		case s.Port != "" && !ValidPort(s.Port):
			return "", &doubt{"has a port that is not a number from 1 to 65535", "correct or remove the port"}
		}
	}
	if strings.HasPrefix(word, "[") {
		if inside, after, ok := strings.Cut(word[1:], "]"); ok && (after == "" || after[0] == '/') {
			word, s.unusual = inside+after, s.unusual || after != ""
		}
	}
	return word, nil
}

func (s *spelling) readName(name string) *doubt {
	s.Kind = Domain
	switch {
	case strings.HasPrefix(name, "*."):
		s.Kind, name = Subdomains, name[2:]
	case strings.HasPrefix(name, "."):
		s.Kind, name = Subdomains, name[1:]
	case len(name) > 1 && name[0] == '*' && name[1] != '-' && name[1] != '_':
		s.unusual, name = true, name[1:]
	}
	if strings.HasSuffix(name, ".") {
		s.unusual, name = true, name[:len(name)-1]
	}
	if star := strings.LastIndexByte(name, '*'); star >= 0 {
		dot := strings.IndexByte(name[star:], '.')
		if dot < 0 {
			return &doubt{"has a star in its last label, which would cover anyone's domain", "name the domain, as in .example.com"}
		}
		s.Glob, name, s.unusual = name[:star+dot], name[star+dot+1:], true
	}
	name, err := ASCIIName(name)
	switch {
	case strings.Contains(name, "/"):
		return pathDoubt
	case err != nil, !validName(name, false), s.Glob != "" && !validName(s.Glob, true):
		return &doubt{"is not a host name, an address or a block", "correct or remove it"}
	case addressLike(name), addressLike(strings.TrimRight(name, "x")) && strings.HasSuffix(name, ".x"):
		return addressDoubt
	case s.Glob != "" && anyoneCanRegister(name):
		return &doubt{"has a star in the part of a domain that anyone can register", "name each domain"}
	}
	s.Name = name
	return nil
}

// anyoneCanRegister reports whether the names right under suffix are for sale, as under "co.uk".
func anyoneCanRegister(suffix string) bool {
	public, icann := publicsuffix.PublicSuffix("x." + suffix)
	return icann && len(public) >= len(suffix)
}

// ASCIIName returns a host name in punycode. On failure it returns the name as it came.
func ASCIIName(name string) (string, error) {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			ascii, err := idna.Lookup.ToASCII(name)
			if err != nil {
				return name, errors.New("not a valid international name")
			}
			return ascii, nil
		}
	}
	return name, nil
}

// ValidName reports whether name consists of non-empty ASCII labels.
func ValidName(name string) bool {
	return validName(strings.ToLower(strings.TrimSuffix(name, ".")), false)
}

func validName(name string, oneStarEach bool) bool {
	length, stars := 0, 0 // of the current label
	for i := range len(name) {
		switch c := name[i]; {
		case c == '.' && length > 0:
			length, stars = -1, 0
		case c == '*' && oneStarEach && stars == 0:
			stars++
		case 'a' <= c && c <= 'z', isDigit(c), c == '-', c == '_':
		default:
			return false
		}
		length++
	}
	return length > 0
}

// ValidPort reports whether s is a port number with no leading zero.
func ValidPort(s string) bool {
	n, ok := decimal(s, 65535)
	return ok && n > 0
}

// decimal reads a number of at most limit that has no sign or leading zero.
func decimal(s string, limit int) (int, bool) {
	if !isDigits(s) || len(s) > 1 && s[0] == '0' {
		return 0, false
	}
	n, err := strconv.Atoi(s)
	return n, err == nil && n <= limit
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isDigits(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}
