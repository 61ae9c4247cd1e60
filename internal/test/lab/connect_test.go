package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// startSSHD serves ssh at outside.test:2222 until the test ends. It returns a
// directory whose ssh_config logs in there, with "wayout connect" as the only way.
func (l Lab) startSSHD() string {
	l.Helper()
	dir := l.TempDir()
	write := func(name, text string) { l.Check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	out, err := runWith(dir, []string{"PATH=/usr/bin:/bin"}, "sh", "-ec",
		`for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done; echo "* $(cat host.pub)" >known_hosts`)
	if err != nil {
		l.Fatalf("making keys: %v\n%s", err, out)
	}
	write("passwd", "guest:x:1000:1000::"+dir+":/bin/sh\n")
	write("sshd_config", "ListenAddress 203.0.113.10:2222\nHostKey "+dir+"/host\n"+
		"AuthorizedKeysFile user.pub\nStrictModes no\nPidFile none\n")
	write("ssh_config", "User guest\nPort 2222\nIdentityFile user\nUserKnownHostsFile known_hosts\nBatchMode yes\n"+
		"ProxyCommand "+l.Wayout()+" connect %h %p\n")

	// As root, sshd wants an account and a directory of the host's. So it is shown
	// another uid, and a passwd file of its own.
	sshd := exec.Command("nsenter", "--net", "--target", strings.Fields(l.Read("pids/ns-outside"))[0], "unshare", "--mount", "sh", "-ec",
		`mount --bind passwd /etc/passwd; exec unshare --map-user=1000 --map-group=1000 /usr/sbin/sshd -D -e -f "$PWD/sshd_config" 2>log`)
	sshd.Dir, sshd.Stderr = dir, os.Stderr
	l.Check(sshd.Start())
	l.Cleanup(func() {
		l.Check(sshd.Process.Kill())
		_ = sshd.Wait() // it reports the kill
	})
	l.expectLogged(func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "log")) // it may not exist yet
		return string(text)
	}, "Server listening")
	return dir
}

func TestSSHReachesAServerByConnect(t *testing.T) {
	l := Join(t)
	dir := l.startSSHD()
	ssh := "ssh -F ssh_config"
	for _, tt := range []struct{ name, proxy, ssh, logged string }{
		{"Squid", "SQUID", ssh, "200 CONNECT outside.test:2222 lab"},
		{"inside exec", "SQUID", l.Wayout() + " exec " + ssh, "200 CONNECT outside.test:2222 lab"},
		{
			"Squid over TLS", "SQUID_TLS",
			fmt.Sprintf("%s -o 'ProxyCommand %s connect --ca-file %s %%h %%p'", ssh, l.Wayout(), l.Path("lab-ca.crt")),
			"200 CONNECT outside.test:2222 lab",
		},
		{"tinyproxy", "TINYPROXY", ssh, ""},
		{"SOCKS5", "SOCKS", ssh, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			l := Join(t)
			log := l.Tail("access.log")
			// The server sees the proxy as its peer, and 4 MiB come back unchanged.
			out, err := runWith(dir, []string{"PATH=/usr/bin:/bin", "https_proxy=" + l.Get(tt.proxy)}, "sh", "-ec",
				`head -c 4M /dev/urandom >sent; `+tt.ssh+` outside.test 'echo "${SSH_CLIENT%% *}" >&2; cat' <sent >received; `+
					`cmp sent received`)
			if err != nil || out != "203.0.113.1\n" {
				t.Fatalf("%v\n%s", err, out)
			}
			if tt.logged != "" {
				l.expectLogged(log, tt.logged)
			}
		})
	}

	for _, tt := range []struct{ name, proxy, args, want string }{
		{"no proxy", "", "outside.test", "if this network needs a proxy"},
		{"wrong password", "http://lab:" + l.Get("PROXY_PASSWORD") + "x@proxy.test:3128", "outside.test", "proxy-auth: "},
		{"refused port", l.Get("SQUID"), "-p 22 api.cluster.test", "offers ssh there"},
	} {
		out, err := runWith(dir, []string{"PATH=/usr/bin:/bin", "https_proxy=" + tt.proxy}, "sh", "-c", ssh+" "+tt.args+" true")
		if err == nil || !strings.Contains(out, tt.want) || strings.Contains(out, l.Get("PROXY_PASSWORD")) {
			t.Errorf("%s: %v, want %q and no password in:\n%s", tt.name, err, tt.want, out)
		}
	}
}

