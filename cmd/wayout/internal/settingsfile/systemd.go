package settingsfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	unitSection     = regexp.MustCompile(`^\[[A-Za-z][\w -]*\]$`)
	unitEnvironment = regexp.MustCompile(`^\s*(?:Default)?Environment\s*=\s*["']?\w+=`)
	unitWord        = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.?|[^\s"'\\])+`)
	unitQuoting     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.`)
)

func isSystemd(first string, lines []string) bool {
	if unitSection.MatchString(first) {
		return true
	}
	// systemctl show prints no section.
	return assignment.MatchString(first) && slices.ContainsFunc(lines, unitEnvironment.MatchString)
}

type unit struct {
	*environment
	section string
	unset   []string
}

func readSystemd(lines []string) (*environment, error) {
	u := unit{environment: newEnvironment(formatSystemd)}
	recognised := false
	for i := 0; i < len(lines); i++ {
		if isComment(lines[i]) {
			continue
		}
		number := i + 1
		var joined strings.Builder
		for more := true; more && i < len(lines); i++ {
			if strings.TrimSpace(lines[i]) == "" || !isComment(lines[i]) {
				var text string
				text, more = strings.CutSuffix(strings.TrimSpace(lines[i]), `\`)
				joined.WriteString(text + " ")
			}
		}
		i--
		line := strings.TrimSpace(joined.String())
		if unitSection.MatchString(line) {
			u.section = line
		} else if err := u.readDirective(line, number); err != nil {
			return nil, err
		}
		recognised = recognised || u.inEffect()
	}
	if !recognised {
		return nil, fmt.Errorf("the file has sections, but no [Service]; expected %s", knownFormats)
	}
	for _, name := range u.unset {
		delete(u.variables, name)
	}
	return u.environment, nil
}

func (u *unit) inEffect() bool {
	return u.section == "" || u.section == "[Service]" || u.section == "[Manager]"
}

func (u *unit) readDirective(line string, number int) error {
	key, text, ok := strings.Cut(line, "=")
	key, text = strings.TrimSpace(key), strings.TrimSpace(text)
	switch {
	case !ok:
		return fmt.Errorf("line %d of the unit is not Key=value", number)
	case isProxy(strings.Trim(key, `"'`)), !u.inEffect() && proxyAssignment.MatchString(text):
		return fmt.Errorf("line %d has no effect: systemd takes variables from Environment= under [Service]", number)
	case !u.inEffect():
	case key == "Environment", key == "DefaultEnvironment":
		return u.readAssignments(text, number)
	case key == "UnsetEnvironment" && text == "":
		u.unset = nil
	case key == "UnsetEnvironment":
		u.unset = append(u.unset, strings.Fields(strings.ReplaceAll(text, `"`, ""))...)
	case strings.HasPrefix(key, "EnvironmentFile") && text != "":
		u.blindSpot(number, "names an EnvironmentFile, which takes precedence")
	case proxyWord.MatchString(text):
		u.blindSpot(number, "names a proxy variable outside Environment=")
	}
	return nil
}

func (u *unit) readAssignments(text string, number int) error {
	if text == "" {
		u.variables = map[string]variable{}
	}
	previous := ""
	for ; text != ""; text = strings.TrimSpace(text) {
		word := unitWord.FindString(text)
		if word == "" {
			return unclosedError(number, "quote")
		}
		text = text[len(word):]
		word = unescape(unitQuoting.ReplaceAllStringFunc(word, func(s string) string {
			if s[0] == '\\' {
				return s
			}
			return s[1 : len(s)-1]
		}))
		name, content, ok := strings.Cut(word, "=")
		switch {
		case ok && identifier.FindString(name) == name:
			previous = name
			u.set(name, literal(strings.ReplaceAll(content, "%%", "%")), number)
			u.noteSpecials(name, content, number)
		case isList(previous):
			v := u.variables[previous]
			u.set(previous, append(v.value, part{text: " " + word}), v.line)
			u.note(fmt.Sprintf("%s (line %d) has a space outside quotes. It is read whole; systemd would cut it there.", previous, number))
		case isProxy(previous) || proxyWord.MatchString(word):
			return fmt.Errorf("line %d has a word that is not NAME=value; put each whole assignment in quotes", number)
		}
	}
	return nil
}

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
