package pods

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/test/lab"
)

// helmPlugin makes inject a post-renderer of Helm 4, as its --help says.
const helmPlugin = `apiVersion: v1
type: postrenderer/v1
name: wayout
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: kubectl-wayout
      args: [inject]
`

// An injectShell runs helm, kubectl and the plugin as an administrator would,
// in a directory and a namespace of its own.
type injectShell struct {
	lab.Lab
	ns         lab.Namespace
	dir, proxy string
}

func newInjectShell(l lab.Lab) *injectShell {
	return &injectShell{Lab: l, ns: l.Namespace(), dir: l.TempDir(), proxy: l.Get("SQUID_BUMP")}
}

func (s *injectShell) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	s.Check(os.WriteFile(path, []byte(text), 0o600))
}

func (s *injectShell) try(script string) (string, error) {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + strings.Join([]string{
			filepath.Dir(s.Plugin()), filepath.Dir(s.Get("HELM")), filepath.Dir(s.Get("KUBECTL")), os.Getenv("PATH"),
		}, ":"),
		"HOME=" + s.dir, "KUBECONFIG=" + s.Path("kubeconfig-direct"), "NS=" + s.ns.Name, "CA=" + s.Path("bump-ca.crt"),
		"HTTPS_PROXY=" + s.proxy, "NO_PROXY=.svc,.cluster.local,.cluster.test,10.0.0.0/8",
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *injectShell) run(script string) string {
	s.Helper()
	out, err := s.try(script)
	if err != nil {
		s.Fatalf("%s: %v\n%.3000s", script, err, out)
	}
	return out
}

// deployment returns the manifest of a Deployment that has curl.
func (s *injectShell) deployment(name string, replicas int) string {
	template := lab.Template(s.ClientsImage())
	template.Labels = map[string]string{"app": name}
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: %s\n"+
		"spec:\n  replicas: %d\n  selector: {matchLabels: {app: %[1]q}}\n  template: %[3]s\n",
		name, replicas, s.encode(template))
}

func (s *injectShell) encode(template corev1.PodTemplateSpec) []byte {
	text, err := json.Marshal(template)
	s.Check(err)
	return text
}

// expectOutside checks that a Deployment's pod gets out, and returns its name.
func (s *injectShell) expectOutside(deployment string) string {
	s.Helper()
	pod := s.ns.AwaitDeployment(deployment)[0]
	if out, err := pod.Exec("sh", "-c", outsideClients["curl"]); err != nil || !strings.Contains(out, "outside.test") {
		s.Errorf("curl in %s: %v\n%s", pod.Name, err, out)
	}
	return pod.Name
}

