package domain_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/lab"
)

// A sidecarRun is "wayout sidecar" outside a pod, with directories for its volumes.
type sidecarRun struct {
	lab.Lab
	root   string
	port   int
	relay  *exec.Cmd
	client *http.Client
}

// startSidecar starts the relay with a proxy's address, and the keys of its login Secret.
func startSidecar(l lab.Lab, address string, login map[string]string) *sidecarRun {
	l.Helper()
	root, err := os.MkdirTemp("", "pod") //nolint:usetesting // A socket's path has to be short.
	l.Check(err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	free.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(l.Read("lab-ca.crt")))
	s := &sidecarRun{Lab: l, root: root, port: free.Addr().(*net.TCPAddr).Port}
	s.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: free.Addr().String()}),
		TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
	}}
	l.Cleanup(func() {
		if s.relay != nil {
			l.Check(s.relay.Process.Signal(syscall.SIGTERM))
			if err := s.relay.Wait(); err != nil {
				l.Errorf("after SIGTERM: %v", err)
			}
		}
		if l.Failed() {
			l.Log(s.log())
		}
		os.RemoveAll(root)
	})

	via, err := url.Parse(address)
	l.Check(err)
	via.User = nil
	settings, err := json.Marshal(sidecar.Settings{Format: sidecar.Format, HTTPProxy: via.String(), HTTPSProxy: via.String()})
	l.Check(err)
	l.Check(os.MkdirAll(filepath.Join(root, sidecar.StateDir), 0o700))
	s.mount(sidecar.SettingsDir, map[string]string{sidecar.SettingsKey: string(settings), sidecar.CAKey: l.Read("lab-ca.crt")})
	s.mount(sidecar.LoginDir, login)
	s.restart()
	return s
}

func (s *sidecarRun) mount(dir string, keys map[string]string) {
	s.Helper()
	data := map[string][]byte{}
	for key, value := range keys {
		data[key] = []byte(value)
	}
	s.Check(os.MkdirAll(filepath.Join(s.root, dir), 0o755))
	s.Check(simnet.Mount(filepath.Join(s.root, dir), data))
}

