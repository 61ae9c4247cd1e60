package edit

import (
	"errors"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// bareStar matches a value that YAML takes for an alias.
	bareStar = lazyregexp.New(`[:-] +\*`)

	tabIndent      = lazyregexp.New(`^[ -]*\t\s*\S`)
	startsLikeJSON = lazyregexp.New(`^\s*(\{\s*"|\[)`) // in which tabs are fine

	// slips are what people leave in a file, and the parser names only by its symptom.
	slips = []struct {
		line   *lazyregexp.Regexp
		reason string
	}{
		{tabIndent, "it is indented with a tab, which YAML forbids; use spaces"},
		{lazyregexp.New(`^ *\x{A0}`), "it is indented with a no-break space, as text from a web page may be; use plain spaces"},
		{lazyregexp.New(`^(<{7}|={7}|>{7})(\s|$)`), "it has the marker of a merge conflict"},
		{lazyregexp.New(`^\s*\{\{`), "it has an unfilled {{ template }}; render it first"},
	}
)

// Locate mends the place and the cause in an error of [YAMLDecoder.Next]. The parser
// puts an unclosed quote after the last line, gives no line for an alias with
// no anchor, and may blame a line next to the one with a slip.
func Locate(err error, text string) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	if at := bareStar.FindStringIndex(text); at != nil && refusal.Line == 0 && strings.Contains(refusal.Reason, noAnchor) {
		return refuse(1+strings.Count(text[:at[0]], "\n"), "%s", refusal.Reason)
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i := max(refusal.Line-2, 0); refusal.syntax && i <= refusal.Line && i < len(lines); i++ {
		for _, slip := range slips {
			if slip.line.MatchString(lines[i]) && (slip.line != tabIndent || !startsLikeJSON.MatchString(text)) {
				return refuse(i+1, "%s", slip.reason)
			}
		}
	}
	return refuse(min(refusal.Line, len(lines)), "%s", refusal.Reason)
}
