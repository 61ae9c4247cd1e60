package settingsfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/lazyregexp"
)

var susePath = lazyregexp.New(`sysconfig[/_.-]proxy\b`)

// isSUSE tells /etc/sysconfig/proxy from a file in which PROXY_ENABLED is some
// application's variable. The signs are its name, its comments, and its own
// word for off in a file that is no script.
func isSUSE(in input, enabled value) bool {
	if susePath.MatchString(in.path) || susePath.MatchString(in.command) || in.fileName() == "proxy" {
		return true
	}
	isTypeComment := func(line string) bool { return strings.HasPrefix(line, "## Type:") }
	return slices.ContainsFunc(in.lines, isTypeComment) ||
		strings.EqualFold(string(enabled), "no") && !slices.ContainsFunc(in.lines, isScriptLine)
}

// applySUSESwitch honours PROXY_ENABLED. A SUSE login reads /etc/sysconfig/proxy
// from the top, and exports an address in lower case if the switch is "yes" by then.
func (e *environment) applySUSESwitch(in input) {
	enabled, found := e.variables["PROXY_ENABLED"]
	if !found || !e.has(isURL) || !isSUSE(in, enabled.value) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		switch v := e.variables[name]; {
		case !isProxy(name) || v.value == "":
		case enabled.value != "yes":
			delete(e.variables, name)
		case v.line < enabled.line:
			e.report(codeLineIgnored, name, v.line, "is ignored: it comes before PROXY_ENABLED", "move PROXY_ENABLED to the top")
			delete(e.variables, name)
		default:
			e.variables[strings.ToLower(name)] = v
		}
	}
	if enabled.value != "yes" {
		e.report(codeDisabled, "PROXY_ENABLED", enabled.line, `is not "yes", so a login gets none of the file's proxy settings`,
			`set PROXY_ENABLED="yes"`)
	}
}

// applyContainerdPrefix accounts for k3s and RKE2, which give containerd each
// CONTAINERD_ variable without its prefix, in place of the ordinary one. The
// result is containerd's settings if it alone has a proxy.
func (e *environment) applyContainerdPrefix() {
	shared := e.has(func(name string) bool { return isURL(name) && !strings.HasPrefix(name, containerdPrefix) })
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		ordinary, prefixed := strings.CutPrefix(name, containerdPrefix)
		if !prefixed || !isProxy(name) {
			continue
		}
		v := e.variables[name]
		delete(e.variables, name)
		if !shared {
			e.variables[ordinary] = v
			e.note("These are the CONTAINERD_ variables, which k3s and RKE2 give to containerd for image pulls. " +
				"Their other parts get no proxy.")
		} else if v.value != e.valueInAnyCase(ordinary) {
			e.report(codeContainerdDiffers, name, v.line,
				"differs from "+ordinary+" and replaces it for image pulls under k3s and RKE2, so the routes shown are not containerd's",
				"give both one value, or explain the CONTAINERD_ lines alone")
		}
	}
}

// valueInAnyCase returns a variable's value or, if it has none, that of its
// name in the other letter case.
func (e *environment) valueInAnyCase(name string) value {
	return cmp.Or(e.variables[name].value, e.variables[strings.ToUpper(name)].value, e.variables[strings.ToLower(name)].value)
}
