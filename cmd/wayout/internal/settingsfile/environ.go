package settingsfile

import (
	"errors"
	"fmt"
	"strings"
)

// readEnviron reads the NUL-separated pairs of /proc/PID/environ and env -0.
func readEnviron(text, path string) (*environment, error) {
	if first, rest, ok := strings.Cut(text, "\n"); ok && !strings.Contains(first, "\x00") &&
		(prompt.MatchString(first) || bareCommand.MatchString(first)) {
		text = rest
	}
	if body, rest, _ := strings.Cut(text, "\x00"); strings.Trim(rest, "\x00\r\n") == "" && strings.Contains(body, "\n") {
		return read(body, path, "") // lines of text, padded with zeros
	}
	env := newEnvironment(formatEnviron)
	records := strings.Split(text, "\x00")
	for i, record := range records {
		last := i == len(records)-1
		if strings.TrimSpace(record) == "" || last && prompt.MatchString(strings.TrimSpace(record)) {
			continue
		}
		name, text, ok := strings.Cut(record, "=")
		if !ok && len(record) <= 2 {
			return nil, errors.New("the file has NUL bytes between its characters, so it is binary, UTF-32, " +
				"or UTF-16 with no byte-order mark; save it as UTF-8")
		}
		if !ok || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' }) {
			return nil, fmt.Errorf("the file has NUL bytes, but entry %d is not NAME=value: "+
				"it is binary, UTF-32 or UTF-16 with no byte-order mark, or the program wrote over its environment", i+1)
		}
		if last {
			text = strings.TrimRight(text, "\r\n")
		}
		if earlier, repeated := env.variables[name]; !repeated {
			env.set(name, literal(text), 0)
		} else if isProxy(name) && earlier.value != literal(text) {
			env.note(name + " occurs twice. The first is used, as getenv does; a shell takes the last.")
		}
	}
	if len(env.variables) == 0 {
		return nil, fmt.Errorf("the file has NUL bytes and no variables; expected %s", knownFormats)
	}
	return env, nil
}
