package lab

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
)

// A served is a running "wayout serve".
type served struct {
	*exec.Cmd
	addr string
	log  func() string
}

// serve starts wayout serve on a free port, with no variables but env.
func (l Lab) serve(env []string, args ...string) served {
	l.Helper()
	log, err := os.Create(filepath.Join(l.TempDir(), "log"))
	l.Check(err)
	defer log.Close()
	s := served{Cmd: exec.Command(l.Wayout(), append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)}
	s.log = func() string { data, _ := os.ReadFile(log.Name()); return string(data) }
	s.Env, s.Stderr = env, log
	out, err := s.StdoutPipe()
	l.Check(err)
	l.background(s.Cmd)
	if _, err := fmt.Fscanf(out, "listening on http://%s\n", &s.addr); err != nil {
		l.Fatalf("serve did not start: %v\n%s", err, s.log())
	}
	return s
}

func proxyVariables(proxyURL string) []string {
	return []string{"PATH=/usr/bin:/bin", "http_proxy=" + proxyURL, "https_proxy=" + proxyURL}
}

// ntlmVariables name the NTLM port, with the domain user and this password.
func (l Lab) ntlmVariables(password string) []string {
	return proxyVariables(strings.Replace(l.Get("SQUID_NTLM"), "//", "//"+url.UserPassword(l.Get("NTLM_USER"), password).String()+"@", 1))
}

// outputOf runs a command with no variables but env, and returns all that it printed.
func outputOf(env []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (l Lab) expectText(got string, wanted ...string) {
	l.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			l.Errorf("want %q in:\n%s", want, got)
		}
	}
	for _, password := range []string{l.Get("NTLM_PASSWORD"), l.Get("KRB5_PASSWORD"), wrongDomainPassword} {
		if strings.Contains(got, password) {
			l.Errorf("a password shows in:\n%s", got)
		}
	}
}

const wrongDomainPassword = "not-the-secret-1"

func TestUnchangedClientsPassADomainLogin(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	kerberos := append(proxyVariables(l.Get("SQUID_KERBEROS")), "KRB5_CONFIG="+l.Get("KRB5_CONFIG"),
		"KRB5CCNAME=FILE:"+filepath.Join(t.TempDir(), "ccache"))
	if out, err := outputOf(kerberos, "kinit", "-kt", l.Get("KRB5_KEYTAB"), l.Get("KRB5_PRINCIPAL")); err != nil {
		t.Fatal(err, out)
	}
	clients := []struct {
		argv           []string
		output, logged string
	}{
		{
			[]string{
				l.Get("KUBECTL"), "--kubeconfig", l.Path("kubeconfig-remote"), "--cache-dir", l.Path("kubectl-cache"), "get",
				"namespaces",
			},
			"kube-system",
			"CONNECT api.remote.test:6443",
		},
		{[]string{"curl", "-qfsS", "--cacert", l.Path("lab-ca.crt"), "https://outside.test/"}, `"path": "/"`, "CONNECT outside.test:443"},
		{[]string{"curl", "-qfsS", "http://outside.test/plain"}, `"path": "/plain"`, "GET http://outside.test/plain"},
	}
	for name, login := range map[string]struct {
		env  []string
		user string
	}{"NTLM": {l.ntlmVariables(l.Get("NTLM_PASSWORD")), "alice"}, "Kerberos": {kerberos, l.Get("KRB5_PRINCIPAL")}} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			s := l.serve(login.env)
			underExec := []string{l.Wayout(), "exec", "--"}
			for _, client := range clients {
				for _, way := range [][2][]string{{login.env, underExec}, {proxyVariables("http://" + s.addr), nil}} {
					log := l.Tail("domain-access.log")
					out, err := outputOf(way[0], slices.Concat(way[1], client.argv)...)
					if err != nil {
						t.Fatalf("%v %v: %v\n%s%s", way[1], client.argv, err, out, s.log())
					}
					l.expectText(out, client.output)
					if !simnet.Eventually(func() bool {
						return slices.ContainsFunc(strings.Split(log(), "\n"), func(line string) bool {
							return strings.Contains(line, "/200 "+client.logged) && strings.HasSuffix(line, login.user)
						})
					}) {
						t.Errorf("Squid did not log %s for %s:\n%s", client.logged, login.user, log())
					}
				}
			}
			out, _ := outputOf(login.env, append(underExec, "env")...)
			l.expectText(out+s.log(), "https_proxy=")
			out, _ = outputOf(login.env, l.Wayout(), "doctor", "http://outside.test/")
			l.expectText(out, "200 OK", "proxy-login-unsupported")
			out, _ = outputOf(login.env, l.Plugin(), "--kubeconfig", l.Path("kubeconfig-remote"), "doctor")
			l.expectText(out, "system:masters", "kubectl has neither")
		})
	}
}

