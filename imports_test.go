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
		engines   = `(cluster|inject)$`
		cloudSDKs = `aws-sdk-go|smithy-go|azure-sdk|gophercloud|govmomi`
	)
	rules := []struct{ why, packages, except, forbidden string }{
		{why: "proxy is the bottom layer", packages: `^proxy`, forbidden: `^(transport|kube|credentials)`},
		{why: "the packages under proxy build on it", packages: `^proxy$`, forbidden: `^proxy/`},
		{why: "transport knows only proxy", packages: `^transport`, forbidden: `^(kube|credentials)`},
		{why: "operand builds on kube", packages: `^kube$`, forbidden: `^kube/operand`},
		{why: "credentials stands alone", packages: `^credentials`, forbidden: `^(proxy|transport|kube)`},
		{
			why:      "the library is built from internal, and not the other way round",
			packages: `^internal/`, except: `^internal/(test/|` + engines + `)`, forbidden: library,
		},
		{why: "the engines know only proxy", packages: `^internal/` + engines, forbidden: `^(transport|kube|credentials)`},
		{why: "the plugin injects by the engine", packages: `^cmd/`, forbidden: `^kube/operand`},
		{
			why:      "the command must stay small enough for an init container",
			packages: `.`, except: `^(kube|cmd/kubectl-wayout|examples/|internal/(test/|` + engines + `))`, forbidden: `^k8s\.io/`,
		},
		{why: "an operator pays only for the types that it uses", packages: `^kube$`, forbidden: `^k8s\.io/api/`},
		{
			why:      "only a program that checks AWS pays for a cloud SDK",
			packages: `.`, except: `^(credentials/verify/aws$|cmd/wayout|internal/test/)`, forbidden: cloudSDKs,
		},
		{
			why:      "only a program that imports negotiate pays for NTLM and Kerberos",
			packages: library, except: `^transport/negotiate`, forbidden: `^transport/negotiate|go-ntlmssp|jcmturner`,
		},
		{
			why:      "only a program that asks for PAC pays for a JavaScript engine",
			packages: `.`, except: `^(proxy/pac$|cmd/wayout|internal/test/)`, forbidden: `^proxy/pac$|dop251/goja`,
		},
		{
			why:      "a library user pays for nothing that only a command needs",
			packages: library, forbidden: `spf13/cobra|k8s\.io/cli-runtime|mvdan\.cc|go-systemd`,
		},
		{why: "wayouttest needs only the standard library", packages: `^wayouttest`, forbidden: `^[^/]*\.|` + library},
		{
			why:      "the simulated network is not shipped",
			packages: `.`, except: `^(wayouttest|examples/|internal/test/)`, forbidden: `^(wayouttest|internal/simnet)`,
		},
		{why: "test code is not shipped", packages: `.`, except: `^internal/test/`, forbidden: `^(testing$|internal/test/)`},
		{
			why:      "these belong in nested modules",
			packages: `.`, forbidden: `controller-runtime|prometheus|google\.golang\.org/grpc|github\.com/openshift`,
		},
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

// go mod tidy follows the tests of every package that a program imports, so what
// they need ends up in that program's go.sum.
func TestTestsAddNoHeavyModuleToAnImporter(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-test", "./proxy", "./transport", "./kube").Output()
	if err != nil {
		t.Fatal(err)
	}
	if heavy := regexp.MustCompile(`.*(jcmturner|go-ntlmssp|dop251|aws-sdk-go).*`).Find(out); heavy != nil {
		t.Errorf("a test imports %s", heavy)
	}
}
