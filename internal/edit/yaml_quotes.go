package edit

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// curlyQuotes are what word processors put in place of " and ', in several languages.
const curlyQuotes = "“”„‘’‚«»"

// checkStraightQuotes refuses an unquoted key or value, at or below n, that opens
// with a curly quote.
func checkStraightQuotes(n *yaml.Node) error {
	first, _ := utf8.DecodeRuneInString(n.Value)
	if n.Kind == yaml.ScalarNode && n.Style == 0 && strings.ContainsRune(curlyQuotes, first) {
		return refuse(n.Line, `it has curly quotes, which are read as part of the name or value; use straight ones (")`)
	}
	for _, child := range n.Content {
		if err := checkStraightQuotes(child); err != nil {
			return err
		}
	}
	return nil
}

// blameCurlyQuotes names curly quotes as a possible cause of a syntax error. One
// that closes a string lets it run on, so the parser may fail on a later line.
func blameCurlyQuotes(err error, text []byte) error {
	var refusal *Error
	if !errors.As(err, &refusal) || !refusal.syntax || !bytes.ContainsAny(text, curlyQuotes) {
		return err
	}
	return refuse(refusal.Line, "%s; check whether its curly quotes should be straight ones", refusal.Reason)
}
