package settingsfile

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	// proxyWord finds a proxy variable's name where it is not merely being read.
	proxyWord = lazyregexp.New(`(?:^|[^\w${])` + proxyNames + `\b`)
	// commandWord tells the start of a command from the tail of a wrapped value.
	commandWord = lazyregexp.New(`^(?:[A-Za-z_][\w-]*|\.{0,2}/[\w./-]+|[.:{(]|\[\[?|\(\S+)(?:[\s;(]|$)`)
	// commonCommand matches the commands that mark a line as a shell's even in
	// a file with no export, such as MicroK8s's containerd-env.
	commonCommand = lazyregexp.New(`^(?:ulimit|umask|set|shopt|trap|alias|cd|echo|printf|mkdir|sysctl|modprobe|test|if|\[\[?) |` +
		`\|\| (?:true|:)$`)
	inclusion = lazyregexp.New(`(?:^|[;&|]\s*|\bthen\s+)(?:source|\.|eval)\s`)
)

// skipCommand passes over a command or a whole block, provided that it is
// plainly part of a script and leaves the proxy variables alone. previous is
// the variable that was assigned just before it.
func (f *envFile) skipCommand(previous string) error {
	// A command's first words decide, and a line may hold very many commands.
	start, _, _ := strings.Cut(f.rest[:min(len(f.rest), 256)], "\n")
	start, _, _ = strings.Cut(start, " #")
	start = strings.TrimSpace(start)
	if _, bash := f.variables["BASH_VERSINFO"]; bash && strings.HasSuffix(start, " ()") {
		f.rest = "" // set prints its functions after the last variable
		return nil
	}
	isCommand := f.script && commandWord.MatchString(start) || inclusion.MatchString(start) || commonCommand.MatchString(start)
	switch {
	case !isCommand && proxyWord.MatchString(start):
		return commandError(f.line)
	case isProxy(previous) && (!isCommand || strings.HasSuffix(string(f.variables[previous].value), ",")):
		return wrappedError(f.line, previous)
	case !isCommand:
		return fmt.Errorf("line %d is not NAME=value; expected %s", f.line, knownFormats)
	}
	statement, err := f.parseStatement()
	if err != nil {
		return fmt.Errorf("line %d %w; save the output of env instead", f.line, err)
	}
	end := statement.End().Offset()
	syntax.Walk(statement, func(n syntax.Node) bool {
		if n == nil || f.err != nil {
			return false
		}
		if redirect, ok := n.(*syntax.Redirect); ok {
			end = max(end, redirect.End().Offset()) // A here-document follows its command.
		}
		return f.inspect(n, f.line+int(n.Pos().Line())-1)
	})
	if call, ok := statement.Cmd.(*syntax.CallExpr); !ok || !isInclusion(call) {
		f.note("The file's commands are not run; only its assignments are read.")
	}
	f.take(int(end))
	f.previous = ""
	return nil
}

// inspect records what one node of a skipped command might do to the
// variables, and reports whether the nodes under it need a look too.
func (f *envFile) inspect(n syntax.Node, line int) bool {
	switch n := n.(type) {
	case *syntax.ParamExp: // Reading a variable changes nothing.
		return false
	case *syntax.Lit, *syntax.SglQuoted:
		if proxyWord.MatchString(f.rest[n.Pos().Offset():n.End().Offset()]) {
			f.fail(commandError(line))
		}
	case *syntax.CallExpr:
		if isInclusion(n) {
			f.blindSpot(line, "runs another file or a command's output")
		}
		for i := 1; i < len(n.Args) && n.Args[0].Lit() == "unset"; i++ {
			f.mayChange(n.Args[i].Lit(), line)
		}
	case *syntax.Assign:
		if n.Name == nil {
			if !strings.HasPrefix(n.Value.Lit(), "-") {
				f.blindSpot(line, "sets variables that it does not name")
			}
			return true
		}
		if n.Naked {
			return false
		}
		if proxyAssignment.MatchString(f.rest[n.Pos().Offset():n.End().Offset()]) {
			f.blindSpot(line, embeddedProxy)
		}
		f.mayChange(n.Name.Value, line)
		return false
	}
	return true
}

// isInclusion reports whether a command runs text that is not in the file.
func isInclusion(call *syntax.CallExpr) bool {
	return len(call.Args) > 1 && slices.Contains([]string{"source", ".", "eval"}, call.Args[0].Lit())
}

// mayChange makes a variable unknown, since a line that may or may not run
// changes it. For a proxy variable that is an error.
func (f *envFile) mayChange(name string, line int) {
	if isProxy(name) {
		f.fail(fmt.Errorf("line %d changes %s inside a condition, loop or function, and nothing is run; "+
			"save the output of env instead", line, name))
	}
	f.understood = true
	f.set(name, unknown("$"+name, fmt.Sprintf("line %d, which may not run", line)), line)
}

func commandError(line int) error {
	return fmt.Errorf("line %d names a proxy variable but is not a plain assignment, and nothing is run; "+
		"write NAME=value, or save the output of env", line)
}
