//go:build lab

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

const labScript = "../../internal/test/lab/lab.sh"

// A lab is the running lab of internal/test/lab/README.md. That module is not
// imported, as its cloud SDKs would end up in the go.mod that people copy.
type lab struct {
	*testing.T
	dir string
	env map[string]string // without the prefix LAB_
}

func joinLab(t *testing.T) lab {
	l := lab{t, os.Getenv("LAB_DIR"), map[string]string{}}
	hosts, _ := os.ReadFile("/etc/hosts")
	if l.dir == "" || !bytes.Contains(hosts, []byte("api.cluster.test")) {
		t.Fatal("not inside the lab; run: make lab")
	}
	for line := range strings.Lines(l.read("env")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		l.env[strings.TrimPrefix(name, "LAB_")] = value
	}
	return l
}

func (l lab) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l lab) read(name string) string {
	l.Helper()
	data, err := os.ReadFile(l.path(name))
	l.check(err)
	return string(data)
}

func (l lab) run(stdin, name string, args ...string) string {
	l.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// pipe runs kubectl as the admin, by default in the operator's namespace.
func (l lab) pipe(stdin string, args ...string) string {
	l.Helper()
	flags := []string{"--kubeconfig", l.path("kubeconfig-direct"), "--cache-dir", l.path("kubectl-cache"), "-n", program}
	return l.run(stdin, l.env["KUBECTL"], append(flags, args...)...)
}

func (l lab) kubectl(args ...string) string { l.Helper(); return l.pipe("", args...) }

func (l lab) get(object, path string) string {
	l.Helper()
	return l.kubectl("get", object, "--ignore-not-found", "-o", "jsonpath="+path)
}

// await allows far less than the operator waits between passes, so only an event can satisfy it.
func (l lab) await(object, path, want string) {
	l.Helper()
	l.awaitValue(object+"'s "+path, want, func() string { return l.get(object, path) })
}

func (l lab) awaitValue(name, want string, get func() string) {
	l.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for got := get(); got != want; got = get() {
		if time.Now().After(deadline) {
			l.Fatalf("%s is %q, want %q", name, got, want)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// apply creates a manifest's objects until the test ends.
func (l lab) apply(file string) {
	l.Helper()
	l.Cleanup(func() { l.kubectl("delete", "--ignore-not-found", "--wait=false", "-f", file, "-n", "") })
	l.kubectl("apply", "--warnings-as-errors", "-f", file, "-n", "")
}

// removeNamespace does the work of the namespace controller, which runs only with the node.
func (l lab) removeNamespace(name string) {
	l.kubectl("delete", "-n", name, "--all", "deployments,secrets,configmaps")
	l.kubectl("delete", "--ignore-not-found", "--wait=false", "namespace", name)
	l.pipe(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`,
		"replace", "--raw", "/api/v1/namespaces/"+name+"/finalize", "-f-")
}

// offerShares lists a sharev2 service in Keystone's catalogue until the test ends.
func (l lab) offerShares() {
	l.run("", labScript, "await", "keystone")
	rules, err := proxy.Config{HTTPSProxy: l.env["TINYPROXY"]}.Compile()
	l.check(err)
	route, err := transport.New(proxy.NewRouter(rules), transport.Options{CAFiles: []string{l.path("lab-ca.crt")}})
	l.check(err)
	var token string
	call := func(method, path, body string) (serviceID string) {
		request, err := http.NewRequestWithContext(context.Background(), method, l.env["KEYSTONE"]+path, strings.NewReader(body))
		l.check(err)
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Auth-Token": {token}}
		response, err := (&http.Client{Transport: route, Timeout: time.Minute}).Do(request)
		l.check(err)
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			l.Fatalf("%s %s: %s", method, path, response.Status)
		}
		if token == "" {
			token = response.Header.Get("X-Subject-Token")
		}
		var reply struct{ Service struct{ ID string } }
		_ = json.NewDecoder(response.Body).Decode(&reply) // a deletion has no body
		return reply.Service.ID
	}
	call(http.MethodPost, "/auth/tokens", fmt.Sprintf(`{"auth": {
		"identity": {"methods": ["password"], "password": {"user": {"name": %q, "password": %q, "domain": {"name": "Default"}}}},
		"scope": {"project": {"name": %q, "domain": {"name": "Default"}}}}}`,
		l.env["KEYSTONE_USER"], l.env["KEYSTONE_PASSWORD"], l.env["KEYSTONE_PROJECT"]))
	id := call(http.MethodPost, "/services", `{"service": {"type": "sharev2", "name": "manilav2"}}`)
	l.Cleanup(func() { call(http.MethodDelete, "/services/"+id, "") }) // and so its endpoint
	call(http.MethodPost, "/endpoints",
		`{"endpoint": {"service_id": "`+id+`", "interface": "public", "region_id": "RegionOne", "url": "https://outside.test/v2"}}`)
}

func (l lab) buildOperator() string {
	binary := filepath.Join(l.TempDir(), program)
	l.run("", "go", "build", "-ldflags=-s -w", "-o", binary, ".")
	return binary
}

// startOperator runs the binary as its pod would: with its account's token and
// no proxy variables. It ends at stop, or with the test.
func (l lab) startOperator(binary string) (log func() string, stop func()) {
	dir := l.TempDir()
	kubeconfig, logFile := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "log")
	config, err := clientcmd.LoadFromFile(l.path("kubeconfig-direct"))
	l.check(err)
	l.check(clientcmd.ResolveLocalPaths(config))
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: l.kubectl("create", "token", program)}
	}
	l.check(clientcmd.WriteToFile(*config, kubeconfig))

	out, err := os.Create(logFile)
	l.check(err)
	defer out.Close()
	ctx, cancel := context.WithCancel(l.Context())
	cmd := exec.CommandContext(ctx, binary, "--grace=1s")
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "KUBERNETES_SERVICE_HOST=10.0.0.1", "KUBERNETES_SERVICE_PORT=6443"}
	cmd.Stdout, cmd.Stderr = out, out
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	l.check(cmd.Start())
	log = func() string {
		text, err := os.ReadFile(logFile)
		l.check(err)
		return string(text)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // after a signal, its error is the context's
	})
	l.Cleanup(func() {
		stop()
		if !cmd.ProcessState.Success() || l.Failed() {
			l.Errorf("the operator ended with %v, and logged:\n%s", cmd.ProcessState, log())
		}
	})
	return log, stop
}
