package settingsfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	declaration = lazyregexp.New(`^(export|declare|typeset|readonly|local|unset)((?:[ \t]+[-+][-\w]*)*)[ \t]+`)
	assignment  = lazyregexp.New(`^([A-Za-z_][\w.-]*)(?:(\+)|[ \t]*)=`)
	// passThrough is a name alone on a line, which Docker takes from its own environment.
	passThrough = lazyregexp.New(`^(?:[A-Z_][A-Z\d_]*|` + proxyNames + `)$`)

	// kubectl set env --list prints these as comments.
	listedReference = lazyregexp.New(`^# (\w+) from (?:secret|configmap|field path|resource field) `)
	listedContainer = lazyregexp.New(`^# \S+ \S+, container \S+$`)
)

// An envFile reads the dialects of shell, dotenv and Docker as one, since a
// file rarely says which it is. Where they differ it keeps the most text.
// No shell parser accepts such a mix whole, so envFile finds the assignments,
// and hands the parser their quotes and references, and every other command.
type envFile struct {
	*environment
	rest string // the text not yet read
	line int

	bash, zsh *syntax.Parser
	quoting   expand.Config // has no variables, and no way to run a command or read a folder

	script     bool            // commands may stand between the assignments
	exported   map[string]bool // for the variables where the file says
	containers int             // how many containers kubectl has listed
	previous   string          // the variable that the line before ended with
	understood bool            // some line has set or unset a variable
	linked     []value         // the long values that references have pointed to
}

func readEnvFile(in input) (*environment, error) {
	for i, line := range in.lines {
		if isComment(line) { // The parser refuses other encodings, even in a comment.
			in.lines[i] = strings.ToValidUTF8(line, "?")
		}
	}
	f := &envFile{
		bash:        syntax.NewParser(),
		zsh:         syntax.NewParser(syntax.Variant(syntax.LangZsh)),
		environment: newEnvironment(formatEnv),
		rest:        strings.Join(in.lines, "\n"),
		line:        1,
		exported:    map[string]bool{},
		script:      slices.ContainsFunc(in.lines, isScriptLine),
	}
	for f.rest != "" && f.err == nil {
		f.readLine()
		f.take(len(f.restOfLine()) + 1)
	}
	if !f.understood {
		f.fail(errors.New("the file sets no variable; expected " + knownFormats))
	}
	for _, name := range slices.Sorted(maps.Keys(f.variables)) {
		f.resolveLinks(name)
		switch exported, said := f.exported[name]; {
		case !isProxy(name):
		case said && !exported:
			f.note(name + " is not exported, so programs do not see it.")
			delete(f.variables, name)
		case !said && f.script:
			f.note(name + " is set without export. It is taken as exported; a shell would keep it to itself.")
		}
	}
	f.applySUSESwitch(in)
	return f.environment, f.err
}

// isScriptLine reports whether a line shows that its file is meant for a shell.
func isScriptLine(line string) bool {
	return strings.HasPrefix(line, "#!") || declaration.MatchString(strings.TrimSpace(line))
}

// take consumes up to n bytes and returns them.
func (f *envFile) take(n int) string {
	taken := f.rest[:min(n, len(f.rest))]
	f.rest = f.rest[len(taken):]
	f.line += strings.Count(taken, "\n")
	return taken
}

func (f *envFile) restOfLine() string {
	line, _, _ := strings.Cut(f.rest, "\n")
	return line
}

// blanks returns the length of the spaces and line continuations that start s.
func blanks(s string) int {
	rest := s
	for found := true; found; {
		rest, found = strings.CutPrefix(strings.TrimLeft(rest, " \t"), "\\\n")
	}
	return len(s) - len(rest)
}

// atLineEnd reports whether this line has nothing more to read, as after an error.
func (f *envFile) atLineEnd() bool {
	return f.err != nil || f.rest == "" || f.rest[0] == '\n' || f.rest[0] == '#'
}

