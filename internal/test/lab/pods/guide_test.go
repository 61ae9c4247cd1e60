package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/test/lab"
)

// TestGuideCluster types the commands of docs/guide/cluster.md. It plays the owners of the workloads and of the proxy.
func TestGuideCluster(t *testing.T) {
	const user, password = "svc-cluster", `p@ss:w/rd#1,$x"%\n`
	l := lab.Join(t)
	in := newInstallation(l)
	l.SetSquidPassword(user, password)
	shop, batch := l.Namespace(), l.Namespace()
	startGuideWorkloads(in, shop)
	g := l.Guide("cluster.md", "first-secret", password,
		"registry.example.com/wayout:1", l.WayoutImage(), "registry.example.com/wayout:2", l.WayoutImage(),
		"proxy.corp.example:3128", "proxy.test:3130", "example.com", "outside.test", "shop", shop.Name, "batch", batch.Name)
	l.Check(os.WriteFile(filepath.Join(g.Dir, "app.yaml"), []byte(in.deployment("report", 1)), 0o600))
	l.Check(os.WriteFile(filepath.Join(g.Dir, "new-ca.pem"), []byte(l.Read("lab-ca.crt")), 0o600))

	// The reader's shell has a proxy of its own, which must not reach the pods. It spares the API server.
	g.Shell("export {https_proxy,HTTPS_PROXY,http_proxy,HTTP_PROXY}=http://127.0.0.1:1 {no_proxy,NO_PROXY}=10.0.0.1,api.cluster.test")

	g.RunTo("second-secret")
	for _, pod := range append(shop.AwaitDeployment("cart"), batch.AwaitDeployment("report")...) {
		in.expectRoutes(pod)
	}
	batch.Kubectl("", "scale", "deployment/report", "--replicas=0") // it has the old password

	g.RunTo("new-ca.pem")
	cart := shop.AwaitDeployment("cart")[0]
	l.SetSquidPassword(user, "second-secret")
	in.await("a running pod to use the new password", func() bool {
		cart.Touch()
		_, err := cart.Exec("curl", "-fsS", outsideHTTPS)
		return err == nil
	})

	g.RunTo("IMAGE=")
	cart = shop.AwaitDeployment("cart")[0]
	in.await("a new pod to trust both CAs", func() bool {
		cart.Touch()
		bundle, err := cart.Exec("cat", "/etc/wayout/ca/ca-bundle.crt")
		return err == nil && strings.Count(bundle, "BEGIN CERTIFICATE") == 2
	})

	g.Finish()
	for _, ns := range []lab.Namespace{shop, batch} {
		ns.Kubectl("", "rollout", "status", "deployment", "--timeout=1m")
		in.await("the last relay to go", func() bool { return !strings.Contains(ns.Kubectl("", "get", "pods", "-o=yaml"), sidecar.Name) })
		if left := ns.Kubectl("", "get", "secrets", "-o=name"); left != "" {
			t.Errorf("%s still has %s", ns.Name, left)
		}
	}
}

// startGuideWorkloads starts the three workloads that the guide's reader has.
func startGuideWorkloads(in installation, ns lab.Namespace) {
	for name, kind := range map[string]string{"web": "StatefulSet", "cart": "Deployment", "logs": "DaemonSet"} {
		template := lab.Template(in.ClientsImage())
		template.Labels = map[string]string{"app": name}
		if name == "cart" {
			template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "http://proxy.test:3130"}}
		}
		ns.Kubectl(fmt.Sprintf("apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s}\n"+
			"spec: {selector: {matchLabels: {app: %[2]s}}, template: %s}", kind, name, in.encode(template)), "apply", "-f-")
	}
	ns.Kubectl("", "rollout", "status", "deployment,statefulset,daemonset", "--timeout=2m")
}
