// Package pods has the lab's tests that need the node. They run after the
// others, which expect a cluster without controllers.
package pods

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

func TestClientsImageHasWorkingClients(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	pod := l.Namespace().Start(lab.Template(l.ClientsImage()))
	env := []string{"env", "http_proxy=" + l.Get("TINYPROXY"), "NODE_USE_ENV_PROXY=1", "sh", "-c"}
	for _, test := range []struct{ script, want string }{
		{`curl -sS http://outside.test/`, "203.0.113.1"},
		{`wget -qO- http://outside.test/`, "203.0.113.1"},
		{`git ls-remote http://outside.test/repo.git`, "refs/heads/main"},
		{`python3 -c 'import requests; print(requests.get("http://outside.test/").text)'`, "203.0.113.1"},
		{`python3 -c 'import httpx; print(httpx.get("http://outside.test/").text)'`, "203.0.113.1"},
		{`python3 -c 'import ssl; print(len(ssl.create_default_context().get_ca_certs()) > 100)'`, "True"},
		{`node -e 'fetch("http://outside.test/").then(r => r.text()).then(console.log)'`, "203.0.113.1"},
		{`java -version`, `version "17.`},
		{`keytool -list -cacerts -storepass changeit`, "trustedCertEntry"},
		{`curl -sS --cacert /run/secrets/kubernetes.io/serviceaccount/ca.crt https://kubernetes.default.svc/readyz`, "ok"},
		{`curl -sS --noproxy '*' -m 5 http://outside.test/ || echo no direct route`, "no direct route"},
	} {
		if out, err := pod.Exec(append(env, test.script)...); err != nil || !strings.Contains(out, test.want) {
			t.Errorf("%s: want %q, got %v\n%s", test.script, test.want, err, out)
		}
	}
}

func TestDeploymentIsReachedByItsServiceName(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	ns := l.Namespace()
	ns.Kubectl(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: web
        image: %s
        command: [httpd, -f, -p, "8080", -h, /etc]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`, lab.Busybox), "create", "-f-")
	ns.Kubectl("", "expose", "deployment/web", "--port=8080")
	server := ns.AwaitDeployment("web")[0]
	image := l.BusyboxImage("curl", "/usr/bin/curl")
	client := ns.Run(lab.Template(image, "curl", "-s", "--retry", "6", "--retry-all-errors", "http://web:8080/hostname"))
	if got := client.Logs("main"); got != server.Name {
		t.Errorf("got an answer from %q, want %q", got, server.Name)
	}
}

func TestWayoutImageRunsInARestrictedPod(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	ns, image := l.Namespace(), l.WayoutImage()
	template := lab.Template(image)
	template.Spec.Containers[0].Args = []string{"version"}
	if got := ns.Run(template).Logs("main"); !strings.HasPrefix(got, "wayout ") {
		t.Errorf("the entry point printed %q", got)
	}
	commands, err := filepath.Glob(filepath.Join(lab.Root(), "cmd/*/main.go"))
	l.Check(err)
	for _, command := range commands {
		name := filepath.Base(filepath.Dir(command))
		if got := ns.Run(lab.Template(image, "/"+name, "--help")).Logs("main"); !strings.Contains(got, "Usage:") {
			t.Errorf("/%s --help printed %q", name, got)
		}
	}
}