// Python's client sends no password to a proxy, so it relies on the relay knowing its own user.
func TestKubernetesClientsReachARemoteAPIServerUnderExec(t *testing.T) {
	l := Join(t)
	const python = `
import sys
from kubernetes import client, config
config.load_kube_config()
client.CoreV1Api().create_namespaced_config_map("default", {"metadata": {"name": sys.argv[1]}})
`
	// Debian's release reads no variables, so it has to be given the proxy.
	const oldPython = `
import os, sys
from kubernetes import client, config
settings = client.Configuration()
config.load_kube_config(client_configuration=settings)
settings.proxy = os.environ["https_proxy"]
client.CoreV1Api(client.ApiClient(settings)).create_namespaced_config_map("default", {"metadata": {"name": sys.argv[1]}})
`
	dir := t.TempDir()
	l.Check(os.MkdirAll(filepath.Join(dir, "chart/templates"), 0o700))
	l.Check(os.WriteFile(filepath.Join(dir, "chart/Chart.yaml"), []byte("{apiVersion: v2, name: chart, version: 1.0.0}"), 0o600))
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"
	l.Check(os.WriteFile(filepath.Join(dir, "chart/templates/map.yaml"), []byte(manifest), 0o600))
	env := []string{"PATH=/usr/bin:/bin", "KUBECONFIG=" + l.Path("kubeconfig-remote"), "https_proxy=" + l.Get("SQUID")}

	// Each client makes a ConfigMap whose name is its last argument.
	for client, command := range map[string][]string{
		"python":          {l.Get("KUBE_PYTHON"), "-c", python},
		"Debian's python": {"/usr/bin/python3", "-c", oldPython},
		"kubectl":         {l.Get("KUBECTL"), "create", "configmap"},
		"helm":            {"sh", "-c", `"$0" install "$1" ./chart`, l.Get("HELM")},
	} {
		t.Run(client, func(t *testing.T) {
			l := Join(t)
			log, name := l.Tail("access.log"), freshName()
			if out, err := runWith(dir, env, slices.Concat([]string{l.Wayout(), "exec", "--"}, command, []string{name})...); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			l.expectConfigMap(name)
			l.expectLogged(log, "200 CONNECT api.remote.test:6443 lab")
		})
	}
}

// The API server's name is in no list, and Squid refuses it. Only its address is covered.
func TestResolveLetsACIDRCoverAName(t *testing.T) {
	l := Join(t)
	env := []string{
		"PATH=" + filepath.Dir(l.Wayout()) + ":/usr/bin:/bin", "https_proxy=" + l.Get("SQUID"), "no_proxy=10.0.0.0/8",
		"API=https://api.cluster.test:6443/version", "CA=" + l.Path("cluster-ca.crt"), "LAB_CA=" + l.Path("lab-ca.crt"),
		"BY_NAME=" + l.tempFile("kubeconfig", strings.ReplaceAll(l.Read("kubeconfig-remote"), "api.remote.test", "api.cluster.test")),
	}
	for _, tt := range []struct{ command, with, without string }{
		{`wayout exec $FLAG curl -qsS --cacert $CA $API`, "gitVersion", "403"},
		{`wayout exec $FLAG curl -qsS --cacert $LAB_CA https://outside.test/`, `"203.0.113.1"`, `"203.0.113.1"`},
		{`printf 'GET / HTTP/1.0\n\n' | wayout connect $FLAG api.cluster.test 6443`, "HTTPS server", "403"},
		{`printf 'GET / HTTP/1.0\n\n' | wayout exec $FLAG wayout connect api.cluster.test 6443`, "HTTPS server", "403"},
		{
			`wayout explain $FLAG $API`,
			"wayout    direct (no_proxy entry \"10.0.0.0/8\")\n            resolves to [10.0.0.1]", "wayout    through",
		},
		{`wayout explain $FLAG nowhere.test`, "wayout    through", "wayout    through"},
		{`wayout doctor $FLAG --ca-file $CA $API`, `200 OK, direct (no_proxy entry "10.0.0.0/8" covers its address)`, "403"},
		{`KUBECONFIG=$BY_NAME wayout doctor $FLAG`, "api-server-proxied", "api-server-proxied"}, // kubectl looks up no name.
		{
			`no_proxy=203.0.113.0/24 wayout doctor $FLAG --ca-file $LAB_CA outside.test`,
			`only the proxy works, but "203.0.113.0/24"`, "200 OK, through",
		},
	} {
		for flag, want := range map[string]string{"--resolve": tt.with, "": tt.without} {
			out, err := runWith(t.TempDir(), append(slices.Clip(env), "FLAG="+flag), "sh", "-c", tt.command)
			if !strings.Contains(out, want) {
				t.Errorf("%s with FLAG=%s: %v, want %q in:\n%s", tt.command, flag, err, want, out)
			}
		}
	}
}
