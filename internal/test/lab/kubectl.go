package lab

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
)

// Kubectl runs kubectl as the admin, with some standard input, and returns its output.
func (l Lab) Kubectl(stdin string, args ...string) string {
	l.Helper()
	cmd := l.kubectlCommand(args...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("kubectl %v: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (l Lab) kubectlCommand(args ...string) *exec.Cmd {
	flags := []string{"--kubeconfig", l.Path("kubeconfig-direct"), "--cache-dir", l.Path("kubectl-cache")}
	return exec.Command(l.Get("KUBECTL"), append(flags, args...)...)
}

// ApplyFile applies a manifest of the checkout, after replacing old, new pairs in it.
func (l Lab) ApplyFile(path string, replacements ...string) {
	l.Helper()
	manifest, err := os.ReadFile(filepath.Join(Root(), path))
	l.Check(err)
	l.Kubectl(strings.NewReplacer(replacements...).Replace(string(manifest)), "apply", "-f-")
}

// AsServiceAccount returns direct access with an account's rights and no more.
func (l Lab) AsServiceAccount(namespace, name string) *rest.Config {
	l.Helper()
	config := rest.AnonymousClientConfig(l.Kubeconfig("direct"))
	config.BearerToken = l.Kubectl("", "-n", namespace, "create", "token", name)
	return config
}

// InstallOpenShiftProxy adds OpenShift's Proxy type until the test ends.
func (l Lab) InstallOpenShiftProxy() {
	l.Helper()
	l.ApplyFile("internal/test/lab/testdata/proxy-crd.yaml")
	l.Cleanup(func() { l.Kubectl("", "delete", "--ignore-not-found", "crd/proxies.config.openshift.io") })
	l.Kubectl("", "wait", "--for=condition=Established", "crd/proxies.config.openshift.io")
}

// SetOpenShiftProxy sets the status of Proxy/cluster. Its spec is wrong on purpose.
func (l Lab) SetOpenShiftProxy(httpsProxy, noProxy string) {
	l.Helper()
	l.Kubectl(`{"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "metadata": {"name": "cluster"}, `+
		`"spec": {"httpsProxy": "http://spec.test"}}`, "apply", "-f-")
	patch, err := json.Marshal(map[string]map[string]string{
		"status": {"httpProxy": httpsProxy, "httpsProxy": httpsProxy, "noProxy": noProxy},
	})
	l.Check(err)
	l.Kubectl("", "patch", "proxy/cluster", "--subresource=status", "--type=merge", "-p", string(patch))
}

// EnsureNamespace makes a namespace unless it exists.
func (l Lab) EnsureNamespace(name string) {
	l.Helper()
	l.Kubectl(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`, "apply", "-f-")
}
