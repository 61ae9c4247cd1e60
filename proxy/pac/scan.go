package pac

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Nothing can interrupt the engine's parser, which recurses without limit and
// reads some forms twice at each level. So the text is scanned first.

// lexeme matches white space, a comment or a token, other than a regular expression or a template.
var lexeme = lazyregexp.New(`^(?:` + strings.Join([]string{
	`[\s\v\pZ\x{feff}]+`,
	`(?://|<!--)[^\r\n\x{2028}\x{2029}]*`, `/\*(?s:.*?)(?:\*/|$)`,
	`"(?:[^"\\\r\n]|\\\r\n|\\(?s:.))*"?`, `'(?:[^'\\\r\n]|\\\r\n|\\(?s:.))*'?`,
	`(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*`,
	`(?:[\w$\\]|[^\x00-\x7f\pZ\x{feff}])+`,
	`\+\+|--|=>|\|\||&&|[=!]==?|(?s:.)`,
}, "|") + `)`)

var (
	regexpLiteral = lazyregexp.New(`^/(?:[^/[\\\r\n]|\\.|\[(?:[^\]\\\r\n]|\\.)*\]?)*/?`)
	templateText  = lazyregexp.New("^[`}](?s:\\\\.|.)*?(?:`|\\$\\{|$)")
	restOfLine    = lazyregexp.New(`^[^\r\n]*`)
	paddedDecimal = lazyregexp.New(`^0\d*[89]`) // without an 8 or a 9, it is octal

	// beforeOperand are the words after which a slash starts a regular expression.
	beforeOperand = strings.Fields("case delete do else in instanceof new of return throw typeof void yield await")
)

// A bracket is one that is open, or the script's top level.
type bracket struct {
	end       string
	condition bool // it follows a word such as "if"
	hasBrace  bool // there is one inside it
	rereads   int  // how deep the parameters of arrow functions nest inside it
}

// A scanner follows a script's tokens just far enough to bound the parser's work.
type scanner struct {
	open       []bracket
	tokens     int       // so far, by weight
	last       [2]string // the latest token first
	closed     bracket   // the latest to end
	afterValue bool      // a slash would now divide
	midLine    bool      // the line has had a token
}

// scan refuses text that would take the parser too long or too deep. It returns the
// text with the old forms that browsers take respelled, and every position kept.
func scan(text string) (string, error) {
	s := scanner{open: []bracket{{}}}
	var out strings.Builder
	for text != "" {
		token := s.next(text)
		text = text[len(token):]
		switch {
		case strings.HasPrefix(token, "<!--"), strings.HasPrefix(token, "-->"):
			token = "//" + token[2:]
		case token[0] == '0' && paddedDecimal.MatchString(token):
			digits := strings.TrimLeft(token, "0")
			out.WriteString(strings.Repeat(" ", len(token)-len(digits)))
			token = digits
		}
		out.WriteString(token)
		if isBlank(token) {
			s.midLine = s.midLine && !strings.ContainsAny(token, "\r\n")
		} else if err := s.count(token); err != nil {
			return "", err
		}
	}
	return out.String(), nil
}

// next returns the white space, comment or token that starts text.
func (s *scanner) next(text string) string {
	if strings.IndexByte(" \t\n,;:()[]{", text[0]) >= 0 { // Most are these, and need no pattern.
		return text[:1]
	}
	token := lexeme.FindString(text)
	switch {
	case token == "/" && !s.afterValue:
		return regexpLiteral.FindString(text)
	case token == "`", token == "}" && s.top().end == "`":
		return templateText.FindString(text)
	case !s.midLine && strings.HasPrefix(text, "-->"):
		return restOfLine.FindString(text)
	}
	return token
}

// isBlank reports whether a token is white space or a comment.
func isBlank(token string) bool {
	return strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*") ||
		strings.TrimFunc(token, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }) == ""
}

// endsValue reports whether a token is a word or a literal, or a sign that only a value comes before.
func endsValue(token string) bool {
	if len(token) > 1 && strings.ContainsAny(token[:1], "./}+-") { // such as .5, /a/ and ++
		return true
	}
	return !strings.ContainsAny(token[:1], "!%&()*+,-./:;<=>?[^{|}~")
}

func (s *scanner) top() *bracket { return &s.open[len(s.open)-1] }

// weight returns how many plain tokens cost the parser as much as this one may.
func (s *scanner) weight(token string) int {
	switch {
	case token == "yield" && s.last[0] != ".": // What follows is read twice if it is wrong, at each level.
		return maxTokens / 10
	case token == "=>": // The parser looks for its end through all that are in its body.
		return 100
	case token == ":" && s.last[0] != "default" && slices.Contains([]string{";", ":", ")", "}", "do", "else"}, s.last[1]):
		return 50 // A label is compared with each that is around it.
	case token == s.top().end && s.top().hasBrace: // After an error in a block, the parser may miss this and stay as deep.
		if token == "}" {
			return 10
		}
		return 100
	}
	return 1
}

// count notes one token, and checks the limits.
func (s *scanner) count(token string) error {
	s.tokens += s.weight(token)
	if token == s.top().end || token[0] == '}' && s.top().end == "`" {
		s.closed, s.open = *s.top(), s.open[:len(s.open)-1]
		s.top().rereads = max(s.top().rereads, s.closed.rereads)
		s.top().hasBrace = s.top().hasBrace || s.closed.hasBrace || token == "}"
	}
	switch {
	case token[0] >= '0' && token[0] <= '9' && strings.HasSuffix(token, "n"):
		return errors.New("it has a BigInt, which a PAC script cannot use here")
	case token == "=>" && s.last[0] == ")":
		s.top().rereads = max(s.top().rereads, s.closed.rereads+1)
	case token == "(":
		s.open = append(s.open, bracket{end: ")", condition: slices.Contains([]string{"if", "for", "while", "with"}, s.last[0])})
	case token == "[":
		s.open = append(s.open, bracket{end: "]"})
	case token == "{":
		s.open = append(s.open, bracket{end: "}"})
	case strings.ContainsAny(token[:1], "`}") && strings.HasSuffix(token, "${"):
		s.open, token = append(s.open, bracket{end: "`"}), "{"
	}
	s.afterValue = token == ")" && !s.closed.condition ||
		endsValue(token) && (s.last[0] == "." || !slices.Contains(beforeOperand, token))
	s.last, s.midLine = [2]string{token, s.last[0]}, true

	switch {
	case len(s.open) > maxDepth+1:
		return errBrackets
	case s.tokens > maxTokens:
		return errTokens
	case s.top().rereads > maxRereads:
		return errArrows
	}
	return nil
}
