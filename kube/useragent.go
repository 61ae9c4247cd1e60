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
)

var notToken = regexp.MustCompile(`[^A-Za-z0-9._+~-]`)

func userAgent(existing string, o Options) (string, error) {
	for name, value := range map[string]string{"Program": o.Program, "Version": o.Version, "Component": o.Component} {
		if notToken.MatchString(value) {
			return "", fmt.Errorf("the %s %q does not fit a User-Agent; use letters, digits and . _ + ~ -", name, value)
		}
	}
	agent, component, _ := strings.Cut(existing, " component/")
	if agent == "" || o.Program != "" || o.Version != "" {
		program := cmp.Or(o.Program, notToken.ReplaceAllString(executable(), "-"), "unknown")
		agent = fmt.Sprintf("%s/%s (%s/%s)", program, cmp.Or(o.Version, buildVersion()), runtime.GOOS, runtime.GOARCH)
	}
	if component = cmp.Or(o.Component, component); component != "" {
		agent += " component/" + component
	}
	return agent, nil
}

func executable() string {
	if len(os.Args) == 0 {
		return ""
	}
	return filepath.Base(os.Args[0])
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
