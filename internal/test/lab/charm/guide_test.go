package charm

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
)

// The test stands in for Juju: it gives hooks their variables, and prints the model's settings.
func TestGuideCharm(t *testing.T) {
	l, cache := lab.Join(t), t.TempDir()
	squid, intercepting := l.Get("SQUID"), l.Get("SQUID_BUMP")
	application := "guide-" + strings.ToLower(rand.Text())
	g := l.Guide("charm.md",
		"http://app:secret@proxy.corp.example:3128", intercepting, "proxy.corp.example", "proxy.test", "example.com", "outside.test",
		"10.152.183.1", "10.0.0.1", "/var/cache", cache, "GOARCH=amd64", "GOARCH="+runtime.GOARCH)
	write := func(name, content string) { l.Check(os.WriteFile(filepath.Join(g.Dir, name), []byte(content), 0o600)) }
	expect := func(command, want string) {
		t.Helper()
		if got := g.Shell(command); !strings.Contains(got, want) {
			t.Fatalf("%s printed %s, want %q", command, got, want)
		}
	}

	// The reader's charm is the example without its added line.
	l.Check(os.Symlink(lab.Root(), filepath.Join(g.Dir, "wayout")))
	g.Shell(`cp -r wayout/examples/charm/src . && grep -v UNDER_WAYOUT wayout/examples/charm/dispatch >dispatch && chmod +x dispatch`)
	g.Shell(strings.ReplaceAll(`kubectl create -n default serviceaccount APP && kubectl create -n default token APP >token &&
		kubectl create -n default rolebinding APP --clusterrole cluster-admin --serviceaccount default:APP`, "APP", application))
	write("ca.crt", l.Read("cluster-ca.crt"))
	write("model.txt", "Attribute From Value\nhttps-proxy model "+squid+"\nno-proxy model 10.0.0.0/8\n")
	g.Shell(`juju() { cat model.txt; }`)
	g.RunTo("./dispatch")
	g.Shell(`export PATH=/usr/bin:$PATH SERVICE_ACCOUNT_DIR=. KUBERNETES_SERVICE_HOST=10.0.0.1 KUBERNETES_SERVICE_PORT=6443 ` +
		`JUJU_DISPATCH_PATH=hooks/install JUJU_MODEL_NAME=default JUJU_UNIT_NAME=` + application + `/0 ` +
		`https_proxy=` + squid + ` no_proxy=10.0.0.0/8`)
	g.RunTo("proxy='")
	g.Shell("unset https_proxy no_proxy && kubectl delete -n default configmap,rolebinding,serviceaccount " + application)
	g.Shell(`sed 's/ # the added line//' wayout/examples/charm/dispatch | diff - dispatch`)

	// From here on the hook calls the outside, in a model with the juju-* settings.
	const fetch = `import httpx; print(httpx.get("https://outside.test/").text)`
	write("src/charm.py", fetch)
	hook := "env JUJU_CHARM_HTTPS_PROXY=" + intercepting
	expect("! "+hook+" UNDER_WAYOUT=1 ./dispatch", "httpx.ConnectError")
	expect("! "+hook+" ./dispatch", "CERTIFICATE_VERIFY_FAILED")
	g.RunTo("--share-password")
	expect(hook+" ./dispatch", throughProxy)
	g.Shell("export JUJU_CHARM_HTTPS_PROXY=" + intercepting) // The page's next command is the hook's.
	g.RunTo("/UNDER_WAYOUT/d")

	// A workload gets the hook's JSON, and starts once the hook has ended.
	write("src/charm.py", `import os; os.system("bin/wayout env --for curl --format json --trust proxy-ca.pem >workload.json")`)
	workload := func() env {
		g.Shell(hook + " XDG_CACHE_HOME=" + cache + " ./dispatch")
		var variables env
		l.Check(json.Unmarshal([]byte(g.Shell("cat workload.json")), &variables))
		command := "env -i"
		for name, value := range variables {
			command += fmt.Sprintf(" '%s=%s'", name, value)
		}
		expect(command+" /usr/bin/curl -qsS https://outside.test/", throughProxy)
		return variables
	}
	before := workload()
	g.Shell("cat " + l.Path("lab-ca.crt") + " >>proxy-ca.pem")
	if after := workload(); after["SSL_CERT_FILE"] == before["SSL_CERT_FILE"] {
		t.Errorf("with a new CA, the bundle is still %s", after["SSL_CERT_FILE"])
	}

	// The model has a login that the proxy no longer takes, and then the right one.
	write("src/charm.py", fetch)
	stale := strings.Replace(hook, "lab:"+l.Get("PROXY_PASSWORD"), application+":old", 1)
	expect("! "+stale+" ./dispatch 2>log && grep ^wayout: log", "407")
	expect(hook+" ./dispatch", throughProxy)

	g.Finish()
	g.Shell(`grep -v UNDER_WAYOUT wayout/examples/charm/dispatch | diff - dispatch`)
}
