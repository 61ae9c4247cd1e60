package edit

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// quote returns s in the double-quoted form that JSON and YAML read alike.
// Characters outside the BMP stay raw, as the two have no escape in common
// for them. YAML forbids or folds the ones that are escaped here.
func quote(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range s {
		switch {
		case r == '"', r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r < ' ', 0x7f <= r && r <= 0x9f, r == 0x2028, r == 0x2029, r == 0xfeff, r == 0xfffe, r == 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// flowValue returns the value of t as JSON on one line.
func flowValue(t *target) string {
	if !t.leaf() {
		return "{" + strings.Join(flowMembers(t.written(), ": "), ", ") + "}"
	}
	if s, ok := t.value.(string); ok {
		return quote(s)
	}
	return fmt.Sprint(t.value)
}

func flowMembers(targets []*target, colon string) []string {
	list := make([]string, len(targets))
	for i, t := range targets {
		list[i] = quote(t.name) + colon + flowValue(t)
	}
	return list
}

var (
	word    = lazyregexp.New(`^[A-Za-z][\w.-]*$`)
	keyword = lazyregexp.New(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// blockLines returns targets as the lines of a block mapping.
func blockLines(targets []*target, indent string) []string {
	var lines []string
	for _, t := range targets {
		key := t.name
		if !word.MatchString(key) || keyword.MatchString(key) {
			key = quote(key)
		}
		if t.leaf() {
			lines = append(lines, indent+key+": "+flowValue(t))
		} else {
			lines = append(append(lines, indent+key+":"), blockLines(t.written(), indent+"  ")...)
		}
	}
	return lines
}
