package wayout

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/wayout/wayout/"

// listPackages maps each package of the module to a field of "go list", such as
// Deps. The module's own paths are relative.
func listPackages(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	delete(packages, strings.TrimSuffix(module, "/")) // it holds only documentation
	return packages
}

func TestImportsRunOneWay(t *testing.T) {
	const (
		library   = `^(proxy|transport|credentials|kube)`
		cloudSDKs = `aws-sdk-go|smithy-go|azure-sdk|gophercloud|govmomi`
	)
	rules := []struct{ packages, except, forbidden, why string }{
		{`^proxy`, ``, `^(transport|kube|credentials)`, "proxy is the bottom layer"},
		{`^proxy$`, ``, `^proxy/`, "the packages under proxy build on it"},
		{`^transport`, ``, `^(kube|credentials)`, "transport knows only proxy"},
		{`^(proxy|transport|credentials|kube|wayouttest)`, `^transport/negotiate`, `^transport/negotiate|go-ntlmssp|jcmturner`, "only a program that imports negotiate pays for NTLM and Kerberos"},
		{`^kube$`, ``, `^kube/operand`, "operand builds on kube"},
		{`^credentials`, ``, `^(proxy|transport|kube)`, "credentials stands alone"},
		{`^wayouttest`, ``, `^[^/]*\.|` + library, "wayouttest needs only the standard library"},
		{`.`, `^(wayouttest|examples/|internal/test/)`, `^(wayouttest|internal/simnet)`, "the simulated network is not shipped"},
		{`^internal/`, `^internal/test/`, library, "the library is built from internal, and not the other way round"},
		{`.`, `^internal/test/`, `^(testing$|internal/test/)`, "test code is not shipped"},
		{`.`, `^(kube|cmd/kubectl-wayout|examples/|internal/test/)`, `^k8s\.io/`, "the command must stay small enough for an init container"},
		{`^(proxy|transport|credentials$|kube)`, ``, cloudSDKs, "a library user pays for no cloud SDK"},
		{library, ``, `spf13/cobra|k8s\.io/cli-runtime|mvdan\.cc|go-systemd`, "a library user pays for nothing that only the command needs"},
		{`.`, `^(proxy/pac$|cmd/wayout|internal/test/)`, `^proxy/pac$|dop251/goja`, "only a program that asks for PAC pays for a JavaScript engine"},
		{`.`, ``, `controller-runtime|prometheus|google\.golang\.org/grpc|github\.com/openshift`, "these belong in nested modules"},
	}
	packages := listPackages(t, "Deps")
	for _, rule := range rules {
		subject, forbidden := regexp.MustCompile(rule.packages), regexp.MustCompile(rule.forbidden)
		checked := 0
		for pkg, deps := range packages {
			if !subject.MatchString(pkg) || rule.except != "" && regexp.MustCompile(rule.except).MatchString(pkg) {
				continue
			}
			checked++
			for _, dep := range deps {
				if forbidden.MatchString(dep) {
					t.Errorf("%s links %s, but %s", pkg, dep, rule.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
}

// A package under internal is a part of the library. One that only a command
// uses belongs under that command, and one that only tests use under internal/test.
func TestInternalHoldsOnlyTheLibrarysParts(t *testing.T) {
	packages := listPackages(t, "Deps")
	used := slices.Concat(packages["kube/operand"], packages["credentials/verify"], packages["wayouttest"])
	for pkg := range packages {
		if strings.HasPrefix(pkg, "internal/") && !strings.HasPrefix(pkg, "internal/test/") && !slices.Contains(used, pkg) {
			t.Errorf("the library does not use %s; move it to the floor that does", pkg)
		}
	}
}
