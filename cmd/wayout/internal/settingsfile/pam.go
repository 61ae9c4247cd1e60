package settingsfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	pamPath = lazyregexp.New(`\betc[/_.-]environment(?:\.\w+)?(?:$|[\s|>])`)
	// pamFirstLine is how Ubuntu's /etc/environment starts.
	pamFirstLine = lazyregexp.New(`^PATH="/usr/local/sbin:/usr/local/bin:[^$]*"$`)
)

// isPAM recognises /etc/environment. It looks like any env file, so it takes
// its name, or signs that no shell script has.
func isPAM(in input) bool {
	if pamPath.MatchString(in.path) || pamPath.MatchString(in.command) {
		return true
	}
	return (in.fileName() == "environment" || pamFirstLine.MatchString(in.first)) && !slices.ContainsFunc(in.lines, isScriptLine)
}

// readPAM reads a file as pam_env does at login. That is no shell: it expands
// nothing, ends a line at any #, and removes only a value's outermost quotes.
func readPAM(in input) (*environment, error) {
	env := newEnvironment(formatPAM)
	previous := ""
	for number, line := range joinedLines(in.lines, "") {
		line, comment, cut := strings.Cut(strings.TrimPrefix(line, "export "), "#")
		name, text, assigned := strings.Cut(line, "=")
		switch {
		case identifier.FindString(name) == name && assigned:
			env.setUnexpanded(name, literal(trimPAMQuotes(text)), number, "pam_env")
		case isProxy(name):
			delete(env.variables, name)
		case spacedAssignment.MatchString(line):
			env.reportIgnored(line, number, "pam_env reads only NAME=value, with no command before it and no space before =",
				"write it as NAME=value")
		case isProxy(previous) && !assigned:
			return nil, wrappedError(number, previous)
		case !assigned:
			env.note(fmt.Sprintf("Line %d is not NAME=value, so pam_env passes over it.", number))
		}
		previous = name
		// Before a comment, a closing quote is not the last character, so it stays in the value.
		spaced := strings.TrimRight(text, " \t") != text
		strayQuote := spaced && strings.IndexAny(text, `"'`) == 0
		if isProxy(name) && cut && (!spaced || strayQuote) {
			env.report(codeValueCut, name, number, "is cut at its #, where pam_env ends a line with no regard for quotes",
				"write a password's # as %23, and put a comment on its own line")
			if isURL(name) && (strayQuote || strings.Contains(comment, "@")) { // What is left is no address.
				delete(env.variables, name)
			}
		}
	}
	return env, nil
}

// trimPAMQuotes removes an opening quote, and then a final one of either kind.
func trimPAMQuotes(text string) string {
	if strings.IndexAny(text, `"'`) != 0 {
		return text
	}
	text = text[1:]
	if strings.HasSuffix(text, `"`) || strings.HasSuffix(text, "'") {
		return text[:len(text)-1]
	}
	return text
}
