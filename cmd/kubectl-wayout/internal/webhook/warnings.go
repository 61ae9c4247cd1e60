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

// explainLogin leaves one omission of the proxy's login, which says why the pod has no relay to make it.
func explainLogin(omissions []inject.Omission, whyNoRelay string) []inject.Omission {
	isDomain := func(o inject.Omission) bool { return o.Code == inject.OmissionDomainLogin }
	isJava := func(o inject.Omission) bool { return o.Code == inject.OmissionJavaLogin }
	i := slices.IndexFunc(omissions, isDomain)
	if i >= 0 {
		omissions[i].Why = "variables give most clients no NTLM or Kerberos login, so a proxy that wants one will answer 407"
	} else if i = slices.IndexFunc(omissions, isJava); i < 0 {
		return omissions
	}
	login := omissions[i]
	login.Why += "; the pod has no relay, as " + whyNoRelay
	// It goes last, so that it is the first warning.
	return append(slices.DeleteFunc(omissions, func(o inject.Omission) bool { return isDomain(o) || isJava(o) }), login)
}

// warnings gives the lines of each omission, as far as the API server passes them
// on. Those about the pod itself are found last and matter most, so the order
// is reversed. The advice is left out, as it is for an operator's author.
func warnings(omissions []inject.Omission) []string {
	var all []string
	room := maxWarnings - maxWarning
	for i, omission := range slices.Backward(omissions) {
		lines := warningLines(omission)
		if !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(all, line) }) {
			continue // each container may have the same
		}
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
