package settingsfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/wayout/wayout/internal/files"
)

// decode also takes UTF-16 with no mark, whose zero bytes would otherwise pass
// for the separators of /proc/PID/environ.
func decode(data []byte) (string, error) {
	if len(data) >= 4 {
		switch {
		case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
			data = append([]byte{0xff, 0xfe}, data...)
		case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
			data = append([]byte{0xfe, 0xff}, data...)
		}
	}
	text, err := files.Decode(data)
	return string(text), err
}

// A paste is text without what the terminal added. Lines are blanked and never
// removed, so that messages give the file's own numbers.
type paste struct {
	lines   []string
	command string // the command shown above the output, if any
}

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	// A mark turns up in mid-file when two files are joined.
	lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\n\ufeff", "\n")

	prompt = regexp.MustCompile(`^(?:\([\w.-]+\) )?(?:` +
		`[$%>❯➜]|PS [^=>]*>|[\w.-]+[$%]|(?:ba)?sh-[\d.]+#|[/~][\w/.-]* ?[$#%]|` +
		`\[[\w.-]+@[^\]=]+\] ?[$#%]|[\w.-]+@[\w.-]+(?:[: ][^=$#%]*)?[$#%>])(?: +|$)`)
	bareCommand = regexp.MustCompile(`^(?:sudo +)?(?:(?:env|printenv|set|export|export -p|declare -[px]+) *(?:$|[|>])|` +
		`(?:juju|oc|kubectl|microk8s|helm|docker|podman|systemctl|cat|strings|tr|xargs|grep) +[^=:\s])`)
	chatter = regexp.MustCompile(`^(?:// |Defaulted container |Warning: |WARNING )`)
)

// noBreakSpace is what web pages and chats make of indentation.
const noBreakSpace = "\u00a0"

func unpaste(text string) (paste, error) {
	text = strings.ReplaceAll(text, noBreakSpace, " ")
	text = lineEnds.Replace(colour.ReplaceAllString(text, ""))
	p := paste{lines: strings.Split(strings.TrimSuffix(text, "\x1a"), "\n")}
	dedent(p.lines)
	output, laterPrompt := false, 0
	for i, line := range p.lines {
		shown := prompt.FindString(line)
		command := line[len(shown):]
		switch {
		case isComment(line):
		case strings.HasPrefix(line, "```"), !output && chatter.MatchString(line):
			p.lines[i] = ""
		case shown != "" && setsVariables(command):
			p.lines[i] = command
		case shown != "" && output:
			p.lines[i] = ""
			if command != "" && laterPrompt == 0 {
				laterPrompt = i + 1
			}
		case shown != "", !output && bareCommand.MatchString(line) && !proxyAssignment.MatchString(line):
			p.lines[i], p.command = "", command
		case laterPrompt != 0:
			return paste{}, fmt.Errorf("line %d starts the output of a second command; save one command's output to a file", laterPrompt)
		default:
			output = true
		}
	}
	dedent(p.lines)
	return p, nil
}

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
