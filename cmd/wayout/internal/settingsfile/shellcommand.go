package settingsfile

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// proxyWord finds a proxy variable's name where it is not merely being read.
	proxyWord   = regexp.MustCompile(`(?:^|[^\w${])` + proxyNames + `\b`)
	commandWord = regexp.MustCompile(`^(?:[A-Za-z_][\w-]*|\.{0,2}/[\w./-]+|[.:{}()]|\[\[?|\S+\))(?:[\s;(]|$)`)
	inclusion   = regexp.MustCompile(`(?:^|[;&|]\s*|\bthen\s+)(?:source|\.|eval)\s`)
	function    = regexp.MustCompile(`^\S+ \(\) *$`)
	blockStart  = regexp.MustCompile(`(?:^|[;&|]\s*)(?:if|case|for|while|until)\s|(?:^|[\s)])\{(?:\s|$)|^\($`)
	blockEnd    = regexp.MustCompile(`(?:^|;\s*)(?:(?:fi|esac|done)\b|\})|^\)$`)
)

// skipCommand passes over the rest of a line that assigns nothing, provided
// that it is plainly a script's command and leaves the proxy variables alone.
func (f *envFile) skipCommand(previous string) error {
	line := strings.TrimSpace(f.restOfLine())
	if _, bash := f.variables["BASH_VERSINFO"]; bash && function.MatchString(line) {
		f.rest = "" // set prints its functions after the last variable
		return nil
	}
	line, _, _ = strings.Cut(line, " #")
	isCommand := f.script && commandWord.MatchString(line) || inclusion.MatchString(line) || line == "set -a" || line == "set +a"
	switch {
	case proxyWord.MatchString(line):
		return commandError(f.line)
	case isProxy(previous) && (!isCommand || strings.HasSuffix(f.variables[previous].value.String(), ",")):
		return wrappedError(f.line, previous)
	case !isCommand:
		return fmt.Errorf("line %d is not NAME=value; expected %s", f.line, knownFormats)
	case inclusion.MatchString(line):
		f.blindSpot(f.line, "runs another file or a command's output")
	default:
		f.note("The file's commands are not run; only its assignments are read.")
	}
	f.blocks += len(blockStart.FindAllStringIndex(line, -1)) - len(blockEnd.FindAllStringIndex(line, -1))
	f.blocks = max(f.blocks, 0)
	return nil
}

func commandError(line int) error {
	return fmt.Errorf("line %d names a proxy variable but is not a plain assignment, and nothing is run; write NAME=value, or save the output of env", line)
}
