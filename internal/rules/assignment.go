package rules

import (
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// This file reads what comes along when a list is pasted from somewhere else.

// assignment matches the start of a line that sets a proxy variable, in a shell,
// a unit file, a Dockerfile or YAML. Its group is "no" for the list's variable.
var assignment = lazyregexp.New(`(?i)^(?:(?:export|set|env|declare -x|-e|--env)\s+|(?:default)?environment=|\$env:)?["']?` +
	`(?:\w*_)?(no|https?|all|ftp)_?proxy["']?(?:\s*=|:\s)\s*["']?`)

// assignmentLen returns how much to skip of an assignment that starts s.
// The value of NO_PROXY is left to be read. That of another variable is a
// proxy's URL, and is skipped too.
func assignmentLen(s string) int {
	m := assignment.FindStringSubmatch(s)
	if strings.EqualFold(m[1], "no") {
		return len(m[0])
	}
	return len(m[0]) + wordLen(s[len(m[0]):], false)
}

// helmEscape matches a comma or a dot as "helm --set" needs it written, with
// any further backslashes that were meant for a shell.
var helmEscape = lazyregexp.New(`\\+([,.])`)

// unescapeHelm removes the backslashes before commas and dots.
func (p *parser) unescapeHelm(list string) string {
	if !strings.Contains(list, `\`) {
		return list
	}
	plain := helmEscape.ReplaceAllString(list, "$1")
	p.hasEscapes = plain != list
	return plain
}
