package rules

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// split cuts a list into words. It hands them to p.parseGroup in runs that only
// spaces separate, because a space may also be a slip inside one entry.
func (p *parser) split(list string) {
	var words []string
	flush := func() {
		p.parseGroup(words, list)
		words = words[:0]
	}
	depth := 0 // open list brackets
	list = p.unescapeHelm(p.unescapeJSON(list))
	findAssignments := strings.Contains(list, "=") || strings.Contains(list, ": ") // spares most lists the pattern
	for list != "" {
		r, size := utf8.DecodeRuneInString(list)
		switch {
		case r == ',':
			flush()
		case r == ';' || r == '|':
			p.oddSeparators = true
			flush()
		case r == '\n' || r == '\r':
			p.oddSeparators = p.oddSeparators || len(words) > 0 && !endsField(list)
			flush()
		case r == '#':
			p.hasComment = true
			flush()
			size = lenBefore(list, "\r\n") // the comment runs to the line's end
		case r == '"' || r == '\'' || r == '\ufeff':
			p.oddSeparators = true
		case unicode.IsSpace(r):
		case r == '[' && bracketLen(list) == 0:
			p.oddSeparators = true
			depth++
		case r == ']' && depth > 0:
			depth--
		case findAssignments && assignment.MatchString(list):
			p.hasAssignment = true
			flush()
			size = assignmentLen(list)
		default:
			size = wordLen(list, depth > 0)
			p.oddSeparators = p.oddSeparators || len(words) > 0
			words = append(words, list[:size])
		}
		list = list[size:]
	}
	flush()
}

// lenBefore returns the length of s up to the first of chars, or all of it.
func lenBefore(s, chars string) int {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return i
	}
	return len(s)
}

// endsField reports whether only white space comes before the next comma.
func endsField(s string) bool {
	s = strings.TrimSpace(s)
	return s == "" || s[0] == ','
}

// unescapeJSON decodes a JSON array that uses escapes. One that does not is
// read well enough by treating its quotes and brackets as separators.
func (p *parser) unescapeJSON(list string) string {
	var items []string
	if !strings.Contains(list, `\`) || json.Unmarshal([]byte(list), &items) != nil {
		return list
	}
	p.oddSeparators = true
	return strings.Join(items, ",")
}

// separator marks the ASCII bytes that end a word.
var separator = [utf8.RuneSelf]bool{
	',': true, ';': true, '|': true, '#': true, '"': true, '\'': true,
	' ': true, '\t': true, '\n': true, '\r': true, '\v': true, '\f': true,
}

// bracketLen returns the length of the bracketed host that starts s, such as
// "[::1]", or 0 if the bracket opens a list.
func bracketLen(s string) int {
	for i := 1; i < len(s) && s[i] < utf8.RuneSelf && !separator[s[i]] && s[i] != '['; i++ {
		if s[i] == ']' {
			return i + 1
		}
	}
	return 0
}

// wordLen returns the length of the word that starts s, at least 1.
func wordLen(s string, inList bool) int {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c >= utf8.RuneSelf:
			if r, _ := utf8.DecodeRuneInString(s[i:]); unicode.IsSpace(r) {
				return i
			}
		case c == '/' && strings.HasPrefix(s[i:], "//"):
			i += userinfoLen(s[i:])
		case separator[c], c == ']' && inList:
			return i
		case c == '[':
			i += max(bracketLen(s[i:])-1, 0)
		}
	}
	return len(s)
}

// userinfoLen measures the "//user:password" that starts s, or returns 0.
// Keeping it in one word keeps pieces of a password from becoming entries.
func userinfoLen(s string) int {
	s = s[:min(len(s), 512)]
	s, _, _ = strings.Cut(s[:lenBefore(s, " \t\r\n")], "://") // stop at a blank, or at the next URL
	return max(strings.LastIndexByte(s, '@'), 0)
}

// parseGroup reads words that only spaces separate. Where two of them may be the
// halves of one entry, a half that would cover more than the whole is dropped.
// rest is the list after these words.
func (p *parser) parseGroup(words []string, rest string) {
	for i, word := range words {
		next := rest
		if i+1 < len(words) {
			next = words[i+1]
		}
		switch {
		case word == "*" && len(words) > 1,
			i > 0 && isSecondHalf(words[i-1], word),
			i+1 < len(words) && isFirstHalf(word, words[i+1]):
			p.report(word, *rejected("entry-split", "may be part of an entry that a space has split",
				"remove the space, or put a comma in its place"))
		case endsBrokenAddress(p.previous, word), startsBrokenRange(word, next):
			p.report(word, *rejected("entry-split", "may be part of an address in which a comma or a space was typed for a dot",
				"put the dot back, or write each address in full"))
		case isCutAfterDot(p.previous, word), isCutAfterDot(word, next), isCutInLength(word, next):
			p.report(word, *rejected("entry-split", "may be part of a block that a comma has split",
				"remove the comma, or write each block in full"))
		default:
			p.parseWord(word)
		}
		if word == "*" && endsBrokenAddress(p.previous, word) {
			word = p.previous + ".*" // another star may follow, as in "192.168,*,*"
		}
		p.previous = word
	}
}

// isFirstHalf reports whether word may be the start of an entry that goes on
// in next, and would by itself cover more than that entry.
func isFirstHalf(word, next string) bool {
	switch {
	case next[0] == ':' && isDigits(next[1:]), strings.HasSuffix(word, ":") && isDigits(next):
		return true // "example.com :8080"
	case !strings.HasSuffix(word, "."):
		return false
	case addressLike(word):
		return isSplitAddress(word, next)
	}
	return strings.Count(word, ".") == 1 && isSecondHalf(word, next) // "corp. test"
}

// isSplitAddress reports whether word, which ends in a dot, and next have so few
// octets that they may be one address or block, as in "172. 16.0.0/12".
func isSplitAddress(word, next string) bool {
	if !addressLike(word) || !addressLike(next) || strings.HasSuffix(next, ".") {
		return false
	}
	next = next[:lenBefore(next, "/-")]
	return strings.Count(word, ".")+strings.Count(next, ".") <= 3
}

// isSecondHalf reports whether word may be the end of an entry that began in previous.
func isSecondHalf(previous, word string) bool {
	switch {
	case strings.HasSuffix(previous, "-") && previous != "-":
		return true // "node- *.example.com"
	case strings.HasSuffix(previous, ".") && addressLike(previous):
		return isSplitAddress(previous, word)
	case strings.HasSuffix(previous, "."): // "corp. test"
		return !addressLike(word) && word != "localhost" &&
			!strings.ContainsAny(word[:1], ".*[:") && !strings.HasSuffix(word, ".")
	case slices.Contains([]string{".com", ".net", ".org", ".io"}, strings.ToLower(word)):
		return true // "*.example .com": a slip is likelier than a wish for all of .com
	}
	// "example .com", but not "redis .svc": those suffixes never leave the site.
	return word[0] == '.' && strings.Count(word, ".") == 1 &&
		!strings.ContainsAny(previous, ".:*<") && previous != "localhost" &&
		!slices.Contains([]string{".svc", ".local", ".internal", ".localdomain", ".lan"}, strings.ToLower(word))
}