func TestInjectAsHelmPostRenderer(t *testing.T) {
	s := newInjectShell(lab.Join(t))
	s.write("plugin/plugin.yaml", helmPlugin)
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	s.write("chart/templates/web.yaml", s.deployment("{{ .Release.Name }}-web", 1))
	// Ten workloads and a hook must fit into Helm's record of the release.
	for i := range 9 {
		s.write(fmt.Sprintf("chart/templates/idle%d.yaml", i), s.deployment(fmt.Sprint("{{ .Release.Name }}-idle", i), 0))
	}
	// The hook runs before any ordinary object exists, and fails unless it gets out.
	hook := lab.Template(s.ClientsImage(), "sh", "-c", outsideClients["curl"])
	hook.Spec.RestartPolicy = corev1.RestartPolicyNever
	s.write("chart/templates/hook.yaml", fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-3"}
spec:
  backoffLimit: 0
  template: %s
`, s.encode(hook)))

	const helm = `helm -n "$NS" upgrade --install --timeout 90s --post-renderer wayout --post-renderer-args "--trust=$CA" `
	s.run("helm plugin install ./plugin")
	squidLog := s.Tail("access.log")
	s.run(helm + "one ./chart")
	first := s.expectOutside("one-web")
	if log := squidLog(); !strings.Contains(log, " 3130 ") || !strings.Contains(log, "https://outside.test/outside.test") {
		t.Errorf("the intercepting Squid saw no request:\n%s", log)
	}

	s.run(helm + "one ./chart")
	got := s.ns.Kubectl("", "get", "deployment/one-web", "-o=jsonpath={.metadata.generation}")
	if got != "1" || s.expectOutside("one-web") != first {
		t.Errorf("an upgrade with no change gave generation %s, or a new pod", got)
	}

	// A second release comes and goes, and leaves the first one's Secret alone.
	s.run(helm + "two ./chart")
	s.expectOutside("two-web")
	s.run(`helm -n "$NS" uninstall two`)
	if got := s.ns.Kubectl("", "get", "secrets", "-l=wayout.dev/companion", "-o=name"); got != "secret/one-idle0-deployment-wayout" {
		t.Errorf("the Secrets left are %q", got)
	}

	// Squid knows one password, so the hook would fail with the new one.
	s.proxy = strings.Replace(s.proxy, "lab-secret", "changed", 1)
	s.run(helm + "--no-hooks one ./chart")
	pod := s.ns.AwaitDeployment("one-web")[0]
	if out, _ := pod.Exec("printenv", "HTTPS_PROXY"); pod.Name == first || !strings.Contains(out, ":changed@") {
		t.Errorf("the pod %s did not get the new password", pod.Name)
	}
	out := s.ns.Kubectl("", "get", "deployments,pods,jobs", "-o=yaml")
	if strings.Contains(out, "lab-secret") || strings.Contains(out, ":changed@") {
		t.Error("a workload shows the password")
	}
}

func TestInjectAfterKustomize(t *testing.T) {
	s := newInjectShell(lab.Join(t))
	s.write("web.yaml", s.deployment("web", 1))
	s.write("kustomization.yaml", "resources: [web.yaml]\nnamePrefix: shop-\nnamespace: "+s.ns.Name+"\n")
	const advice = "kubectl apply --server-side"

	// With no CA the output fits a plain apply, and there is no advice.
	if out := s.run("kubectl kustomize . | kubectl wayout inject | kubectl apply -f -"); strings.Contains(out, advice) {
		t.Errorf("needless advice:\n%s", out)
	}

	// With one it does not fit, and the advice works.
	const inject = `kubectl kustomize . | kubectl wayout inject --trust "$CA" | `
	out, err := s.try(inject + "kubectl apply --dry-run=server -f -")
	if err == nil || !strings.Contains(out, advice) || !strings.Contains(out, "may not be more than 262144 bytes") {
		t.Errorf("a plain apply gave %v:\n%.1000s", err, out)
	}
	s.run(inject + advice + " -f -")
	s.expectOutside("shop-web")
	s.run(inject + "kubectl diff --server-side -f -")

	// What the API server gives back, with its defaults, needs no change either.
	s.run(`kubectl -n "$NS" get secrets,deployments -o json > live.json; ` +
		`kubectl wayout inject --trust "$CA" -f live.json | cmp - live.json`)
}

func TestInjectFromCluster(t *testing.T) {
	s := newInjectShell(lab.Join(t))
	s.write("web.yaml", s.deployment("web", 1))
	s.EnsureNamespace("wayout-system")
	s.Kubectl("", "-n=wayout-system", "create", "secret", "generic", "wayout-proxy",
		"--from-literal=HTTPS_PROXY="+s.proxy, "--from-file=ca-bundle.crt="+s.Path("bump-ca.crt"))
	t.Cleanup(func() { s.Kubectl("", "-n=wayout-system", "delete", "secret/wayout-proxy") })

	s.proxy = ""
	out := s.run(`kubectl wayout inject --from-cluster -f web.yaml | kubectl -n "$NS" apply --server-side -f -`)
	if strings.Contains(out, "NO_PROXY lacks") {
		t.Errorf("the cluster's own list got a warning:\n%s", out)
	}
	s.expectOutside("web")
}
