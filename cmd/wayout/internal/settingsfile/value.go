package settingsfile

import (
	"errors"
	"slices"
	"strings"
)

// A value is a variable's text, in parts, so that what the file does not hold
// can be followed through references to it.
type value []part

type part struct {
	text string // for a gap, the reference as it was written
	gap  string // where the real text is, as in "comes from ..."; empty if it is text
}

func literal(text string) value { return value{{text: text}} }

func unknown(written, source string) value { return value{{text: written, gap: source}} }

func (v value) String() string {
	var b strings.Builder
	for _, p := range v {
		b.WriteString(p.text)
	}
	return b.String()
}

// firstGap returns the index of the first unknown part, or -1.
func (v value) firstGap() int {
	return slices.IndexFunc(v, func(p part) bool { return p.gap != "" })
}

func (v value) empty() bool {
	return !slices.ContainsFunc(v, func(p part) bool { return p != part{} })
}

// gapsInCredentials reports whether a URL's host is known in spite of its gaps.
func (v value) gapsInCredentials() bool {
	for _, p := range slices.Backward(v) {
		if p.gap != "" {
			return false
		}
		if strings.Contains(p.text, "@") {
			return true
		}
	}
	return false
}

// knownEntries drops each entry of a list that touches a gap: with the gap
// merely closed, "*$DOMAIN" would send everything direct.
func (v value) knownEntries() string {
	const gap, separators = "\x00", ",;| \t\n"
	var marked, kept strings.Builder
	for _, p := range v {
		if p.gap != "" {
			p.text = gap
		}
		marked.WriteString(p.text)
	}
	for rest := marked.String(); rest != ""; {
		end := strings.IndexAny(rest, separators) + 1
		if end == 0 {
			end = len(rest)
		}
		if !strings.Contains(rest[:end], gap) {
			kept.WriteString(rest[:end])
		}
		rest = rest[end:]
	}
	return strings.Trim(kept.String(), separators)
}

// A budget counts the bytes that references have copied, since a few lines
// that each double a value would fill any memory.
type budget struct{ spent int }

const (
	maxCopied = 64 << 20
	partCost  = 64
)

func (b *budget) spend(v value) error {
	b.spent += partCost
	for _, p := range v {
		b.spent += partCost + len(p.text)
	}
	if b.spent > maxCopied {
		return errors.New("the references expand to more than 64 MiB")
	}
	return nil
}
