// Package manual reads the commands that the manual's pages show, so that tests can run them.
package manual

import (
	"regexp"
	"strings"
)

// A Command is one command of a console block, and the output that the page shows for it.
type Command struct {
	Text   string
	Output []string
}

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	hereDocument = regexp.MustCompile(`<<'?(\w+)`)
)

// Commands returns the commands of a page. Each starts with "$ ", and goes on after a line
// that ends with a backslash or a pipe, and to the end of a here-document.
func Commands(page string) []Command {
	var commands []Command
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			line = strings.TrimSuffix(line, "\n")
			last := len(commands) - 1
			text, prompted := strings.CutPrefix(line, "$ ")
			switch {
			case last >= 0 && commands[last].unfinished():
				commands[last].Text += "\n" + line
			case prompted || last < 0:
				commands = append(commands, Command{Text: text})
			default:
				commands[last].Output = append(commands[last].Output, line)
			}
		}
	}
	return commands
}

func (c Command) unfinished() bool {
	if here := hereDocument.FindStringSubmatch(c.Text); here != nil {
		return !strings.HasSuffix(c.Text, "\n"+here[1])
	}
	return strings.HasSuffix(c.Text, `\`) || strings.HasSuffix(c.Text, "|")
}

// Fails reports whether the page says that the command fails.
func (c Command) Fails() bool { return strings.HasSuffix(c.Text, "# fails") }

// Background reports whether the command runs on, and so may print later.
func (c Command) Background() bool { return strings.HasSuffix(c.Text, "&") }

// Printed reports whether output has each line that the page shows, in order.
// Spaces and line breaks count as the same, and "..." stands for any text.
func (c Command) Printed(output string) bool {
	output = strings.Join(strings.Fields(output), " ")
	for _, line := range c.Output {
		for part := range strings.SplitSeq(line, "...") {
			var found bool
			if _, output, found = strings.Cut(output, strings.Join(strings.Fields(part), " ")); !found {
				return false
			}
		}
	}
	return true
}
