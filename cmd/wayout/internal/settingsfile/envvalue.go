package settingsfile

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// After a space, any assignment ends a value. Straight after ; or &&,
	// which a password may hold, it takes a surer sign.
	nextWord      = lazyregexp.New(`^(?:[A-Za-z_]\w*\+?=|["'][A-Za-z_]\w*=|` + proxyNames + `(?:[\s;]|$))`)
	nextStatement = lazyregexp.New(`^(?:;;?|&&)(?:[ \t]*(?:\n|$|(?:export|unset|declare)\b|` + proxyNames + `=)|` +
		`[ \t]+(?:[#{}]|(?:if|case|for|while|until) |[A-Za-z_]\w*=))|^\|\| \{`)
	// parameter matches a reference with no brackets.
	parameter = lazyregexp.New(`^\$(?:[A-Za-z_]\w*|[\d$!?*#])`)
	ownLine   = lazyregexp.New(`\n[ \t]*(?:export +|declare -x +)?` + proxyNames + `=`)
)

// readValue reads what follows "name=". Quotes and references go to the shell
// parser. Unlike a shell, it goes on past a bare space, ; or |, which people
// put in lists and which Docker and dotenv keep.
func (f *envFile) readValue(name string, declared bool) value {
	line := f.line
	if n := blanks(f.rest); n > 0 {
		if f.endsValue(n) {
			return ""
		}
		if spaced := f.take(n) != "\\\n"; spaced && isProxy(name) {
			f.note(fmt.Sprintf("Line %d has a space after =. It is skipped, as dotenv does; a shell would leave %s empty.", line, name))
		}
	}
	if f.script && !isProxy(name) && strings.HasPrefix(f.rest, "(") {
		// An array may span lines, and parses like a subshell.
		if array, err := f.parseStatement(); err == nil {
			return unknown(f.take(int(array.End().Offset())), "an array")
		}
	}
	var v strings.Builder
	start := f.rest
	jsonArray := strings.HasPrefix(start, `["`) || strings.HasPrefix(start, `[ "`)
	loose := false // whether a shell would have ended the value already
scan:
	for f.err == nil && f.rest != "" && f.rest[0] != '\n' {
		switch c, shell := f.rest[0], f.shellPart(len(f.rest) == len(start), declared); {
		case strings.HasPrefix(f.rest, "\\\n"):
			f.take(2)
		case c == ' ' || c == '\t':
			n := blanks(f.rest)
			// In CMD=docker run -e HTTP_PROXY=x, the last word is no assignment.
			if name == "" || f.endsValue(n) && (!loose || isProxy(name) || !nextWord.MatchString(f.rest[n:])) {
				break scan
			}
			v.WriteString(strings.ReplaceAll(f.take(n), "\\\n", ""))
			loose = true
		case c == ';' || c == '&' || c == '|':
			if nextStatement.MatchString(f.rest) {
				break scan
			}
			v.WriteString(f.take(1))
			loose = true
		case c == '\\':
			// Outside a shell, the backslash of DOMAIN\user stands for itself.
			if len(f.rest) > 1 && (declared || !syntax.ValidName(f.rest[1:2])) {
				f.take(1)
			}
			v.WriteString(f.take(1))
		case shell != "" && (!jsonArray || c == '$'):
			v.WriteString(string(f.readShellPart(shell, name)))
		default:
			v.WriteString(f.take(1))
		}
	}
	f.fail(f.checkValue(name, start[:len(start)-len(f.rest)], line, loose))
	return value(v.String())
}

// shellPart returns the quoted text or the reference that the unread text
// starts with, as far as the first character that could close it. It returns
// "" for plain text. Within a value, a quote that its line does not close is
// plain text, as in "it's".
func (f *envFile) shellPart(first, declared bool) string {
	opening, closer := 1, f.rest[:1]
	switch {
	case strings.HasPrefix(f.rest, "$("):
		closer = ")"
	case strings.HasPrefix(f.rest, "${"):
		closer = "}"
	case strings.HasPrefix(f.rest, "$'") && (first || declared):
		opening, closer = 2, "'"
	case closer == "$":
		return parameter.FindString(f.rest)
	case !strings.ContainsAny(closer, "\"'`"), (!first || closer == "`") && !closesOnLine(f.rest):
		return ""
	}
	if i := strings.Index(f.rest[opening:], closer); i >= 0 {
		return f.rest[:opening+i+1]
	}
	return f.rest
}

// readShellPart reads the text that shellPart found in the value of name.
func (f *envFile) readShellPart(text, name string) value {
	word, err := parseFirst(text, &f.progress, f.bash.WordsSeq)
	if err != nil {
		// The closing character may be escaped, or belong to something nested.
		word, err = parseFirst(f.rest, &f.progress, f.bash.WordsSeq)
	}
	switch {
	case errors.Is(err, errShellDepth), err != nil && (isProxy(name) || name == "" || text == f.rest):
		f.fail(fmt.Errorf("line %d %w", f.line, err))
		return ""
	case err != nil:
		// Other variables may hold another tool's syntax, such as ${a.b}.
		f.spend(len(text), f.line)
		return unknown(f.take(len(text)), fromExpansion)
	}
	v := f.expandParts(word.Parts[:1])
	f.take(int(word.Parts[0].End().Offset()))
	return v
}

// endsValue reports whether the blanks up to n are the end of a value.
func (f *envFile) endsValue(n int) bool {
	after := f.rest[n:]
	return after == "" || after[0] == '\n' || after[0] == '#' || nextWord.MatchString(after) || nextStatement.MatchString(after)
}

// checkValue looks at a value as it was written, for signs that it was not
// read as its author meant.
func (f *envFile) checkValue(name, written string, line int, loose bool) error {
	switch {
	case ownLine.MatchString(written):
		return fmt.Errorf("the value on line %d runs over a line that sets a proxy variable; "+
			"close its quote, or remove the last backslash", line)
	case !isProxy(name):
		if name != "" && proxyAssignment.MatchString(written) {
			f.blindSpot(line, embeddedProxy)
		}
		return nil
	case loose:
		f.note(fmt.Sprintf("%s (line %d) has a space, ; & or | outside quotes. "+
			"It is read whole, as Docker and dotenv do; a shell would cut it there.", name, line))
	case !f.script && strings.IndexAny(written, `"'`) == 0:
		f.note("Quotes around values are removed, as a shell or dotenv does; docker run --env-file would keep them.")
	}
	if !f.script && !strings.HasPrefix(written, "'") && reference.MatchString(written) {
		f.note("References are expanded, as a shell or dotenv does; " +
			"/etc/environment, systemd's EnvironmentFile= and docker run --env-file keep them as text.")
	}
	if at := strings.LastIndex(written, "@"); at > 0 && written[0] != '\'' && written[1] != '\'' && strings.Contains(written[:at], "$") {
		f.note(fmt.Sprintf("%s (line %d) has a $ before its host. If that is part of the password, write it as %%24.", name, line))
	}
	return nil
}

// closesOnLine tells an opening quote from an apostrophe.
func closesOnLine(s string) bool {
	i := strings.IndexAny(s[1:], s[:1]+"\n")
	return i >= 0 && s[1+i] != '\n'
}
