package kube

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/wayout/wayout/internal/fault"
)

// notInUserAgent matches a character that a name in a User-Agent may not have.
var notInUserAgent = regexp.MustCompile(`[^A-Za-z0-9._+~-]`)

// userAgent returns the User-Agent that [Options] describes, given the one that
// the config has.
func userAgent(existing string, o Options) (string, error) {
	for name, value := range map[string]string{"Program": o.Program, "Version": o.Version, "Component": o.Component} {
		if notInUserAgent.MatchString(value) {
			return "", fault.Errorf("the %s %q does not fit a User-Agent; use letters, digits and . _ + ~ -", name, value)
		}
	}
	agent, component, _ := strings.Cut(existing, " component/")
	if agent == "" || o.Program != "" || o.Version != "" {
		program := cmp.Or(o.Program, notInUserAgent.ReplaceAllString(executableName(), "-"), "unknown")
		agent = fmt.Sprintf("%s/%s (%s/%s)", program, cmp.Or(o.Version, buildVersion()), runtime.GOOS, runtime.GOARCH)
	}
	component = cmp.Or(o.Component, component)
	if component != "" {
		agent += " component/" + component
	}
	return agent, nil
}

func executableName() string {
	if len(os.Args) == 0 {
		return ""
	}
	return filepath.Base(os.Args[0])
}

// buildVersion returns the version of the program's main module.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
