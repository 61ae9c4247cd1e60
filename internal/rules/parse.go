package rules

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
)

// rejected returns the Finding of a word that gives no entry.
func rejected(code, why, fix string) *Finding {
	return &Finding{Code: code, Problem: "matches nothing: it " + why, Fix: fix}
}

// These problems have more than one cause.
var (
	hasPath = rejected("entry-has-path", "has a path, and routes are chosen by host",
		"write the host alone, if all of it should be direct")
	badAddress = rejected("entry-bad-address", "is not a whole address, block or range",
		"write an address with no leading zeros, or a block such as 10.0.0.0/8")
)

// A parser collects the entries and problems of one list.
type parser struct {
	entries  []Entry
	problems []Finding

	previous string  // the last word that was read
	dotted   []Entry // the entries whose only oddity is a final dot

	oddSeparators bool // the list has quotes, brackets or separators other than commas
	hasComment    bool
	hasEscapes    bool
	hasAssignment bool
}

// Parse reads a list. A word whose meaning is in doubt gives a problem and no
// entry; one that Go's own matcher would miss gives both.
func Parse(list string) ([]Entry, []Finding) {
	p := new(parser)
	p.entries = make([]Entry, 0, min(strings.Count(list, ",")+1, len(list)/4))
	p.split(list)
	p.reportLoneFinalDots()
	if p.hasAssignment {
		p.report("", Finding{Code: "list-has-assignment",
			Problem: "has a variable's name inside its value, as in NO_PROXY=NO_PROXY=..., so most programs miss the entry after it",
			Fix:     "keep only the list that follows the name"})
	}
	if p.hasEscapes {
		p.report("", Finding{Code: "list-escapes",
			Problem: "has commas or dots escaped with a backslash, which most programs read as part of an entry",
			Fix:     "remove the backslashes; only helm --set needs them"})
	}
	if p.oddSeparators {
		p.report("", Finding{Code: "list-separators",
			Problem: "has quotes, brackets or separators other than commas, which most programs do not understand",
			Fix:     "separate bare entries with commas"})
	}
	if p.hasComment {
		p.report("", Finding{Code: "list-comment",
			Problem: "has a # comment, which most programs read as entries", Fix: "remove the comment"})
	}
	return p.entries, p.problems
}

// reportLoneFinalDots reports each name with a final dot that is not listed
// without it too. The dot itself is no fault: Go needs it for a URL that has one.
func (p *parser) reportLoneFinalDots() {
	if len(p.dotted) == 0 {
		return
	}
	plain := map[string]bool{}
	for _, e := range p.entries {
		if !e.FinalDot {
			plain[e.String()] = true
		}
	}
	for _, e := range p.dotted {
		if word := e.String(); !plain[word] && !plain[strings.TrimPrefix(word, ".")] {
			p.report(e.Text, Finding{Code: "entry-unportable",
				Problem: "has a final dot, so most programs apply it only to hosts written with one", Fix: "keep it, and add " + word})
		}
	}
}

// report records a problem with a word, or with the whole list if word is empty.
func (p *parser) report(word string, problem Finding) {
	problem.Entry = redact.Userinfo(word)
	p.problems = append(p.problems, problem)
}

// A wordParser reads one word of a list into its Entry, and notes how the word
// was written. Its read methods return nil, or the reason to reject the word.
type wordParser struct {
	Entry
	last       netip.Addr // the end of an IPv4 range, if the word is one
	unportable bool       // Go's own matcher would miss this spelling
	hostBits   bool       // the address has bits set past the block's length
}

// parseWord adds the entries that one word stands for, and its problem if it has one.
func (p *parser) parseWord(word string) {
	w := wordParser{Entry: Entry{Text: word}}
	if problem := w.read(strings.ToLower(word)); problem != nil {
		p.report(word, *problem)
		return
	}
	first := len(p.entries)
	if w.last.IsValid() {
		p.entries = appendRange(p.entries, w.Entry, number4(w.last))
	} else {
		p.entries = append(p.entries, w.Entry)
	}
	switch {
	case w.unportable:
		p.report(word, Finding{Code: "entry-unportable",
			Problem: "is understood here, but most programs ignore it", Fix: portableSpelling(p.entries[first:])})
	case w.hostBits:
		p.report(word, Finding{Code: "entry-host-bits",
			Problem: "has bits set past its length, and covers the whole block", Fix: portableSpelling(p.entries[first:])})
	case w.FinalDot:
		p.dotted = append(p.dotted, w.Entry)
	}
}

// portableSpelling says how to write entries so that other programs follow them.
func portableSpelling(entries []Entry) string {
	var texts []string
	verb := "write "
	for _, e := range entries {
		if e.Glob != "" || e.Kind == Local {
			return "list each host by name"
		}
		// Other programs know no schemes or zones, and no ports on blocks.
		portable := Entry{Kind: e.Kind, FinalDot: e.FinalDot, Name: e.Name, Text: e.Text, Prefix: e.Prefix}
		if e.Kind != Block || e.Prefix.IsSingleIP() {
			portable.Port = e.Port
		}
		if portable != e {
			verb = "if a wider entry is acceptable, write "
		}
		texts = append(texts, portable.Spellings()...)
	}
	return verb + strings.Join(texts, ",")
}

