package edit

import (
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// curlyQuotes are what word processors put in place of " and ', in several languages.
const curlyQuotes = "“”„‘’‚«»"

// checkStraightQuotes refuses an unquoted key or value, at or below n, that opens
// with a curly quote.
func checkStraightQuotes(n *yaml.Node) error {
	first, _ := utf8.DecodeRuneInString(n.Value)
	if n.Kind == yaml.ScalarNode && n.Style == 0 && first >= utf8.RuneSelf && strings.ContainsRune(curlyQuotes, first) {
		return refuse(n.Line, `it has curly quotes, which are read as part of the name or value; use straight ones (")`)
	}
	for _, child := range n.Content {
		if err := checkStraightQuotes(child); err != nil {
			return err
		}
	}
	return nil
}

// pastedText lists what comes along when a config is copied from a page or a document.
var pastedText = []struct {
	pattern *lazyregexp.Regexp
	advice  string
}{
	{lazyregexp.New("(?m)^```"), "remove the Markdown fence (```) around it"},
	{lazyregexp.New("[" + curlyQuotes + "]"), "check whether its curly quotes should be straight ones"},
	{lazyregexp.New("\u00a0"), "check whether its no-break spaces (U+00A0) should be plain ones"},
	{lazyregexp.New(`(?m)(^|[ \t,{])(//|/\*)`), "a comment has to start with #, not // or /*"},
}

// withLikelyCauses adds to a syntax error what in the text may have led to it. The
// whole text is searched, since the parser often fails on a later line.
func withLikelyCauses(err error, text []byte) error {
	var refusal *Error
	if !errors.As(err, &refusal) || !refusal.syntax {
		return err
	}
	reason := refusal.Reason
	for _, pasted := range pastedText {
		if pasted.pattern.Match(text) {
			reason += "; " + pasted.advice
		}
	}
	return refuse(refusal.Line, "%s", reason)
}
