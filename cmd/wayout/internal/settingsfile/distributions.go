package settingsfile

import (
	"maps"
	"slices"
	"strings"
)

// applySUSESwitch honours PROXY_ENABLED. A SUSE login reads /etc/sysconfig/proxy
// from the top, and exports an address in lower case if the switch is "yes" by then.
func (e *environment) applySUSESwitch(p paste) {
	enabled, found := e.variables["PROXY_ENABLED"]
	if !found || !e.has(isURL) {
		return
	}
	sysconfig := strings.Contains(p.path+p.command, "sysconfig") || slices.ContainsFunc(p.lines, func(line string) bool {
		return strings.HasPrefix(line, "## Type:")
	})
	if !sysconfig && !isOff(string(enabled.value)) {
		return // It may be any application's variable.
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
		e.report(codeDisabled, "PROXY_ENABLED", enabled.line, `is not "yes", so a login gets none of the file's proxy settings`, `set PROXY_ENABLED="yes"`)
	}
}

// isOff reports whether text is a way to switch something off.
func isOff(text string) bool {
	return slices.Contains([]string{"no", "false", "off", "0", ""}, strings.ToLower(text))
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
			e.note("These are the CONTAINERD_ variables, which k3s and RKE2 give to containerd for image pulls. Their other parts get no proxy.")
		} else if v.value != e.variables[ordinary].value {
			e.report(codeContainerdDiffers, name, v.line, "differs from "+ordinary+" and replaces it for image pulls under k3s and RKE2, so the routes shown are not containerd's",
				"give both one value, or explain the CONTAINERD_ lines alone")
		}
	}
}
