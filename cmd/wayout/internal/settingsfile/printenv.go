package settingsfile

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var (
	printenvCommand = lazyregexp.New(`(?:^|\s)(?:env|printenv)\s*(?:$|[|>])|/environ\b`)
	printenvSign    = lazyregexp.New(`^(?:_|SHLVL|KUBERNETES_PORT_443_TCP|INVOCATION_ID|SUDO_COMMAND)=`)
	quotingSign     = lazyregexp.New(`^(?:(?:IFS|OPTIND)=|export |declare |` + proxyNames + `=\$?['"])`)
	printenvPair    = lazyregexp.New(`^[A-Za-z_][\w.%()-]*=`)
)

// isPrintenv tells the output of env, where no character is special, from
// that of set and from files that people write.
func isPrintenv(in input) bool {
	if printenvCommand.MatchString(in.command) {
		return true
	}
	found := false
	for _, line := range in.lines {
		if quotingSign.MatchString(line) {
			return false
		}
		found = found || printenvSign.MatchString(line)
	}
	return found
}

// readPrintenv reads the output of env, in which a value may span lines.
func readPrintenv(in input) (*environment, error) {
	env := newEnvironment(formatEnv)
	name := ""
	for i, line := range in.lines {
		switch pair := printenvPair.FindString(line); {
		case pair != "":
			name = strings.TrimSuffix(pair, "=")
			text := strings.TrimRight(line[len(pair):], " \t")
			if earlier, ok := env.variables[name]; ok && isProxy(name) && earlier.value != literal(text) {
				return nil, fmt.Errorf("lines %d and %d give %s different values; save the output of one env command",
					earlier.line, i+1, name)
			}
			env.set(name, literal(text), i+1)
			if !isProxy(name) && proxyAssignment.MatchString(text) && len(env.variables) == 1 {
				env.blindSpot(i+1, embeddedProxy)
			}
		case isComment(line):
		case name == "":
			return nil, fmt.Errorf("line %d is not NAME=value, as env prints", i+1)
		case isProxy(name):
			return nil, wrappedError(i+1, name)
		case proxyAssignment.MatchString(line):
			env.blindSpot(i+1, embeddedProxy)
		}
	}
	return env, nil
}

const embeddedProxy = "has a proxy variable inside another value"

func wrappedError(line int, name string) error {
	return fmt.Errorf("line %d is not NAME=value, and may be the rest of %s; join the lines, or remove it", line, name)
}
