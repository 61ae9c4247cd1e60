package settingsfile

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// An input is a file's text without what the terminal added. Lines are blanked and never
// removed, so that messages give the file's own numbers.
type input struct {
	lines   []string
	command string // the command shown above the output, if any
	first   string // the first line that is not a comment, trimmed

	path      string // where the file was read from, if that is known
	container string // the container that the user asks for, if any
}

var (
	colour = lazyregexp.New(`\x1b\[[0-9;?]*[A-Za-z]`)
	// A mark turns up in mid-file when two files are joined.
	lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\n\ufeff", "\n")

	// prompt matches the prompts of common shells.
	prompt = lazyregexp.New(`^(?:\([\w.-]+\) )?(?:` +
		`[$%>❯➜]|PS [^=>]*>|[\w.-]+[$%]|(?:ba)?sh-[\d.]+#|[/~][\w/.-]* ?[$#%]|` +
		`\[[\w.-]+@[^\]=]+\] ?[$#%]|[\w.-]+@[\w.-]+(?:[: ][^=$#%]*)?[$#%>])(?: +|$)`)
	// bareCommand matches a command that was copied without its prompt.
	bareCommand = lazyregexp.New(`^(?:sudo +)?(?:(?:env|printenv|set|export|export -p|declare -[px]+) *(?:$|[|>])|` +
		`(?:juju|oc|kubectl|microk8s|helm|docker|podman|systemctl|cat|strings|tr|xargs|grep) +[^=:\s])`)
	// chatter matches what tools and people put above the output.
	chatter = lazyregexp.New(`^(?:// |Defaulted container |Warning: |WARNING )`)
)

// noBreakSpace is what web pages and chats make of indentation.
const noBreakSpace = "\u00a0"

// cleanInput removes colours, prompts, fences and margins from text. It refuses
// text that has nothing else.
func cleanInput(text string) (input, error) {
	text = strings.ReplaceAll(text, noBreakSpace, " ")
	text = lineEnds.Replace(colour.ReplaceAllString(text, ""))
	in := input{lines: strings.Split(strings.TrimSuffix(text, "\x1a"), "\n")}
	dedent(in.lines)
	output := false  // whether the output has begun
	laterPrompt := 0 // the line of the first command after that
	for i, line := range in.lines {
		shown := prompt.FindString(line)
		command := line[len(shown):]
		switch {
		case isComment(line):
		case strings.HasPrefix(line, "```"), !output && chatter.MatchString(line):
			in.lines[i] = ""
		case shown != "" && setsVariables(command):
			in.lines[i] = command
		case shown != "" && output:
			in.lines[i] = ""
			if command != "" && laterPrompt == 0 {
				laterPrompt = i + 1
			}
		case shown != "", !output && bareCommand.MatchString(line) && !proxyAssignment.MatchString(line):
			in.lines[i] = ""
			in.command = command
		case laterPrompt != 0:
			return input{}, fmt.Errorf("line %d starts the output of a second command; save one command's output to a file", laterPrompt)
		default:
			output = true
		}
	}
	dedent(in.lines)
	for _, line := range in.lines {
		if !isComment(line) {
			in.first = strings.TrimSpace(line)
			return in, nil
		}
	}
	return input{}, errors.New("the file holds no settings: it is empty, or has only comments and commands")
}

// fileName returns the last part of the file's path.
func (in input) fileName() string { return path.Base(in.path) }

// isJSON reports whether the text starts as a JSON object does.
func (in input) isJSON() bool { return strings.HasPrefix(in.first, "{") }

// joinedLines yields each line that is no comment, trimmed, with its number.
// One that ends in a backslash goes on in the next, with joint between them.
func joinedLines(lines []string, joint string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var pending []string
		number := 0
		for i, line := range append(lines, "") {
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
			if !yield(number, strings.TrimSpace(strings.Join(pending, joint))) {
				return
			}
			pending = nil
		}
	}
}

// setsVariables reports whether a typed command is itself a setting.
func setsVariables(command string) bool {
	return !bareCommand.MatchString(command) && (declaration.MatchString(command) || assignment.MatchString(command))
}

// dedent removes the margin that a chat or a web page puts before every line.
func dedent(lines []string) {
	margin := -1
	for _, line := range lines {
		if n := len(line) - len(strings.TrimLeft(line, " \t")); !isComment(line) && (margin < 0 || n < margin) {
			margin = n
		}
	}
	for i, line := range lines {
		if margin > 0 && len(line) >= margin && strings.TrimSpace(line[:margin]) == "" {
			lines[i] = line[margin:]
		}
	}
}