// restart kills any relay that runs, and starts one as the kubelet does.
func (s *sidecarRun) restart() {
	s.Helper()
	if s.relay != nil {
		s.Check(s.relay.Process.Kill())
		_ = s.relay.Wait() // It was killed.
	}
	log, err := os.OpenFile(filepath.Join(s.root, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.Check(err)
	defer log.Close()
	s.relay = exec.Command(s.Wayout(), sidecar.Command, "--root", s.root)
	s.relay.Env = []string{fmt.Sprintf(`%s={"format":1,"port":%d,"trust":{"roots-0":null}}`, sidecar.PodVariable, s.port)}
	s.relay.Stderr = log
	s.Check(s.relay.Start())
	if out, err := exec.Command(s.Wayout(), sidecar.Command, "--root", s.root, sidecar.WaitFlag).CombinedOutput(); err != nil {
		s.Fatalf("waiting for the relay: %v\n%s", err, out)
	}
}

func (s *sidecarRun) log() string {
	text, _ := os.ReadFile(filepath.Join(s.root, "log")) // There is none before the start.
	return string(text)
}

func (s *sidecarRun) await(what string, done func() bool) {
	s.Helper()
	if !simnet.Eventually(done) {
		s.Fatal("gave up waiting for", what)
	}
}

// setLogin returns once the relay has taken a new name or password.
func (s *sidecarRun) setLogin(login map[string]string) {
	s.Helper()
	taken := func() int { return strings.Count(s.log(), "took the settings") }
	before := taken()
	s.mount(sidecar.LoginDir, login)
	s.await("the new login", func() bool { return taken() > before })
}

// status returns that of a request, or 0 if the relay refuses its tunnel.
func (s *sidecarRun) status(scheme string) int {
	resp, err := s.client.Get(scheme + "://outside.test/sidecar")
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // The status tells.
	return resp.StatusCode
}

// expectBurst makes requests of both kinds at once, which must all work or all fail.
func (s *sidecarRun) expectBurst(when string, works bool) {
	s.Helper()
	var all sync.WaitGroup
	for i := range 10 {
		all.Go(func() {
			scheme := []string{"http", "https"}[i%2]
			if got := s.status(scheme); (got == http.StatusOK) != works {
				s.Errorf("%s: %s gave %d, and should work: %t", when, scheme, got, works)
			}
		})
	}
	all.Wait()
}

func typedLogin(user, password string) map[string]string {
	return map[string]string{sidecar.UsernameKey: user + "\n", sidecar.PasswordKey: password + "\n"}
}

func readText(l lab.Lab, path string) string {
	data, err := os.ReadFile(path)
	l.Check(err)
	return string(data)
}

func TestSidecarFollowsABasicPassword(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	user := "pod-" + strings.ToLower(rand.Text()[:8])
	l.SetSquidPassword(user, "first-secret")
	s := startSidecar(l, l.Get("SQUID_TLS"), typedLogin(user, "first-secret"))
	log := l.Tail("access.log")
	expectFailures := func(when string, want int) {
		t.Helper()
		failed := regexp.MustCompile(`/407 .* ` + user + `\n`)
		count := func() int { return len(failed.FindAllString(log(), -1)) }
		if simnet.Eventually(func() bool { return count() >= want }); count() != want {
			t.Errorf("%s: %d logins have failed, want %d", when, count(), want)
		}
	}
	s.expectBurst("at first", true)

	s.restart() // A success of the last instant lets a burst through unasked.
	l.SetSquidPassword(user, "second-secret")
	for range 3 {
		s.expectBurst("with the proxy changed first", false)
		s.restart()
	}
	expectFailures("with the proxy changed first", 1)
	s.setLogin(typedLogin(user, "second-secret"))
	s.expectBurst("once the Secret follows", true)

	s.setLogin(typedLogin(user, "third-secret"))
	s.expectBurst("with the Secret changed first", true)
	expectFailures("with the Secret changed first", 3) // Until a password has worked, each of the two targets may be to blame.
	l.SetSquidPassword(user, "third-secret")
	s.expectBurst("once the proxy follows", true)
	expectFailures("once the proxy follows", 4)
	if strings.Contains(s.log(), "-secret") || !strings.Contains(s.log(), "407") {
		t.Error("the log has a password, or lacks the cause")
	}
}

func TestSidecarFollowsAnNTLMPassword(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	l.StartDomain()
	s := startSidecar(l, l.Get("SQUID_NTLM"), typedLogin(l.Get("NTLM_USER"), "outdated"))
	s.expectBurst("with an outdated password", false)
	s.setLogin(typedLogin(l.Get("NTLM_USER"), l.Get("NTLM_PASSWORD")))
	s.expectBurst("with the right one", true)
	s.setLogin(typedLogin(l.Get("NTLM_USER"), "early"))
	s.expectBurst("with one that the proxy lacks yet", true)
}

func TestSidecarFollowsAKerberosLogin(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*realmUser) map[string]string{
		"password": func(u *realmUser) map[string]string {
			u.password = rand.Text()
			u.Kadmin("cpw", "-pw", u.password, u.name)
			return typedLogin(u.name, u.password)
		},
		"keytab alone": func(u *realmUser) map[string]string {
			u.useKeytab()
			return map[string]string{sidecar.KeytabKey: readText(u.Lab, u.env["KRB5_CLIENT_KTNAME"])}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newRealmUser(t)
			next := func() map[string]string {
				login := change(u)
				login[sidecar.Krb5ConfKey] = readText(u.Lab, u.Get("KRB5_CONFIG"))
				return login
			}
			s, events := startSidecar(u.Lab, u.Get("SQUID_KERBEROS"), next()), u.kdcEvents()
			s.expectBurst("at first", true)
			login := next()
			s.expectBurst("with the ticket that it holds", true)
			for range 3 {
				s.restart()
				s.expectBurst("without that ticket", false)
			}
			s.mount(sidecar.LoginDir, login)
			s.await("the new login", func() bool { return s.status("https") == http.StatusOK })
			s.expectBurst("once the Secret follows", true)
			if got := events("PREAUTH_FAILED"); got != 1 {
				t.Errorf("%d logins have failed, want 1", got)
			}
		})
	}
}

func TestSidecarIsSmallAtRest(t *testing.T) {
	t.Parallel()
	l := lab.Join(t)
	s := startSidecar(l, l.Get("TINYPROXY"), nil)
	for range 30 {
		s.expectBurst("under load", true)
	}
	var size int
	s.await("less than 10 MB of anonymous memory", func() bool {
		status := readText(l, fmt.Sprint("/proc/", s.relay.Process.Pid, "/status"))
		var err error
		size, err = strconv.Atoi(regexp.MustCompile(`RssAnon:\s*(\d+) kB`).FindStringSubmatch(status)[1])
		l.Check(err)
		return size<<10 < 10e6
	})
	t.Log(size, "kB")
}
