package settingsfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	unitSection     = regexp.MustCompile(`^\[[A-Za-z][\w -]*\]$`)
	unitEnvironment = regexp.MustCompile(`^\s*(?:Default)?Environment\s*=\s*["']?\w+=`)
	// unitWord matches one word of a directive, and unitQuoting the quotes and escapes in it.
	unitWord    = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.?|[^\s"'\\])+`)
	unitQuoting = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\\.)`)
	unitEscape  = regexp.MustCompile(`\\(?:x\w\w|u\w{4}|U\w{8}|[0-7]{3}|.)`)
)

// isSystemd also takes the output of systemctl show, which has no section.
func isSystemd(p paste) bool {
	return unitSection.MatchString(p.first) || assignment.MatchString(p.first) && slices.ContainsFunc(p.lines, unitEnvironment.MatchString)
}

// A unit is a systemd unit as far as it has been read.
type unit struct {
	*environment
	section string
	unset   []string // the names in UnsetEnvironment=, which apply last
}

// readSystemd splits the lines itself. The parser of go-systemd gives no line
// numbers, refuses a line of 2 KiB, which a long NO_PROXY fills, and takes a
// comment within a continued line for part of the value.
func readSystemd(p paste) (*environment, error) {
	u := unit{environment: newEnvironment(formatSystemd)}
	recognised := false
	var pending []string // the lines of a directive that goes on
	number := 0          // the line on which it starts
	for i, line := range append(p.lines, "") {
		line = strings.TrimSpace(line)
		if isComment(line) && (line != "" || pending == nil) {
			continue
		}
		if pending == nil {
			number = i + 1
		}
		line, continued := strings.CutSuffix(line, `\`)
		pending = append(pending, line)
		if continued {
			continue
		}
		u.readDirective(strings.TrimSpace(strings.Join(pending, " ")), number)
		pending = nil
		recognised = recognised || u.inEffect()
	}
	if !recognised {
		u.fail(fmt.Errorf("the file has sections, but no [Service]; expected %s", knownFormats))
	}
	for _, name := range u.unset {
		delete(u.variables, name)
	}
	return u.environment, u.err
}

// inEffect reports whether the current section can set variables.
func (u *unit) inEffect() bool {
	return u.section == "" || u.section == "[Service]" || u.section == "[Manager]"
}

// readDirective reads a section header or one Key=value.
func (u *unit) readDirective(line string, number int) {
	key, text, ok := strings.Cut(line, "=")
	key, text = strings.TrimSpace(key), strings.TrimSpace(text)
	switch {
	case unitSection.MatchString(line):
		u.section = line
	case !ok:
		u.fail(fmt.Errorf("line %d of the unit is not Key=value", number))
	case isProxy(strings.Trim(key, `"'`)), !u.inEffect() && proxyAssignment.MatchString(text):
		u.fail(fmt.Errorf("line %d has no effect: systemd takes variables from Environment= under [Service]", number))
	case !u.inEffect():
	case key == "Environment", key == "DefaultEnvironment":
		u.readAssignments(text, number)
	case key == "UnsetEnvironment" && text == "":
		u.unset = nil
	case key == "UnsetEnvironment":
		u.unset = append(u.unset, strings.Fields(strings.ReplaceAll(text, `"`, ""))...)
	case strings.HasPrefix(key, "EnvironmentFile") && text != "":
		u.blindSpot(number, "names an EnvironmentFile, which takes precedence")
	case proxyWord.MatchString(text):
		u.blindSpot(number, "names a proxy variable outside Environment=")
	}
}

// readAssignments reads the words after Environment=. With none, it clears
// the variables.
func (u *unit) readAssignments(text string, number int) {
	if text == "" {
		u.variables = map[string]variable{}
	}
	previous := ""
	for ; text != "" && u.err == nil; text = strings.TrimSpace(text) {
		word := unitWord.FindString(text)
		if word == "" {
			u.fail(fmt.Errorf("line %d opens a quote that is never closed", number))
			return
		}
		text = text[len(word):]
		word = unitEscape.ReplaceAllStringFunc(unitQuoting.ReplaceAllString(word, "$1$2$3"), unescape)
		name, content, ok := strings.Cut(word, "=")
		switch {
		case ok && identifier.FindString(name) == name:
			previous = name
			u.set(name, literal(strings.ReplaceAll(content, "%%", "%")), number)
			u.noteSpecials(name, content, number)
		case isList(previous):
			list := u.variables[previous].value + literal(" "+word)
			u.spend(len(list), number)
			u.set(previous, list, number)
			u.note(fmt.Sprintf("%s (line %d) has a space outside quotes. It is read whole; systemd would cut it there.", previous, number))
		case isProxy(previous) || proxyWord.MatchString(word):
			u.fail(fmt.Errorf("line %d has a word that is not NAME=value; put each whole assignment in quotes", number))
		}
	}
}

// noteSpecials warns of the characters that systemd treats unlike a shell.
func (u *unit) noteSpecials(name, content string, number int) {
	if !isProxy(name) {
		return
	}
	if strings.Contains(strings.ReplaceAll(content, "%%", ""), "%") {
		u.note(fmt.Sprintf("%s (line %d) has a single %%, kept as written. systemd reads it as a specifier and may drop the variable; write %%%%.", name, number))
	}
	if strings.Contains(content, "$") {
		u.note(fmt.Sprintf("%s (line %d) has a $, kept as written: systemd expands nothing in Environment=.", name, number))
	}
}

// unescape decodes one of C's escapes, and keeps any other, as in DOMAIN\user.
func unescape(escape string) string {
	if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return text
	}
	return strings.Replace(escape, `\'`, "'", 1)
}
