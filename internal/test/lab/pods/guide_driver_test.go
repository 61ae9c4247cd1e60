package pods

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

func TestGuideDriver(t *testing.T) {
	l := lab.Join(t)
	ns := l.Namespace()
	l.Kubectl("", "label", "--overwrite", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=baseline")

	admin := l.KeystoneAdmin()
	name := "t" + strings.ToLower(rand.Text()[:8]) // the lab outlives a test run
	user := "/users/" + admin("POST", "/users", fmt.Sprintf(`{"user": {"name": %q, "password": "first-password"}}`, name))
	defer admin("DELETE", user, "")
	project := "/projects/" + admin("POST", "/projects", fmt.Sprintf(`{"project": {"name": %q}}`, name))
	defer admin("DELETE", project, "")
	role := "/roles/" + admin("POST", "/roles", fmt.Sprintf(`{"role": {"name": %q}}`, name))
	defer admin("DELETE", role, "")
	admin("PUT", project+user+role, "")

	g := l.Guide("driver.md",
		"http://alice:proxy-password@proxy.corp.example:3128", l.Get("SQUID_BUMP"),
		"keystone.example.com", "keystone.test",
		"api.cluster.example", "10.0.0.1",
		"registry.example.com/wayout:1", l.WayoutImage(),
		"csi-user", name,
		"project_name: storage", "project_name: "+name,
		"$(go env GOPATH)/bin", "$GOBIN",
	)
	g.Shell(fmt.Sprintf(`ln -s %q wayout && export GOBIN="$PWD/bin"`, lab.Root()))
	g.Shell(`cp "$KUBECONFIG" kubeconfig && export KUBECONFIG="$PWD/kubeconfig"`)
	g.Shell(`kubectl config set-context --current --namespace ` + ns.Name)
	g.RunTo("# fails")
	admin("PATCH", user, `{"user": {"password": "second-password"}}`)
	g.Finish()
}
