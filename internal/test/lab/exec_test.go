package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/simnet"
)

// A wrapper gives the words to put before a client's command, so that it
// reaches the targets by wayout's routes.
type wrapper func(l Lab, runtime string, targets []string) []string

var wrappers = map[string]wrapper{
	"exec": func(l Lab, _ string, _ []string) []string { return []string{l.Wayout(), "exec", "--"} },
	"env": func(l Lab, runtime string, targets []string) []string {
		script := `eval "$("$0" env --for ` + runtime + ` --target ` + strings.Join(targets, " --target ") + `)" && exec "$@"`
		return []string{"sh", "-c", script, l.Wayout()}
	},
}

// A program is a real client, with two shell commands. apply sends $MANIFEST to
// $OBJECT, and fetch prints $URL.
type program struct {
	name, runtime, path, apply, fetch string
}

func (l Lab) programs() []program {
	const (
		kind  = "Content-Type: application/apply-patch+yaml"
		setUp = `import os, ssl, sys
e = os.environ
trust = ssl.create_default_context(cafile=e["CA"])
body, headers = e["MANIFEST"].encode(), {"Authorization": "Bearer " + e["TOKEN"], "Content-Type": "application/apply-patch+yaml"}
`
	)
	python := func(code string) string { return "python3 -c '" + setUp + code + "'" }
	current := l.Get("CLIENTS")
	httpx := program{"httpx", "httpx", current,
		python(`import httpx; httpx.patch(e["OBJECT"], content=body, headers=headers, verify=trust).raise_for_status()`),
		python(`import httpx; print(httpx.get(e["URL"], verify=trust).text)`)}
	curl := program{"curl", "curl", current,
		`curl -qfsS --cacert "$CA" -X PATCH -H "Authorization: Bearer $TOKEN" -H '` + kind + `' -d "$MANIFEST" "$OBJECT"`,
		`curl -qfsS --cacert "$CA" "$URL"`}
	return []program{
		httpx, {"Debian's httpx", "httpx", "/usr/bin", httpx.apply, httpx.fetch},
		curl, {"Debian's curl", "curl", "/usr/bin", curl.apply, curl.fetch},
		{"wget", "wget", current,
			`wget -nv -t1 -O- --ca-certificate "$CA" --method PATCH --header "Authorization: Bearer $TOKEN" ` +
				`--header '` + kind + `' --body-data "$MANIFEST" "$OBJECT"`,
			`wget -nv -t1 -O- --ca-certificate "$CA" "$URL"`},
		{"urllib", "urllib", current,
			python(`import urllib.request as u; u.urlopen(u.Request(e["OBJECT"], body, headers, method="PATCH"), context=trust)`),
			python(`import urllib.request as u; print(u.urlopen(e["URL"], context=trust).read().decode())`)},
		{"requests", "requests", current,
			python(`import requests; requests.patch(e["OBJECT"], body, headers=headers, verify=e["CA"]).raise_for_status()`),
			python(`import requests; print(requests.get(e["URL"], verify=e["CA"]).text)`)},
		{"kubectl", "go", filepath.Dir(l.Get("KUBECTL")),
			`echo "$MANIFEST" | kubectl -s "$API" --certificate-authority "$CA" --token "$TOKEN" apply --server-side --validate=false -f -`,
			`kubectl -s "$URL" --certificate-authority "$CA" --token none get --raw /`},
	}
}

