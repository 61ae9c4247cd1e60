package settingsfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	unitSection     = lazyregexp.New(`^\[[A-Za-z][\w -]*\]$`)
	unitEnvironment = lazyregexp.New(`^\s*(?:Default)?Environment\s*=\s*(?:["']?\w+=|\[unprintable\])`)
	// unitFileName is the comment that systemctl cat puts above each file.
	unitFileName = lazyregexp.New(`^# /\S+\.(?:conf|service)$`)
	// dropInPath matches a drop-in's directory, or a name that guides and systemctl edit give one.
	dropInPath = lazyregexp.New(`\.service\.d/|(?:proxy|override)\.conf$`)

	showCommand = lazyregexp.New(`systemctl\s(?:.*\s)?show\s`)
	// showProperty matches properties that systemctl show prints and no unit file sets.
	showProperty = lazyregexp.New(`^(?:Id|Names|MainPID|LoadState|ActiveState|FragmentPath|DropInPaths|EnvironmentFiles|\w+USec)=`)
	// handWritten matches what systemctl show never prints, such as needless quotes.
	handWritten = lazyregexp.New(`^Default|^Environment(?:\s|=\s|=(?:.* )?(?:'|\w+=["']|"[\w=:/.,@%+-]*"(?: |$)))|%%|\\$`)
)

// isSystemd also takes the output of systemctl show, which has no section.
func isSystemd(in input) bool {
	return unitSection.MatchString(in.first) ||
		assignment.MatchString(in.first) && slices.ContainsFunc(in.lines, unitEnvironment.MatchString)
}

// isShown tells the output of systemctl show from a drop-in that lacks its
// header. The command prints all the variables on one line.
func isShown(in input) bool {
	if showCommand.MatchString(in.command) || slices.ContainsFunc(in.lines, showProperty.MatchString) {
		return true
	}
	lists := 0
	for _, line := range in.lines {
		line = strings.TrimSpace(line)
		if unitSection.MatchString(line) || unitFileName.MatchString(line) || handWritten.MatchString(line) {
			return false
		}
		if unitEnvironment.MatchString(line) {
			lists++
		}
	}
	return lists == 1 && !dropInPath.MatchString(in.path)
}

// A unit is a systemd unit as far as it has been read.
type unit struct {
	*environment
	shown      bool // the text is systemctl show's, in which specifiers are already resolved
	recognised bool // the text has a section or a directive that sets variables
	section    string
	listLine   int        // the line of the last Environment=
	unset      []unsetter // these apply last
}

// An unsetter is a word of UnsetEnvironment=: a name, or an exact NAME=value.
type unsetter struct {
	word string
	line int
}

// variableDirectives gives the one directive that sets variables in each section.
var variableDirectives = map[string]string{"[Service]": "Environment", "[Manager]": "DefaultEnvironment"}

// readSystemd splits the lines itself. The parser of go-systemd gives no line
// numbers, refuses a line of 2 KiB, which a long NO_PROXY fills, and takes a
// comment within a continued line for part of the value.
func readSystemd(in input) (*environment, error) {
	u := unit{environment: newEnvironment(formatSystemd), shown: isShown(in)}
	if u.shown {
		u.section = "[Service]"
		u.note("This is read as the output of systemctl show. In a drop-in, systemd would ignore it without [Service] above it.")
	}
	files, read := 0, 0
	for number, line := range joinedLines(in.lines, " ") {
		for ; read < number; read++ {
			if unitFileName.MatchString(in.lines[read]) && (files == 0 || in.lines[read-1] == "") {
				files++
				if files > 1 { // Each file that systemctl cat prints starts outside any section.
					u.section = ""
				}
			}
		}
		u.readDirective(line, number)
	}
	if !u.recognised {
		u.fail(fmt.Errorf("the file has sections, but no [Service]; expected %s", knownFormats))
	}
	for _, unset := range u.unset {
		name, text, exact := strings.Cut(unset.word, "=")
		v := u.variables[name]
		if exact && v.value != value(text) {
			continue
		}
		delete(u.variables, name)
		if isURL(name) && v.value != "" {
			u.report(codeUnset, name, v.line,
				fmt.Sprintf("is removed by UnsetEnvironment= on line %d, which systemd applies last", unset.line), "remove one of the two")
		}
	}
	return u.environment, u.err
}