// readLine reads statements until it stands at the end of a line.
func (f *envFile) readLine() {
	previous := f.previous
	f.previous = ""
	line := strings.TrimSpace(f.restOfLine())
	switch {
	case isComment(line):
		f.readComment(line)
		return
	case passThrough.MatchString(line) && (isProxy(line) || !f.script && !isProxy(previous)):
		f.understood = f.understood || isProxy(line)
		f.set(line, unknown("", "the environment that Docker is started in"), f.line)
		return
	}
	for f.take(blanks(f.rest)); !f.atLineEnd(); f.take(blanks(f.rest)) {
		switch {
		case f.rest[0] == ';':
			f.take(1)
		case strings.HasPrefix(f.rest, "&&"), strings.HasPrefix(f.rest, "|| {"):
			f.take(2)
		case assignment.MatchString(f.rest):
			f.readAssignment(false)
		case declaration.MatchString(f.rest):
			f.readDeclaration()
		default:
			f.fail(f.skipCommand(previous))
		}
		previous = f.previous
	}
}

// readComment picks up what kubectl set env --list says in comments.
func (f *envFile) readComment(line string) {
	if m := listedReference.FindStringSubmatch(line); m != nil {
		f.understood = true
		f.set(m[1], unknown("", "an object in the cluster"), f.line)
	}
	if listedContainer.MatchString(line) {
		f.containers++
		if f.containers > 1 {
			f.fail(fmt.Errorf("line %d starts a second container's variables; save one container's, or the manifest", f.line))
		}
	}
}

// readDeclaration reads export, unset or one of their kin, with its arguments.
func (f *envFile) readDeclaration() {
	m := declaration.FindStringSubmatch(f.rest)
	f.take(len(m[0]))
	keyword, flags := m[1], m[2]
	for ; !f.atLineEnd() && f.rest[0] != ';' && f.rest[0] != '&'; f.take(blanks(f.rest)) {
		name := identifier.FindString(f.rest)
		switch {
		case assignment.MatchString(f.rest):
			name = f.readAssignment(true)
		case strings.ContainsAny(f.rest[:1], `"'`) && assignment.MatchString(f.rest[1:]):
			name = f.readQuotedAssignment()
		case name == "":
			if line := f.restOfLine(); proxyWord.MatchString(line) {
				f.fail(commandError(f.line))
			}
			f.blindSpot(f.line, "sets variables that it does not name")
			f.take(len(f.restOfLine()))
			return
		default:
			f.take(len(name))
			if keyword == "unset" && !strings.Contains(flags, "f") {
				delete(f.variables, name)
				delete(f.exported, name)
				f.understood = true
			}
		}
		switch {
		case keyword == "export":
			f.exported[name] = !strings.Contains(flags, "n")
		case strings.Contains(flags, "x"):
			f.exported[name] = !strings.Contains(flags, "+x")
		case strings.Contains(flags, "--") && keyword != "unset":
			f.exported[name] = false
		}
	}
}

// readAssignment reads NAME=value. declared says that it follows a word such as
// export, and so is meant for a shell.
func (f *envFile) readAssignment(declared bool) string {
	m := assignment.FindStringSubmatch(f.rest)
	name, line := m[1], f.line
	f.take(len(m[0]))
	if !syntax.ValidName(name) && strings.Contains(strings.ToLower(name), "proxy") || name == "proxy" && !f.script {
		f.blindSpot(line, "sets a proxy under a name that is not one of the proxy variables")
	}
	if isProxy(name) && !strings.HasPrefix(m[0][len(name):], "=") && m[2] == "" {
		f.note(fmt.Sprintf("Line %d has a space before =, which dotenv accepts and a shell or Docker does not.", line))
	}
	v := f.readValue(name, declared)
	if m[2] == "+" {
		v = f.lookUp(name, "") + v
	}
	f.understood = true
	f.previous = name
	f.set(name, v, line)
	f.spend(len(v), line)
	return name
}

// readQuotedAssignment reads the word in: export "NAME=value".
func (f *envFile) readQuotedAssignment() string {
	line := f.line
	v := f.readValue("", true)
	name, text, _ := strings.Cut(string(v), "=")
	f.understood = true
	f.set(name, value(text), line)
	return name
}