// runWith runs a command with env as its whole environment.
func runWith(dir string, env []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(slices.Clip(env), "HOME="+dir)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (l Lab) expectConfigMap(name string) {
	l.Helper()
	_, err := l.Admin().CoreV1().ConfigMaps("default").Get(l.Context(), name, metav1.GetOptions{})
	l.Check(err)
}

func (l Lab) expectLogged(log func() string, text string) {
	l.Helper()
	if !simnet.Eventually(func() bool { return strings.Contains(log(), text) }) {
		l.Errorf("the log lacks %q:\n%s", text, log())
	}
}

func freshName() string { return "applied-" + strings.ToLower(rand.Text()) }

func TestWrappedClientsFollowACIDR(t *testing.T) {
	l := Join(t)
	dir, token, api := t.TempDir(), l.adminToken(), l.Get("API_IP")
	l.Check(os.WriteFile(filepath.Join(dir, "ca.crt"), []byte(l.Read("lab-ca.crt")+l.Read("cluster-ca.crt")), 0o600))
	outside := map[string]string{
		"https://outside.test/": "200 CONNECT outside.test:443 lab",
		"http://outside.test/":  "200 GET http://outside.test/ lab",
	}
	settings := func(p program, name string) []string {
		return []string{
			"http_proxy=" + l.Get("SQUID"), "https_proxy=" + l.Get("SQUID"), "NO_PROXY=10.0.0.0/8",
			"PATH=" + p.path + ":/usr/bin:/bin", "CA=ca.crt", "TOKEN=" + token, "API=" + api,
			fmt.Sprintf("OBJECT=%s/api/v1/namespaces/default/configmaps/%s?fieldManager=lab", api, name),
			fmt.Sprintf(`MANIFEST={"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`, name),
		}
	}
	for _, p := range l.programs() {
		// The others understand this CIDR.
		if slices.Contains([]string{"httpx", "wget", "urllib"}, p.runtime) {
			t.Run(p.name+"/alone", func(t *testing.T) {
				l := Join(t)
				squid := l.Tail("access.log")
				out, err := runWith(dir, settings(p, freshName()), "sh", "-c", p.apply)
				if err == nil || !strings.Contains(out, "Forbidden") {
					t.Errorf("got %v, want Squid's refusal\n%s", err, out)
				}
				l.expectLogged(squid, "403 CONNECT 10.0.0.1:6443")
			})
		}
		for name, wrap := range wrappers {
			t.Run(p.name+"/"+name, func(t *testing.T) {
				l, object := Join(t), freshName()
				env, shell := settings(p, object), append(wrap(l, p.runtime, []string{api, "https://outside.test/"}), "sh", "-c")
				// Squid refuses the API server, and nothing else reaches the outside host.
				if out, err := runWith(dir, env, append(shell, p.apply)...); err != nil {
					t.Fatalf("applying: %v\n%s", err, out)
				}
				l.expectConfigMap(object)
				for url, logged := range outside {
					squid := l.Tail("access.log")
					out, err := runWith(dir, append(env, "URL="+url), append(shell, p.fetch)...)
					if err != nil || !strings.Contains(out, throughProxy) || strings.Contains(out, "Proxy-Authorization") {
						t.Fatalf("fetching %s: %v\n%s", url, err, out)
					}
					l.expectLogged(squid, logged)
				}
			})
		}
	}
}

func TestExecThroughEachProxy(t *testing.T) {
	l := Join(t)
	const script = `for (const url of ["http://outside.test/", "https://outside.test/"]) console.log(await (await fetch(url)).text())`
	for _, name := range []string{"SQUID_TLS", "TINYPROXY", "SOCKS"} {
		// Node speaks no SOCKS, and reads no proxy variable unless it is told to.
		out, err := runWith(t.TempDir(), []string{"ALL_PROXY=" + l.Get(name), "NODE_EXTRA_CA_CERTS=" + l.Path("lab-ca.crt")},
			l.Wayout(), "exec", "--ca-file", l.Path("lab-ca.crt"), l.Get("CLIENTS")+"/node", "--input-type=module", "-e", script)
		if err != nil || strings.Count(out, throughProxy) != 2 {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

func TestExecSaysWhySquidRefused(t *testing.T) {
	l := Join(t)
	environ := []string{"https_proxy=" + l.Get("SQUID")}
	out, err := runWith(t.TempDir(), environ, l.Wayout(), "exec", "/usr/bin/curl", "-qsS", l.Get("API_IP"))
	if err == nil || !strings.Contains(out, `add "10.0.0.1" to NO_PROXY`) || !strings.Contains(out, "response 403") ||
		strings.Contains(out, l.Get("PROXY_PASSWORD")) {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestCharmDispatch(t *testing.T) {
	l, dir := Join(t), t.TempDir()
	l.Check(os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "examples/charm"))))
	l.Check(os.RemoveAll(filepath.Join(dir, "bin")))
	l.Check(os.Symlink(filepath.Dir(l.Wayout()), filepath.Join(dir, "bin")))
	dispatch, err := os.ReadFile(filepath.Join(dir, "dispatch"))
	l.Check(err)
	for name, content := range map[string]string{
		"token": l.adminToken(), "ca.crt": l.Read("cluster-ca.crt"),
		"dispatch-before": regexp.MustCompile(`.*# the added line\n`).ReplaceAllString(string(dispatch), ""),
	} {
		l.Check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	hook := func(script, application string, settings ...string) (string, error) {
		return runWith(dir, append(settings, "PATH="+l.Get("CLIENTS")+":/usr/bin:/bin", "SERVICE_ACCOUNT_DIR=.",
			"KUBERNETES_SERVICE_HOST=10.0.0.1", "KUBERNETES_SERVICE_PORT=6443",
			"JUJU_DISPATCH_PATH=hooks/install", "JUJU_MODEL_NAME=default", "JUJU_UNIT_NAME="+application+"/0"), script)
	}

	ordinary := []string{"HTTPS_PROXY=" + l.Get("SQUID"), "NO_PROXY=10.0.0.0/8"}
	if out, err := hook("./dispatch-before", freshName(), ordinary...); err == nil || !strings.Contains(out, "ProxyError: 403 Forbidden") {
		t.Errorf("without the line: %v\n%s", err, out)
	}
	juju := []string{"JUJU_CHARM_HTTPS_PROXY=" + l.Get("SQUID"), "JUJU_CHARM_NO_PROXY=10.0.0.0/8"}
	for _, settings := range [][]string{ordinary, juju, nil} {
		application := freshName()
		if out, err := hook("./dispatch", application, settings...); err != nil {
			t.Fatalf("with %q: %v\n%s", settings, err, out)
		}
		l.expectConfigMap(application)
	}

	// httpx alone would ignore Juju's variables and go direct, so this shows that they count.
	const fetch = `import httpx; print(httpx.get("http://outside.test/").text)`
	l.Check(os.WriteFile(filepath.Join(dir, "src/charm.py"), []byte(fetch), 0o600))
	if out, err := hook("./dispatch", "fetch", "JUJU_CHARM_HTTP_PROXY="+l.Get("SQUID")); !strings.Contains(out, throughProxy) {
		t.Errorf("fetching through Juju's proxy: %v\n%s", err, out)
	}
}

func TestExecForwardsWhatNodeTunnels(t *testing.T) {
	l := Join(t)
	log := l.Tail("access.log")
	const page = "http://outside.test/sent-in-a-tunnel"
	script := `fetch("` + page + `").then(r => r.text()).then(console.log)`
	cmd := exec.Command(l.Wayout(), "exec", l.Get("CLIENTS")+"/node", "-e", script)
	cmd.Env = []string{"http_proxy=" + l.Get("SQUID_BUMP")}
	out, err := cmd.CombinedOutput()
	if err != nil || !simnet.Eventually(func() bool { return strings.Contains(log(), "/200 GET "+page) }) {
		t.Errorf("got %v\n%s\nand Squid logged\n%s", err, out, log())
	}
}
