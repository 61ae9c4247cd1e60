//go:build unix

package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/simnet"
)

// target is an address for documentation, which only a simulated proxy is ever asked for.
const target = "203.0.113.10"

// A secret is the data of a Secret or ConfigMap.
type secret = map[string]string

// A testPod has a relay's volumes. Its relay looks at them only when mount tells it to.
type testPod struct {
	*testing.T
	*sidecar
	dir     string
	spec    contract.Pod
	network simnet.Network

	mu     sync.Mutex
	output bytes.Buffer
}

func newPod(t *testing.T) *testPod {
	dir, err := os.MkdirTemp("", "pod") //nolint:usetesting // A socket's path has to be short.
	p := &testPod{T: t, dir: dir}
	p.check(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Cleanup(p.network.Close)
	p.check(os.MkdirAll(filepath.Join(dir, contract.StateDir), 0o700))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	p.spec = contract.Pod{Format: contract.Format, Port: free.Addr().(*net.TCPAddr).Port}
	free.Close()
	p.network.Serve(target+":80", nil, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	return p
}

func (p *testPod) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *testPod) expect(what string, got, want any) {
	p.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("%s (-want +got):\n%s\nThe log:\n%s", what, diff, p.logged())
	}
}

// Write takes the relay's log.
func (p *testPod) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *testPod) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *testPod) options() Options {
	text, err := json.Marshal(p.spec)
	p.check(err)
	return Options{Pod: string(text), Root: p.dir, Log: p}
}

// mount updates a volume as the kubelet does.
func (p *testPod) mount(dir string, data secret) {
	p.Helper()
	all := map[string][]byte{}
	for key, value := range data {
		all[key] = []byte(value)
	}
	p.check(os.MkdirAll(filepath.Join(p.dir, dir), 0o755))
	p.check(simnet.Mount(filepath.Join(p.dir, dir), all))
	if p.sidecar != nil {
		p.refresh()
	}
}

// restart starts the relay, after it has stopped any that runs.
func (p *testPod) restart() {
	p.Helper()
	if p.sidecar != nil {
		p.service.Shutdown(p.Context())
	}
	s := &sidecar{root: p.dir, log: log.New(p, "", 0)}
	p.check(s.start(p.Context(), p.options()))
	go s.service.Serve()
	p.Cleanup(func() { s.service.Shutdown(p.Context()) })
	p.sidecar = s
}

// reaches reports whether a client of the relay gets through.
func (p *testPod) reaches() bool {
	p.Helper()
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: p.service.Addr()}), DisableKeepAlives: true,
	}}
	resp, err := client.Get("http://" + target)
	p.check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	p.check(err)
	return string(body) == "reached"
}

// via returns the proxy that the relay has for a host, with its login.
func (p *testPod) via(host string) string {
	if u := p.router.Load().Route(&url.URL{Scheme: "https", Host: host}).ProxyURL(); u != nil {
		return u.String()
	}
	return "direct"
}

func (p *testPod) expectLogged(text string, times int) {
	p.Helper()
	p.expect(fmt.Sprintf("lines with %q", text), strings.Count(p.logged(), text), times)
}

func settings(proxyURL, noProxy string) string {
	return fmt.Sprintf(`{"format":1,"httpProxy":%q,"httpsProxy":%[1]q,"noProxy":%q,"unknown":true}`, proxyURL, noProxy)
}