func TestServeTakesUpARotatedPassword(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	file := l.tempFile("login", l.Get("NTLM_USER")+":"+wrongDomainPassword)
	s := l.serve(proxyVariables(l.Get("SQUID_NTLM")), "--proxy-auth-file", file)
	get := []string{"curl", "-qsS", "-x", s.addr, "http://outside.test/"}
	out, _ := outputOf(nil, get...)
	l.expectText(out, "check the proxy's user name and password", "--proxy-auth-file")
	l.expectText(s.log(), "outside.test:80", "407")

	l.Check(os.WriteFile(file, []byte(l.Get("NTLM_USER")+":"+l.Get("NTLM_PASSWORD")+"\r\n"), 0o600))
	out, _ = outputOf(nil, get...)
	l.expectText(out, `"path": "/"`)
}

func TestCommandsNameTheCauseOfAFailedLogin(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	noTicket := append(proxyVariables(l.Get("SQUID_KERBEROS")), "KRB5_CONFIG="+l.Get("KRB5_CONFIG"),
		"KRB5CCNAME=FILE:"+filepath.Join(t.TempDir(), "none"))
	for _, tt := range []struct {
		env         []string
		flag, cause string
	}{
		{l.ntlmVariables(wrongDomainPassword), "--proxy-auth=auto", "check the proxy's user name and password"},
		{l.ntlmVariables(l.Get("NTLM_PASSWORD")), "--proxy-auth=negotiate", "it asks for NTLM; leave out --proxy-auth"},
		{noTicket, "--proxy-auth=auto", "kinit"},
		{
			proxyVariables(strings.Replace(l.Get("SQUID_KERBEROS"), "//", "//alice:x@", 1)),
			"--proxy-auth=ntlm",
			"it asks for Negotiate; leave out --proxy-auth",
		},
	} {
		for _, args := range [][]string{
			{"connect", "outside.test", "443"}, {"doctor", "https://outside.test/"},
			{"exec", "curl", "-qfsS", "http://outside.test/"},
		} {
			out, err := outputOf(tt.env, slices.Concat([]string{l.Wayout(), args[0], tt.flag}, args[1:])...)
			if err == nil {
				t.Errorf("%s %s succeeded", args[0], tt.flag)
			}
			l.expectText(out, tt.cause)
		}
	}
}

// This test needs root, to be another user.
func TestServeAdmitsAnotherUserOnlyIfAllowed(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	for flags, want := range map[string]string{
		"":                  "--allow-user 1234",
		"--allow-user 4321": "--allow-user 1234",
		"--listen 192.0.2.2:0 --allow 192.0.2.0/24": "--allow-user 1234",
		"--allow-user 1234":                         `"path": "/"`,
		"--allow 127.0.0.1":                         `"path": "/"`,
	} {
		s := l.serve(l.ntlmVariables(l.Get("NTLM_PASSWORD")), strings.Fields(flags)...)
		curl := exec.Command("/usr/bin/curl", "-qsS", "-x", s.addr, "http://outside.test/")
		curl.Env, curl.Dir = []string{}, "/"
		curl.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1234, Gid: 1234}}
		out, err := curl.CombinedOutput()
		l.Check(err)
		l.expectText(string(out), want)
	}
}

