package settingsfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// After a space, any assignment ends a value. Straight after ; or &&,
	// which a password may hold, it takes a surer sign.
	nextWord      = regexp.MustCompile(`^(?:[A-Za-z_]\w*\+?=|["'][A-Za-z_]\w*=|` + proxyNames + `(?:[\s;]|$))`)
	nextStatement = regexp.MustCompile(`^(?:;;?|&&)(?:[ \t]*(?:\n|$|(?:export|unset|declare|fi|done)\b|` + proxyNames + `=)|[ \t]+(?:[#}]|[A-Za-z_]\w*=))`)
	ownLine       = regexp.MustCompile(`\n[ \t]*(?:export +|declare -x +)?` + proxyNames + `=`)
	ansiQuoted    = regexp.MustCompile(`^\$'(?:[^'\\]|\\(?s:.))*'`)
)

// readValue reads what follows "name=". Unlike a shell it goes on past a bare
// space, ; or |, which people put in lists and which Docker and dotenv keep.
func (f *envFile) readValue(name string, declared bool) (value, error) {
	line := f.line
	if n := blanks(f.rest); n > 0 {
		if f.endsValue(n) {
			return nil, nil
		}
		if spaced := f.take(n) != "\\\n"; spaced && isProxy(name) {
			f.note(fmt.Sprintf("Line %d has a space after =. It is skipped, as dotenv does; a shell would leave %s empty.", line, name))
		}
	}
	var v value
	start := f.rest
	jsonArray := strings.HasPrefix(start, `["`) || strings.HasPrefix(start, `[ "`)
	loose := false
scan:
	for f.rest != "" && f.rest[0] != '\n' {
		var next value
		var err error
		switch c := f.rest[0]; {
		case strings.HasPrefix(f.rest, "\\\n"):
			f.take(2)
		case c == ' ' || c == '\t':
			n := blanks(f.rest)
			// In CMD=docker run -e HTTP_PROXY=x, the last word is no assignment.
			if f.endsValue(n) && (!loose || isProxy(name) || !nextWord.MatchString(f.rest[n:])) || name == "" {
				break scan
			}
			next, loose = literal(strings.ReplaceAll(f.take(n), "\\\n", "")), true
		case c == ';' || c == '&' || c == '|':
			if nextStatement.MatchString(f.rest) {
				break scan
			}
			next, loose = literal(f.take(1)), true
		case c == '\\':
			// Outside a shell, the backslash of DOMAIN\user stands for itself.
			if len(f.rest) > 1 && (declared || !identifier.MatchString(f.rest[1:2])) {
				f.take(1)
			}
			next = literal(f.take(1))
		case strings.HasPrefix(f.rest, "$'") && (declared || len(v) == 0):
			next, err = f.readANSIQuoted()
		case (c == '"' || c == '\'') && !jsonArray && (len(v) == 0 || closesOnLine(f.rest)):
			next, err = f.readQuoted()
		case c == '$' || c == '`':
			next, err = f.readReference(0)
		default:
			next = f.takeUntil(" \t\n;&|\\\"'$`")
		}
		if err == nil {
			err = f.charge(next)
		}
		if err != nil {
			return nil, err
		}
		v = append(v, next...)
	}
	return v, f.checkValue(name, start[:len(start)-len(f.rest)], line, loose)
}

// endsValue reports whether the blanks up to n are the end of a value.
func (f *envFile) endsValue(n int) bool {
	after := f.rest[n:]
	return after == "" || after[0] == '\n' || after[0] == '#' || nextWord.MatchString(after) || nextStatement.MatchString(after)
}

func (f *envFile) checkValue(name, written string, line int, loose bool) error {
	switch {
	case ownLine.MatchString(written):
		return fmt.Errorf("the value on line %d runs over a line that sets a proxy variable; close its quote, or remove the last backslash", line)
	case !isProxy(name):
		if name != "" && proxyAssignment.MatchString(written) {
			f.blindSpot(line, embeddedProxy)
		}
		return nil
	case loose:
		f.note(fmt.Sprintf("%s (line %d) has a space, ; & or | outside quotes. It is read whole, as Docker and dotenv do; a shell would cut it there.", name, line))
	case strings.HasPrefix(written, `"`) && !f.script, strings.HasPrefix(written, `'`) && !f.script:
		f.note("Quotes around values are removed, as a shell or dotenv does; docker run --env-file would keep them.")
	}
	if at := strings.LastIndex(written, "@"); at > 0 && written[0] != '\'' && written[1] != '\'' && strings.Contains(written[:at], "$") {
		f.note(fmt.Sprintf("%s (line %d) has a $ before its host. If that is part of the password, write it as %%24.", name, line))
	}
	return nil
}

func (f *envFile) charge(v value) error {
	if err := f.spend(v); err != nil {
		return fmt.Errorf("line %d: %w", f.line, err)
	}
	return nil
}

// takeUntil takes one byte, and then all up to the next special one.
func (f *envFile) takeUntil(special string) value {
	n := strings.IndexAny(f.rest[1:], special)
	if n < 0 {
		n = len(f.rest)
	}
	return literal(f.take(n + 1))
}

// closesOnLine tells an opening quote from an apostrophe.
func closesOnLine(s string) bool {
	i := strings.IndexAny(s[1:], s[:1]+"\n")
	return i >= 0 && s[1+i] != '\n'
}

func (f *envFile) readQuoted() (value, error) {
	line, quote := f.line, f.take(1)
	var v value
	for f.rest != "" {
		var next value
		var err error
		switch c := f.rest[0]; {
		case c == quote[0]:
			f.take(1)
			return append(v, part{}), nil
		case quote == "'":
			next = f.takeUntil(quote)
		case c == '$' || c == '`':
			next, err = f.readReference(0)
		case c == '\\' && len(f.rest) > 1 && strings.ContainsAny(f.rest[1:2], "\n\"\\$`"):
			next = literal(strings.TrimSuffix(f.take(2)[1:], "\n"))
		default:
			next = f.takeUntil("\"\\$`")
		}
		if err == nil {
			err = f.charge(next)
		}
		if err != nil {
			return nil, err
		}
		v = append(v, next...)
	}
	return nil, unclosedError(line, "quote")
}

func (f *envFile) readANSIQuoted() (value, error) {
	quoted := ansiQuoted.FindString(f.rest)
	if quoted == "" {
		return nil, unclosedError(f.line, "quote")
	}
	f.take(len(quoted))
	return literal(unescape(quoted[2 : len(quoted)-1])), nil
}

// unescape decodes C's escapes, and keeps any other backslash.
func unescape(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		b.WriteString(before)
		if !found || after == "" {
			return b.String() + s[len(before):]
		}
		r, multibyte, tail, err := strconv.UnquoteChar(s[len(before):], after[0])
		switch {
		case err != nil:
			b.WriteByte('\\')
			tail = after
		case multibyte:
			b.WriteRune(r)
		default:
			b.WriteByte(byte(r))
		}
		s = tail
	}
}

func unclosedError(line int, what string) error {
	return fmt.Errorf("line %d opens a %s that is never closed", line, what)
}
