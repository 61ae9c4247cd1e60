package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/test/lab"
)

func TestGuideOperator(t *testing.T) {
	l := lab.Join(t)
	const user = "svc-shares"
	l.SetSquidPassword(user, "first-password")
	keystone := l.KeystoneAdmin()
	service := keystone("POST", "/services", `{"service": {"type": "sharev2", "name": "manilav2"}}`)
	t.Cleanup(func() { keystone("DELETE", "/services/"+service, "") })
	keystone("POST", "/endpoints",
		`{"endpoint": {"service_id": "`+service+`", "interface": "public", "region_id": "RegionOne", "url": "https://outside.test/v2"}}`)

	g := l.Guide("operator.md",
		"proxy.corp.example:3128", "proxy.test:3130",
		`-e 's|([a-z-]+):latest|registry.example.com/\1:v1|'`,
		`-e 's|wayout:latest|`+l.WayoutImage()+`|' -e 's|([a-z-]+):latest|localhost/guide-\1:lab|'`)
	save := func(name, text string) { l.Check(os.WriteFile(filepath.Join(g.Dir, name), []byte(text), 0o600)) }
	save("password", "first-password\n")
	save("proxy-ca.pem", l.Read("bump-ca.crt"))
	save("cloud.conf", "[Global]\nauth-url = "+l.Get("KEYSTONE")+"\n")
	save("clouds.yaml", fmt.Sprintf(`clouds:
  openstack:
    region_name: RegionOne
    auth: {auth_url: %q, username: %q, password: %q, project_name: %q, domain_name: Default}
`, l.Get("KEYSTONE"), l.Get("KEYSTONE_USER"), l.Get("KEYSTONE_PASSWORD"), l.Get("KEYSTONE_PROJECT")))
	l.Check(os.Symlink(lab.Root(), filepath.Join(g.Dir, "wayout")))
	g.Shell("mkdir my-operator && cd my-operator && go mod init example.com/my-operator")

	g.RunTo("deploy/operator.yaml")
	for name, build := range map[string]string{
		"share-operator":    "go build",
		"wayout-csi-driver": "go build -C ../csi-driver",
		"csi-provisioner":   "go build -C testdata/prober",
	} {
		program := filepath.Join(g.Dir, name)
		g.Shell(build + " -ldflags='-s -w' -o " + program)
		l.ProgramImage("guide-"+name, program)
	}
	ns := l.NamespaceNamed("share-operator")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(ns.Kubectl("", "describe", "sharedrivers,pods"))
			l.Kubectl("", "delete", "--ignore-not-found", "namespace/"+ns.Name, "crd/sharedrivers.example.wayout.dev")
		}
	})
	await := func(what string, done func() bool) {
		t.Helper()
		for start := time.Now(); !done(); time.Sleep(200 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("waited in vain for", what)
			}
		}
	}
	generation := func() string {
		return ns.Kubectl("", "get", "deployment/shares-driver", "-o", "jsonpath={.metadata.generation}")
	}

	squid := l.Tail("access.log")
	g.RunTo("cloud-config")
	g.RunTo("save_proxy")
	login := regexp.MustCompile(`/201 POST https://keystone\.test:5000/v3/auth/tokens.*` + user)
	await("the logins of the operator and the driver", func() bool { return len(login.FindAllString(squid(), -1)) >= 2 })

	before := generation()
	l.SetSquidPassword(user, "second-password")
	save("password", "second-password\n")
	g.RunTo("kubectl delete")
	await("the relay's new password", func() bool {
		const settings = `go-template={{index .data "relay.json" | base64decode}}`
		return strings.Contains(ns.Kubectl("", "get", "secret/shares-driver-injected", "-o", settings), "second-password")
	})
	if generation() != before {
		t.Error("a new password restarted the driver")
	}

	save("proxy-ca.pem", l.Read("bump-ca.crt")+l.Read("lab-ca.crt"))
	g.Shell("save_proxy")
	await("a new CA to restart the driver", func() bool { return generation() != before })
	g.Finish()
}