// The other machine is the lab's proxy namespace, at 192.0.2.1.
func TestServeKeepsAnotherMachineAwayFromItsOwn(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	private, err := net.Listen("tcp", ":0")
	l.Check(err)
	defer private.Close()
	go func() {
		_ = http.Serve(private, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "private") }))
	}()
	_, privatePort, _ := net.SplitHostPort(private.Addr().String())
	env := append(l.ntlmVariables(l.Get("NTLM_PASSWORD")), "no_proxy=192.0.2.2,10.0.0.0/8")
	start := func(network string) (port string) {
		_, port, _ = net.SplitHostPort(l.serve(env, "--listen", "0.0.0.0:0", "--allow", network).addr)
		return port
	}
	fromAfar := func(port, target string) string {
		holder, _, _ := strings.Cut(l.Read("pids/ns-proxy"), " ")
		out, _ := outputOf(nil, "nsenter", "--target", holder, "--net", "curl", "-qsS", "--noproxy", "", "-x", "192.0.2.2:"+port,
			"--request-target", target, "http://unused.test/")
		return out
	}
	l.expectText(fromAfar(start("198.51.100.0/24"), "http://outside.test/"), "192.0.2.1 may not use this relay")

	port := start("192.0.2.0/24")
	l.expectText(fromAfar(port, "http://outside.test/"), `"path": "/"`)
	for _, host := range []string{
		"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "0.0.0.0", "127.1", "0x7f000001", "169.254.1.1", "192.0.2.2", "10.0.0.2",
	} {
		// The owner goes first, and may leave a connection that the guest must not get.
		target := "http://" + host + ":" + privatePort + "/"
		if host == "192.0.2.2" {
			out, _ := outputOf(nil, "curl", "-qsS", "--noproxy", "", "-x", "127.0.0.1:"+port, target)
			l.expectText(out, "private")
		}
		l.expectText(fromAfar(port, target), "only the relay's own user may reach")
	}
	l.expectText(fromAfar(port, "http://192.0.2.2:"+port+"/"), "only the relay's own user may reach")
}

// startSource starts a server that the lab's proxies can reach. For each byte n
// that it reads, it sends 1<<n bytes.
func (l Lab) startSource() (addr string) {
	listener, err := net.Listen("tcp", "192.0.2.2:0")
	l.Check(err)
	l.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				beSource(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

var zeros [1 << 24]byte

// beSource answers each byte n with 1<<n bytes.
func beSource(conn net.Conn) {
	for n := make([]byte, 1); ; {
		if _, err := conn.Read(n); err != nil {
			return
		}
		_, _ = conn.Write(zeros[:1<<n[0]]) // The next read reports a failure.
	}
}

// draw takes 1<<n bytes from a source.
func draw(conn net.Conn, n byte) error {
	if _, err := conn.Write([]byte{n}); err != nil {
		return err
	}
	buffer := make([]byte, min(1<<n, 256<<10))
	for left := 1 << n; left > 0; left -= len(buffer) {
		if _, err := io.ReadFull(conn, buffer); err != nil {
			return err
		}
	}
	return nil
}

// tunnelTo opens a tunnel to a source, and checks that it carries a byte each way.
func tunnelTo(via, source string) (net.Conn, error) {
	conn, err := net.Dial("tcp", via)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", source)
	resp, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect})
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", via, resp.Status)
	}
	if err == nil {
		err = draw(conn, 0)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// memoryKiB returns one of a process's figures, such as VmHWM.
func (l Lab) memoryKiB(pid int, name string) (kib int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	l.Check(err)
	_, rest, _ := bytes.Cut(status, []byte(name+":"))
	_, err = fmt.Sscan(string(rest), &kib)
	l.Check(err)
	return kib
}

func TestServeHoldsAThousandTunnelsInLittleMemory(t *testing.T) {
	l := Join(t)
	l.StartDomain()
	s, source := l.serve(l.ntlmVariables(l.Get("NTLM_PASSWORD"))), l.startSource()
	for i := range 1000 {
		conn, err := tunnelTo(s.addr, source)
		l.Check(err)
		t.Cleanup(func() { conn.Close() })
		l.Check(draw(conn, 16)) // An unused buffer would not count as resident.
		if peak := l.memoryKiB(s.Process.Pid, "VmHWM") << 10; peak > 100e6 {
			t.Fatalf("%d tunnels took %d bytes", i+1, peak)
		}
	}
	t.Logf("the peak was %d MB", l.memoryKiB(s.Process.Pid, "VmHWM")<<10/1e6)
}