// read takes a word in lower case. It strips the scheme and the port, and
// reads the rest as an IPv6 address, an IPv4 pattern or a name.
func (w *wordParser) read(word string) *Finding {
	if n := len(word); word[0] == '[' && bracketLen(word) == n { // a list of one, or an IPv6 address
		word = word[1 : n-1]
		w.unportable = true
	}
	switch word {
	case "*":
		w.Kind = All
		return nil
	case "<local>":
		w.Kind = Local
		w.unportable = true
		return nil
	}
	if strings.IndexByte(word, '@') >= 0 {
		return rejected("entry-has-user", "has a user name", "write the host alone")
	}
	if scheme, rest, ok := strings.Cut(word, "://"); ok {
		word = strings.TrimSuffix(rest, "/")
		if !hostport.ValidLabels(scheme, 0) || strings.Contains(word, "/") {
			return hasPath
		}
		w.Scheme = httpScheme(scheme)
		w.unportable = true
	}
	host, problem := w.readPort(word)
	switch {
	case problem != nil:
		return problem
	case strings.IndexByte(host, ':') >= 0:
		return w.readIPv6(host)
	case addressLike(host):
		return w.readIPv4(host)
	}
	return w.readName(host)
}

// readPort takes the port and the brackets off a word.
func (w *wordParser) readPort(word string) (host string, _ *Finding) {
	colon := strings.LastIndexByte(word, ':')
	// The last group of a bare IPv6 address is no port.
	if colon >= 0 && colon > strings.LastIndexByte(word, ']') &&
		(strings.IndexByte(word, ':') == colon || strings.ContainsAny(word[:colon], "]/")) {
		w.Port = word[colon+1:]
		word = word[:colon]
		switch {
		case w.Port == "*":
			w.Port = ""
			w.unportable = true
		case strings.Contains(w.Port, "/"):
			return "", hasPath
		case w.Port != "" && !hostport.ValidPort(w.Port):
			return "", rejected("entry-bad-port", "has a port that is not a number from 1 to 65535", "correct or remove the port")
		}
	}
	if strings.HasPrefix(word, "[") {
		if inside, after, ok := strings.Cut(word[1:], "]"); ok && (after == "" || after[0] == '/') {
			word = inside + after
			w.unportable = w.unportable || after != ""
		}
	}
	return word, nil
}

// readName reads a domain. A leading ".", "*." or "**." limits it to subdomains,
// and any other labels up to the last star become the entry's Glob.
func (w *wordParser) readName(name string) *Finding {
	w.Kind = Domain
	switch {
	case strings.HasPrefix(name, "*."), strings.HasPrefix(name, "."):
		w.Kind = Subdomains
		_, name, _ = strings.Cut(name, ".")
	case strings.HasPrefix(name, "**"):
		// Only "**." has a plain meaning. Two stars in a longer label are refused below.
		if domain, ok := strings.CutPrefix(name, "**."); ok {
			w.Kind = Subdomains
			w.unportable = true
			name = domain
		}
	case len(name) > 1 && name[0] == '*' && name[1] != '-' && name[1] != '_': // "*example.com"
		w.unportable = true
		name = name[1:]
	}
	if strings.HasSuffix(name, ".") {
		w.FinalDot = true
		name = name[:len(name)-1]
	}
	if star := strings.LastIndexByte(name, '*'); star >= 0 {
		dot := strings.IndexByte(name[star:], '.')
		if dot < 0 {
			return rejected("entry-too-wide", "has a star in its last label, which would cover anyone's domain",
				"name the domain, as in .example.com")
		}
		w.Glob = name[:star+dot]
		name = name[star+dot+1:]
		w.unportable = true
	}
	name, err := hostport.ASCIIName(name)
	switch {
	case strings.Contains(name, "/"):
		return hasPath
	case err != nil, !hostport.ValidLabels(name, 0), w.Glob != "" && !hostport.ValidLabels(w.Glob, 1):
		return rejected("entry-bad-name", "is not a host name, an address or a block", "correct or remove it")
	case addressLike(name), addressLike(strings.TrimRight(name, "x")) && strings.HasSuffix(name, ".x"):
		return badAddress
	case w.Glob != "" && anyoneCanRegister(name):
		return rejected("entry-too-wide", "has a star in the part of a domain that anyone can register", "name each domain")
	}
	w.Name = name
	return nil
}

// anyoneCanRegister reports whether the names right under suffix are for sale, as under "co.uk".
func anyoneCanRegister(suffix string) bool {
	public, icann := publicsuffix.PublicSuffix("x." + suffix)
	return icann && len(public) >= len(suffix)
}

// parseDecimal reads a number of at most limit that has no sign or leading zero.
func parseDecimal(s string, limit int) (int, bool) {
	if !isDigits(s) || len(s) > 1 && s[0] == '0' {
		return 0, false
	}
	n, err := strconv.Atoi(s)
	return n, err == nil && n <= limit
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}
