package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/podnet"
)

// A pluginResult is how a run of kubectl ended.
type pluginResult struct {
	stdout, stderr string
	code           int
}

// kubectlWithPlugin runs the real kubectl with the plugin installed as its docs
// say, and with no variables but those given.
func kubectlWithPlugin(l Lab, env []string, args ...string) pluginResult {
	l.Helper()
	home := l.TempDir()
	l.Check(os.Symlink(l.Plugin(), filepath.Join(home, "kubectl-wayout")))
	l.Check(os.Symlink("kubectl-wayout", filepath.Join(home, "kubectl_complete-wayout")))
	var stdout, stderr strings.Builder
	cmd := exec.Command(l.Get("KUBECTL"), args...)
	cmd.Env = append([]string{"HOME=" + home, "PATH=" + home}, env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		l.Fatal(err)
	}
	return pluginResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestPluginReachesItsServerByWayoutsRoutes(t *testing.T) {
	l := Join(t)
	direct, remote := "KUBECONFIG="+l.Path("kubeconfig-direct"), "KUBECONFIG="+l.Path("kubeconfig-remote")
	squid := "HTTPS_PROXY=" + l.Get("SQUID")
	wrongPassword := strings.Replace(squid, "lab-secret", "hunter2", 1)
	withProxyURL := filepath.Join(t.TempDir(), "kubeconfig")
	flattened := l.Kubectl("", "config", "view", "--flatten", "--kubeconfig", l.Path("kubeconfig-remote"))
	l.Check(os.WriteFile(withProxyURL, []byte(flattened), 0o600))
	name := l.Kubectl("", "config", "view", "--kubeconfig", withProxyURL, "--minify", "-o=jsonpath={.clusters[0].name}")
	l.Kubectl("", "config", "set-cluster", name, "--kubeconfig", withProxyURL, "--proxy-url", l.Get("SQUID"))

	for _, tt := range []struct {
		name    string
		env     []string
		failure string // a part of the message, or "" for success
	}{
		{"through a proxy that wants a password", []string{remote, squid}, ""},
		{"by ALL_PROXY, which kubectl ignores", []string{remote, "ALL_PROXY=" + l.Get("SQUID")}, ""},
		{"with the wrong password", []string{remote, wrongPassword}, "407"},
		{"with no proxy", []string{remote}, "api.remote.test"},
		{"a CIDR goes direct", []string{direct, squid, "NO_PROXY=10.0.0.0/24"}, ""},
		{"so does a pattern that kubectl ignores", []string{direct, squid, "NO_PROXY=10.*"}, ""},
		{"another CIDR does not", []string{direct, squid, "NO_PROXY=10.0.1.0/24"}, "403"},
		{"proxy-url outranks the variables", []string{"KUBECONFIG=" + withProxyURL, wrongPassword, "NO_PROXY=*"}, ""},
		{"no kubeconfig", nil, "no cluster is chosen"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := kubectlWithPlugin(Join(t), tt.env, "wayout", "no-proxy")
			switch {
			case strings.Contains(got.stderr, "hunter2"), strings.Contains(got.stderr, "lab-secret"):
				t.Error("a password was printed")
			case tt.failure == "" && (got.code != 0 || !strings.Contains(got.stdout, ",10.96.0.0/16")):
				t.Errorf("got %+v, want the list", got)
			case tt.failure != "" &&
				(got.code != 1 || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, tt.failure)):
				t.Errorf("got %+v, want one line with %q", got, tt.failure)
			}
		})
	}
}

func TestKubectlCompletesThePlugin(t *testing.T) {
	l := Join(t)
	env := []string{"KUBECONFIG=" + l.Path("kubeconfig-remote"), "HTTPS_PROXY=" + l.Get("SQUID")}
	for _, tt := range []struct {
		typed []string
		want  string
	}{
		{[]string{"way"}, "wayout"},
		{[]string{"wayout", "no-"}, "no-proxy"},
		{[]string{"wayout", "no-proxy", "--kubec"}, "--kubeconfig"},
		{[]string{"wayout", "no-proxy", "-n", "kube-s"}, "kube-system"},
	} {
		got := kubectlWithPlugin(l, env, append([]string{"__complete"}, tt.typed...)...)
		if !strings.Contains("\n"+got.stdout, "\n"+tt.want) {
			t.Errorf("%v: got %+v, want %s", tt.typed, got, tt.want)
		}
	}
	if got := kubectlWithPlugin(l, env, "wayout", "no-proxy", "--nonsense"); got.code != 2 {
		t.Errorf("wrong usage gave %+v", got)
	}
}

func TestNoProxyNamesWhatItMayNotRead(t *testing.T) {
	l := Join(t)
	got := kubectlWithPlugin(l, []string{"KUBECONFIG=" + l.Path("kubeconfig-direct")}, "wayout", "no-proxy", "--as=nobody")
	var unread []string
	for line := range strings.Lines(got.stderr) {
		if rest, ok := strings.CutPrefix(line, "warning: reading "); ok && strings.Contains(rest, "forbidden") {
			object, _, _ := strings.Cut(rest, ":")
			unread = append(unread, object)
		}
	}
	// This cluster has neither Calico nor OpenShift, so nothing of theirs is missed.
	want := []string{
		"Service default/kubernetes", "ServiceCIDRs", "ConfigMap kube-system/kubeadm-config", "ConfigMap kube-system/kube-proxy",
		"ConfigMap kube-system/coredns", "ConfigMap kube-system/cilium-config", "EndpointSlice default/kubernetes", "Nodes",
	}
	list := "localhost,127.0.0.1,.cluster.local,.svc," + strings.Join(podnet.Metadata, ",")
	entries := func(list string) []string { return slices.Sorted(strings.SplitSeq(strings.TrimSpace(list), ",")) }
	if diff := cmp.Diff(want, unread) + cmp.Diff(entries(list), entries(got.stdout)); diff != "" || got.code != 1 {
		t.Errorf("got %+v\n%s", got, diff)
	}
}

func TestInjectedStreamIsAdmitted(t *testing.T) {
	l := Join(t)
	namespace := l.Kubectl(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "inject-"}}`,
		"create", "-f", "-", "-o=jsonpath={.metadata.name}")
	t.Cleanup(func() { l.Kubectl("", "delete", "namespace", namespace, "--wait=false") })
	const workload = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {hostNetwork: %v, containers: [{name: main, image: a, envFrom: [{secretRef: {name: own}}]}]}
`
	file := filepath.Join(t.TempDir(), "app.yaml")
	l.Check(os.WriteFile(file, fmt.Appendf(fmt.Appendf(nil, workload, "agent", true), workload, "web", false), 0o600))

	// A new password restarts only the pods that have no relay.
	for _, step := range []struct{ password, generations string }{{"one", "1 1"}, {"one", "1 1"}, {"two", "2 1"}} {
		got := kubectlWithPlugin(l, []string{"HTTPS_PROXY=http://user:" + step.password + "@proxy.test:3128"},
			"wayout", "inject", "-f", file, "--image=wayout:1", "--trust", l.Path("bump-ca.crt"))
		if got.code != 0 {
			t.Fatal(got.stderr)
		}
		l.Kubectl(got.stdout, "apply", "-n", namespace, "--server-side", "--validate=strict", "-f", "-")
		generations := l.Kubectl("", "get", "deployments", "-n", namespace, "-o=jsonpath={.items[*].metadata.generation}")
		if diff := cmp.Diff(step.generations, generations); diff != "" {
			t.Errorf("with the password %s: %s", step.password, diff)
		}
	}
}
