package settingsfile

import (
	"fmt"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/proxy"
)

// These are the codes of the findings about a file, where its real reader does
// not do what its author meant. They are a promise, listed in docs/reference/codes.md.
const (
	codeLineIgnored       proxy.FindingCode = "line-ignored"
	codeSpecifier         proxy.FindingCode = "unit-specifier"
	codeUnset             proxy.FindingCode = "unit-unset"
	codeValueCut          proxy.FindingCode = "value-cut"
	codeNotExpanded       proxy.FindingCode = "reference-not-expanded"
	codeDisabled          proxy.FindingCode = "proxy-disabled"
	codeContainerdDiffers proxy.FindingCode = "containerd-differs"
	codeKeyUnused         proxy.FindingCode = "key-unused"
)

// report adds a finding about the variable that a line sets, up to a limit.
// problem completes a sentence that starts with the variable's name.
func (e *environment) report(code proxy.FindingCode, name string, line int, problem, fix string) {
	if line > 0 {
		problem = fmt.Sprintf("(line %d) %s", line, problem)
	}
	if len(e.findings) < maxNotes {
		e.findings = append(e.findings, proxy.Finding{Code: code, Variable: name, Problem: problem, Fix: fix})
	}
}

// reportIgnored adds a finding for each proxy variable that text assigns in vain.
func (e *environment) reportIgnored(text string, line int, why, fix string) {
	for _, m := range spacedAssignment.FindAllStringSubmatch(text, maxNotes) {
		e.report(codeLineIgnored, m[1], line, "is ignored: "+why, fix)
	}
}

var (
	spacedAssignment = lazyregexp.New(`\b(` + proxyNames + `)["']?\s*=`)
	// reference matches what a shell would expand. A bare $ before an @ is far
	// likelier to be part of a password.
	reference = lazyregexp.New("\\$[{(]|(?:\\$[A-Za-z_]|`)[^@]*$")
)

// setUnexpanded sets a variable for a reader that leaves references as they
// are. With one in its address, a proxy is as good as none.
func (e *environment) setUnexpanded(name string, v value, line int, reader string) {
	e.set(name, v, line)
	if !isProxy(name) || !reference.MatchString(string(v)) {
		return
	}
	e.report(codeNotExpanded, name, line,
		"has a reference, which "+reader+" does not expand, so programs get it as text", "write the value out")
	if address := string(v)[strings.LastIndex(string(v), "@")+1:]; isURL(name) && reference.MatchString(address) {
		delete(e.variables, name)
	}
}
