package webhook

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wayout/wayout/internal/inject"
)

const (
	// The API server may cut warnings to the first length, and drops those past the second.
	maxWarning  = 256
	maxWarnings = 4096

	maxEntry = 128 // in bytes; a container's name and a variable's fit
)

// javaLogin is the reason for login-unsupported. Every pod may get that warning, so it is kept to one.
const javaLogin = "Java prints its options, so it is given no login; have the program's own Authenticator read https_proxy, " +
	"and set -Djdk.http.auth.tunneling.disabledSchemes= to allow Basic for https"

// warnings gives the lines of each omission, as far as the API server passes them
// on. Those about the pod itself are found last and matter most, so the order
// is reversed. The advice is left out, as it is for an operator's author.
func warnings(omissions []inject.Omission) []string {
	var all []string
	room := maxWarnings - maxWarning
	for i, omission := range slices.Backward(omissions) {
		lines := warningLines(omission)
		room -= len(strings.Join(lines, ""))
		if room < 0 {
			return append(all, fmt.Sprintf("wayout: %d more omissions do not fit here", i+1))
		}
		all = append(all, lines...)
	}
	return all
}

// warningLines returns one warning or, if the reason is long, several that start alike.
func warningLines(omission inject.Omission) (lines []string) {
	entry, rest := breakLine(safeLine(omission.Entry, maxMessage), maxEntry)
	if rest != "" {
		entry += "..."
	}
	head := fmt.Sprintf("wayout: %s (%s): ", omission.Code, entry)
	for why := safeLine(omission.Why, maxMessage); why != ""; {
		var line string
		line, why = breakLine(why, maxWarning-len(head))
		lines = append(lines, head+line)
	}
	return lines
}

// breakLine returns at most width bytes of text, and the rest. It breaks between
// clauses or words if it can.
func breakLine(text string, width int) (line, rest string) {
	if len(text) <= width {
		return text, ""
	}
	for _, gap := range []string{"; ", ", ", " "} {
		if i := strings.LastIndex(text[:width], gap); i > 0 {
			return text[:i+len(gap)-1], text[i+len(gap):]
		}
	}
	for !utf8.RuneStart(text[width]) {
		width--
	}
	return text[:width], text[width:]
}
