package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	testnet "github.com/wayout/wayout/internal/simnet"
)

// Every password in these tests has this prefix, so that a leak can be found.
const secret = "hunter2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mount updates a directory as the kubelet does.
func mount(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	data := map[string][]byte{}
	for name, content := range files {
		data[name] = []byte(content)
	}
	must(t, testnet.Mount(dir, data))
}

func mountFile(t *testing.T, path, content string) {
	t.Helper()
	mount(t, filepath.Dir(path), map[string]string{filepath.Base(path): content})
}

func setProxy(t *testing.T, url string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HTTPS_PROXY", url)
	t.Setenv("HTTP_PROXY", url)
}

// socketPath avoids t.TempDir, whose paths can be too long for a socket.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "csi")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "csi.sock")
}

func newOptions(t *testing.T) options {
	return options{
		endpoint:    "unix://" + socketPath(t),
		cloudConfig: filepath.Join(t.TempDir(), "config"),
		credsPath:   t.TempDir(),
		caFile:      filepath.Join(t.TempDir(), "ca.crt"),
	}
}

// A site is the stand-ins behind a proxy, all on loopback, and the files that lead to them.
type site struct {
	options
	keystone *keystone
	manila   *manila
	proxy    *testnet.Proxy
	proxyAt  string
	ca       atomic.Pointer[testnet.CA]
	hangUp   []func()
}

const cloudConf = "[Global]\nauth-url = https://keystone.test:5000/v3\nregion = RegionOne\ntenant-name = demo\ndomain-name = Default\n"

func newSite(t *testing.T, deny ...string) *site {
	s := &site{options: newOptions(t), keystone: &keystone{manila: "https://manila.test:8786/v2"}}
	s.manila = newManila(s.keystone.valid)
	s.keystone.setPassword(secret)
	s.ca.Store(testnet.NewCA("first"))
	secure := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return s.ca.Load().Server("keystone.test", "manila.test", "internal.test"), nil
	}}
	network := &testnet.Network{}
	t.Cleanup(network.Close)
	s.hangUp = []func(){
		network.Serve("keystone.test:5000", secure, s.keystone).CloseClientConnections,
		network.Serve("manila.test:8786", secure, s.manila).CloseClientConnections,
	}
	network.Serve("internal.test:8786", secure, s.manila)
	s.proxy = &testnet.Proxy{Network: network, Deny: deny, Allow: func(login string) bool { return login == "csi:"+secret+"-proxy" }}
	s.proxyAt = s.proxy.Start("proxy.test:3128")
	setProxy(t, "http://csi:"+secret+"-proxy@"+s.proxyAt)
	mountFile(t, s.cloudConfig, cloudConf)
	mountFile(t, s.caFile, string(s.ca.Load().PEM))
	s.mountPassword(t, secret)
	return s
}

func (s *site) mountPassword(t *testing.T, password string) {
	mount(t, s.credsPath, map[string]string{"OS_USERNAME": "csi", "OS_PASSWORD": password})
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// A driver is a running plug-in, as a sidecar sees it.
type driver struct {
	csi.IdentityClient
	csi.ControllerClient
	log  logBuffer
	stop func()
}

// start runs the plug-in. Each error is logged, so a search of the log for secrets covers both.
func start(t *testing.T, o options, secrets ...string) *driver {
	t.Helper()
	d := &driver{}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx, o, slog.New(slog.NewTextHandler(&d.log, nil))) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		for _, hidden := range append(secrets, secret) {
			if strings.Contains(d.log.String(), hidden) {
				t.Errorf("the log shows a secret:\n%s", &d.log)
			}
		}
	})
	t.Cleanup(d.stop)
	if !testnet.Eventually(func() bool { return strings.Contains(d.log.String(), "listening") }) {
		t.Fatal("the driver did not start")
	}
	conn, err := grpc.NewClient(o.endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	d.IdentityClient, d.ControllerClient = csi.NewIdentityClient(conn), csi.NewControllerClient(conn)
	return d
}

func volume(name string) *csi.CreateVolumeRequest {
	return &csi.CreateVolumeRequest{Name: name, VolumeCapabilities: []*csi.VolumeCapability{{
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER},
	}}}
}

func (d *driver) create(t *testing.T, name string) error {
	_, err := d.CreateVolume(t.Context(), volume(name))
	return err
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), text) {
		t.Fatalf("got %v, want %v with %q", err, code, text)
	}
}

func TestListenReplacesOnlyASocket(t *testing.T) {
	path := socketPath(t)
	old, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	old.SetUnlinkOnClose(false)
	must(t, old.Close())
	listener, err := listen("unix://" + path)
	must(t, err)
	must(t, listener.Close())

	must(t, os.WriteFile(path, nil, 0o600))
	for _, endpoint := range []string{"unix://" + path, "unix://", path} {
		if listener, err := listen(endpoint); err == nil {
			listener.Close()
			t.Errorf("listened on %q", endpoint)
		}
	}
}