// readDirective reads a section header or one Key=value.
func (u *unit) readDirective(line string, number int) {
	key, text, ok := strings.Cut(line, "=")
	key, text = strings.TrimSpace(key), strings.TrimSpace(text)
	directive, inEffect := variableDirectives[u.section]
	u.recognised = u.recognised || variableDirectives[line] != "" || strings.HasSuffix(key, "Environment")
	switch {
	case unitSection.MatchString(line):
		u.section = line
	case !ok:
		u.fail(fmt.Errorf("line %d of the unit is not Key=value", number))
	case inEffect && key == directive:
		u.readAssignments(text, number)
	case key == "UnsetEnvironment":
		u.readUnsetters(text, number)
	case inEffect && strings.HasPrefix(key, "EnvironmentFile") && text != "":
		u.blindSpot(number, "names an EnvironmentFile, which takes precedence")
	case inEffect && (strings.HasPrefix(key, "Exec") || key == "PassEnvironment") && proxyWord.MatchString(text):
		u.blindSpot(number, "names a proxy variable outside Environment=")
	case key == "Description":
	case u.section == "":
		u.reportIgnored(line, number, "systemd reads nothing outside a section", "put [Service] on a line above it")
	default:
		u.reportIgnored(line, number, "systemd takes variables only from Environment= in a unit's [Service] section, "+
			"and from DefaultEnvironment= in system.conf's [Manager]",
			`write Environment="NAME=value" under [Service]`)
	}
}

// readUnsetters reads the words after UnsetEnvironment=. With none, it forgets the earlier ones.
func (u *unit) readUnsetters(text string, number int) {
	if u.section != "[Service]" {
		return
	}
	if text == "" {
		u.unset = nil
	}
	for _, word := range u.words(text, number) {
		if v, ok := u.resolveSpecifiers(word); ok {
			u.unset = append(u.unset, unsetter{string(v), number})
		}
	}
}

// readAssignments reads the words after Environment=. With none, it clears
// the variables.
func (u *unit) readAssignments(text string, number int) {
	if u.shown && u.listLine != 0 {
		u.fail(fmt.Errorf("lines %d and %d are the variables of two units; save one unit's", u.listLine, number))
	}
	u.listLine = number
	if text == "" {
		u.variables = map[string]variable{}
	}
	previous, hidden := "", false
	for _, word := range u.words(text, number) {
		name, content, ok := strings.Cut(word, "=")
		switch {
		case word == "[unprintable]": // Some versions of systemctl print this for an assignment with a space.
			previous, hidden = "", true
		case ok && identifier.FindString(name) == name:
			previous = name
			u.assign(name, content, number)
		case isList(previous) && u.shown: // The oldest versions quote nothing.
			list := u.variables[previous].value + literal(" "+word)
			if !u.spend(len(list), number) {
				return
			}
			u.set(previous, list, number)
		case isList(previous):
			u.report(codeValueCut, previous, number, "is cut at its first space, where systemd ends a word",
				"remove the spaces, or put the whole assignment in quotes")
			previous = ""
		case isProxy(previous) || proxyWord.MatchString(word):
			u.fail(fmt.Errorf("line %d has a word that is not NAME=value; put each whole assignment in quotes", number))
		}
	}
	// A list is the likeliest value to have spaces, and every route depends on it.
	if hidden && !u.has(isList) {
		u.fail(fmt.Errorf("line %d has [unprintable] in place of a variable, which may be NO_PROXY; "+
			"save the output of systemctl cat, or %s", number, askTheProgram))
	} else if hidden {
		u.blindSpot(number, "has [unprintable] in place of a variable")
	}
}

// assign sets one variable, unless systemd would not.
func (u *unit) assign(name, content string, number int) {
	v, ok := u.resolveSpecifiers(content)
	if ok {
		u.setUnexpanded(name, v, number, "systemd")
	}
	switch {
	case !isProxy(name):
	case !ok:
		u.report(codeSpecifier, name, number, "has a single %, which systemd reads as a specifier, so it drops or garbles the value",
			"write each % as %%")
	case strings.Contains(content, "$"):
		u.note(fmt.Sprintf("%s (line %d) has a $, kept as written: systemd expands nothing in Environment=.", name, number))
	}
}
