package wayout

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/wayout/wayout/"

func TestImportsRunOneWay(t *testing.T) {
	const cloudSDKs = `aws-sdk-go|smithy-go|azure-sdk|gophercloud|govmomi`
	rules := []struct{ packages, except, forbidden, why string }{
		{`^proxy`, ``, `^(transport|kube|credentials)`, "proxy is the bottom layer"},
		{`^transport`, ``, `^(kube|credentials)`, "transport knows only proxy"},
		{`^kube$`, ``, `^kube/operand`, "operand builds on kube"},
		{`^credentials`, ``, `^(proxy|transport|kube)`, "credentials stands alone"},
		{`.`, `^(kube|examples/|internal/kubelet)`, `^k8s\.io/`, "the command must stay small enough for an init container"},
		{`^(proxy|transport|credentials$|kube)`, ``, cloudSDKs, "a library user pays for no cloud SDK"},
		{`.`, ``, `controller-runtime|google\.golang\.org/grpc|github\.com/openshift`, "these belong in nested modules"},
		{`^(proxy|transport|credentials|kube|cmd)`, ``, `^(testing$|internal/(testnet|kubelet|proxycases)$)`, "test code is not shipped"},
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules {
		packages, forbidden := regexp.MustCompile(rule.packages), regexp.MustCompile(rule.forbidden)
		checked := 0
		for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
			pkg, deps, _ := strings.Cut(line, " ")
			if !packages.MatchString(pkg) || rule.except != "" && regexp.MustCompile(rule.except).MatchString(pkg) {
				continue
			}
			checked++
			for dep := range strings.FieldsSeq(deps) {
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
