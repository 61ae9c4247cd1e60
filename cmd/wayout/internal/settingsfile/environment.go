package settingsfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wayout/wayout/proxy"
)

// An environment is what a reader has learnt, gaps and all. Every format goes
// through it, so that all refuse the same doubts. A reader may record errors in
// it as it goes, and must then return the first.
type environment struct {
	progress
	format    string
	variables map[string]variable
	notes     []string
	findings  []proxy.Finding
	// blindSpots are places that may set a proxy and cannot be read. They
	// are notes if a proxy is known anyway or a finding says why there is none,
	// and otherwise an error.
	blindSpots []string
}

// A variable is a value with the line that set it.
type variable struct {
	value value
	line  int // 0 where the format has no lines
}

const maxNotes = 20

func newEnvironment(format string) *environment {
	return &environment{format: format, variables: map[string]variable{}}
}

func (e *environment) set(name string, v value, line int) {
	e.variables[name] = variable{v, line}
}

// note adds a sentence for the user, once, and up to a limit.
func (e *environment) note(sentence string) {
	switch {
	case len(e.notes) > maxNotes || slices.Contains(e.notes, sentence):
	case len(e.notes) == maxNotes:
		e.notes = append(e.notes, "Further notes are left out.")
	default:
		e.notes = append(e.notes, sentence)
	}
}

// blindSpot records a line that may set a proxy in a way that cannot be read.
func (e *environment) blindSpot(line int, what string) {
	if len(e.blindSpots) < maxNotes {
		e.blindSpots = append(e.blindSpots, fmt.Sprintf("line %d %s", line, what))
	}
}

// has reports whether a variable of some kind is set and may not be empty.
func (e *environment) has(kind func(name string) bool) bool {
	for name, v := range e.variables {
		if kind(name) && v.value != "" {
			return true
		}
	}
	return false
}

// settings gives the result, or an error if a doubt could change the route.
func (e *environment) settings() (Settings, error) {
	e.applyContainerdPrefix()
	proxied := e.has(isURL)
	if !proxied && len(e.findings) == 0 && len(e.blindSpots) > 0 {
		return Settings{}, fmt.Errorf("cannot tell whether a proxy is set: %s; %s", e.blindSpots[0], askTheProgram)
	}
	// These come after the limit on notes, since they qualify the answer most.
	var caveats []string
	for _, spot := range e.blindSpots {
		caveats = append(caveats, "There may be other settings: "+spot+".")
	}
	s := Settings{Format: e.format, Findings: e.findings}
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		if !bearsOnRoute(name) {
			continue
		}
		v := e.variables[name]
		text, caveat, err := v.resolve(name)
		if err != nil {
			return Settings{}, err
		}
		if caveat != "" && len(caveats) < 2*maxNotes {
			caveats = append(caveats, caveat)
		}
		if text != "" || caveat == "" {
			s.Environ = append(s.Environ, name+"="+text)
		}
	}
	if !proxied && len(e.findings) == 0 {
		caveats = append(caveats, "The file sets no proxy; the program may still get one from elsewhere.")
	}
	s.Notes = slices.Concat(e.notes, caveats)
	return s, nil
}

const askTheProgram = "use the running program's /proc/PID/environ, or the output of env beside it"

// runsIntoAnother reports whether a value holds an assignment. One to the
// variable itself at the start is another mistake, which package proxy names.
func runsIntoAnother(name, text string) bool {
	before, after, _ := strings.Cut(text, "=")
	if plainName(strings.TrimPrefix(strings.Trim(before, ` "'`), "export ")) == plainName(name) {
		text = after
	}
	return proxyAssignment.MatchString(text)
}

// resolve gives the text to route by, and a sentence if it is not the whole truth.
func (v variable) resolve(name string) (text, caveat string, err error) {
	subject := name
	if v.line > 0 {
		subject = fmt.Sprintf("%s (line %d)", name, v.line)
	}
	text, masked, source := v.value.split()
	switch {
	case isProxy(name) && strings.ContainsAny(text[strings.LastIndex(text, "@")+1:], "“”‘’"):
		return "", "", fmt.Errorf("%s has typographic quotes; retype them as plain ones", subject)
	case source == "" && isProxy(name) && runsIntoAnother(name, text):
		return "", "", fmt.Errorf("%s runs into another variable; put each on its own line", subject)
	case source == "":
		return text, "", nil
	case isList(name):
		return knownEntries(masked),
			fmt.Sprintf("%s takes entries from %s. They are left out, so more may go direct than is shown.", subject, source), nil
	case !isURL(name):
		return "", fmt.Sprintf("%s depends on %s, and is taken as unset.", subject, source), nil
	case strings.LastIndex(masked, "@") > strings.LastIndex(masked, gapMark): // The host is known.
		return text, fmt.Sprintf("The user name or password in %s has what reads as a reference to %s. "+
			"It is kept as written, and the program may get something else.", subject, source), nil
	}
	return "", "", fmt.Errorf("the proxy is not known: %s depends on %s; add that to the file, or %s", subject, source, askTheProgram)
}
