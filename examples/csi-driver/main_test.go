package main

import (
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/wayout/wayout/wayouttest"
)

// Every password that these tests choose has this prefix, so that a leak can be found.
const secret = "hunter2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until done says so. It gives up after 10 seconds, which only
// a failing test should reach.
func eventually(done func() bool) bool {
	deadline := time.Now().Add(10 * time.Second)
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

// mount updates a directory as the kubelet does: the files go into a new
// directory, and one swap of the ..data link makes them current.
func mount(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(version, name), []byte(content), 0o600))
	}
	current, next := filepath.Join(dir, "..data"), filepath.Join(dir, "..data_tmp")
	old, _ := os.Readlink(current) // empty the first time
	must(t, os.Symlink(filepath.Base(version), next))
	must(t, os.Rename(next, current))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	if old != "" {
		must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func mountFile(t *testing.T, path, content string) {
	t.Helper()
	mount(t, filepath.Dir(path), map[string]string{filepath.Base(path): content})
}

func setProxy(t *testing.T, proxyURL string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HTTPS_PROXY", proxyURL)
	t.Setenv("HTTP_PROXY", proxyURL)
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
		name:        driverName,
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
	proxy    *wayouttest.Proxy
}

const cloudConf = "[Global]\nauth-url = https://keystone.test/v3\nregion = RegionOne\ntenant-name = demo\ndomain-name = Default\n"

func newSite(t *testing.T) *site {
	s := &site{options: newOptions(t), keystone: &keystone{manila: "https://manila.test/v2"}}
	s.manila = newManila(s.keystone.valid)
	s.keystone.setPassword(secret)
	s.proxy = s.newProxy(t, wayouttest.Options{RequirePassword: true})
	setProxy(t, s.proxy.URL())
	mountFile(t, s.cloudConfig, cloudConf)
	mountFile(t, s.caFile, string(s.proxy.CA.PEM))
	s.mountPassword(t, secret)
	return s
}

// newProxy starts a proxy that leads to the site's stand-ins. Each has its own CA.
func (s *site) newProxy(t *testing.T, o wayouttest.Options) *wayouttest.Proxy {
	p := wayouttest.NewProxy(o)
	t.Cleanup(p.Close)
	p.Serve("keystone.test", s.keystone)
	p.Serve("manila.test", s.manila)
	p.Serve("internal.test", s.manila)
	return p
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
// The password in HTTPS_PROXY counts as one.
func start(t *testing.T, o options, secrets ...string) *driver {
	t.Helper()
	proxyURL, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	must(t, err)
	if password, _ := proxyURL.User.Password(); password != "" {
		secrets = append(secrets, password)
	}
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
	if !eventually(func() bool { return strings.Contains(d.log.String(), "listening") }) {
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
