package wayouttest_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/wayouttest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "get" {
		fmt.Print(get(http.DefaultTransport, os.Args[2]))
		return
	}
	if _, isChild := os.LookupEnv("WAYOUTTEST_STEPS"); !isChild {
		wayouttest.NewProxy(wayouttest.Options{SetEnvironment: true}).Close()
	}
	m.Run()
}

// getInChild is get in another process, which inherits the variables if environ is nil.
func getInChild(environ []string, target string) string {
	child := exec.Command(os.Args[0], "get", target)
	child.Env = environ
	out, err := child.CombinedOutput()
	return fmt.Sprint(string(out), err)
}

// Each case has a proxy of its own, in one process, and a ported client that reaches the same server.
func TestCheckNamesTheKindOfClient(t *testing.T) {
	type client func(p *wayouttest.Proxy, target string) string
	var (
		plain client = func(_ *wayouttest.Proxy, target string) string { return get(http.DefaultTransport, target) }
		child client = func(_ *wayouttest.Proxy, target string) string { return getInChild(nil, target) }
		pod          = wayouttest.Options{SetEnvironment: true, RequirePassword: true}
		bump         = wayouttest.Options{SetEnvironment: true, Intercept: true}
	)
	const (
		follower = "wayouttest: a client that follows the environment's variables "
		bypass   = "wayouttest: a client went around the proxy, and dialled cloud.test; build it with the proxy's settings, " +
			"since it ignores the environment's variables or was not given them"
	)
	for _, tt := range []struct {
		name    string
		options wayouttest.Options
		client  client
		target  string // replaces the server's URL
		want    string
	}{
		{name: "the default client", options: pod, client: plain},
		{name: "with an open proxy", options: wayouttest.Options{SetEnvironment: true}, client: plain},
		{name: "by name", options: pod, client: plain, target: "https://cloud.test"},
		{name: "by the same name again", options: pod, client: plain, target: "https://cloud.test"},
		{name: "plain HTTP", options: pod, client: plain, target: "http://cloud.test"},
		{name: "a child", options: pod, client: child},
		{
			name: "with the intercepting CA", options: bump,
			client: func(p *wayouttest.Proxy, target string) string {
				return get(&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: p.CA.Pool}}, target)
			},
		},
		{
			name: "without it", options: bump, client: plain,
			want: follower + "did not reach cloud.test: it may not trust the proxy's CA, which the variables do not carry; give it that CA",
		},
		{
			name: "without the password", options: pod,
			client: func(_ *wayouttest.Proxy, target string) string {
				return get(&http.Transport{Proxy: func(r *http.Request) (*url.URL, error) {
					via, err := http.ProxyFromEnvironment(r)
					return &url.URL{Scheme: via.Scheme, Host: via.Host}, err
				}}, target)
			},
			want: follower + "did not reach cloud.test: it came without the proxy's password; have it use the whole of the proxy's URL",
		},
		{
			name: "the API server", options: pod, client: plain, target: "https://233.252.0.1",
			want: follower + "sent 233.252.0.1:443 to the proxy, but it is inside the cluster and must go direct",
		},
		{
			name: "another host", options: pod, client: plain, target: "https://other.test",
			want: follower + "asked the proxy for other.test:443, but no Server is there",
		},
		{
			name: "a pod with no variables", client: plain,
			want: follower + "asked for cloud.test; build it with the proxy's settings, " +
				"or set Options.SetEnvironment if its pod has the variables",
		},
		{
			name: "a transport with no Proxy", options: pod, want: bypass,
			client: func(_ *wayouttest.Proxy, target string) string { return get(new(http.Transport), target) },
		},
		{
			name: "a child with no variables", options: pod, want: bypass,
			client: func(_ *wayouttest.Proxy, target string) string { return getInChild([]string{}, target) },
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := start(t, tt.options)
			target := p.Serve("cloud.test", fakeKeystone).URL
			wantText(t, get(through(t, p.URL(), p.CA), target), "200 OK")
			if tt.target != "" {
				target = tt.target
			}
			if answer := tt.client(p, target); strings.Contains(answer, "200 OK") != (tt.want == "") {
				t.Errorf("the client got %s", answer)
			}
			var got string
			if err := p.Check("cloud.test"); err != nil {
				got = err.Error()
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFollowerIsReportedToTheProxyWhoseServerItAskedFor(t *testing.T) {
	pod, strict := start(t, wayouttest.Options{SetEnvironment: true}), start(t, wayouttest.Options{})
	wantText(t, get(http.DefaultTransport, pod.Serve("cloud.test", fakeKeystone).URL), "200 OK")
	wantText(t, get(http.DefaultTransport, strict.Serve("cloud.test", fakeKeystone).URL), "Bad Gateway")
	wantText(t, pod.Check("cloud.test"), "<nil>")
	wantText(t, strict.Check(), "follows the environment's variables asked for cloud.test")
}

func TestCloseRestoresTheEnvironment(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.invalid")
	before := slices.Sorted(slices.Values(os.Environ()))
	p := start(t, wayouttest.Options{SetEnvironment: true})
	roots := os.Getenv("SSL_CERT_FILE")
	func() {
		defer func() { wantText(t, recover(), "another proxy with SetEnvironment is open") }()
		wayouttest.NewProxy(wayouttest.Options{SetEnvironment: true})
	}()
	wantText(t, os.Getenv("HTTPS_PROXY"), p.URL())
	p.Close()
	if !slices.Equal(before, slices.Sorted(slices.Values(os.Environ()))) {
		t.Error("the variables are not as they were")
	}
	if _, err := os.Stat(roots); roots == "" || err == nil {
		t.Errorf("the file of roots, %q, was not made or is still there", roots)
	}
}

// What Go reads once is different in each case, so each has a process of its own.
func TestWithoutTheLineInTestMain(t *testing.T) {
	if steps, isChild := os.LookupEnv("WAYOUTTEST_STEPS"); isChild {
		printCheckOfDefaultClient(t, strings.Fields(steps))
		return
	}
	const bypass = "a client went around the proxy, and dialled cloud.test; build it with the proxy's settings"
	for steps, want := range map[string]string{
		"":             bypass + "\n",
		"setenv":       bypass + ", or set Options.SetEnvironment if it follows the variables",
		"option":       "check: <nil>",
		"proxy option": "net/http read the proxy variables before Options.SetEnvironment could set them; call NewProxy",
		"roots option": "crypto/x509 read the system's roots before",
	} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWithoutTheLineInTestMain$")
		child.Env = []string{"WAYOUTTEST_STEPS=" + steps, "HTTPS_PROXY=http://127.0.0.1:1", "GORACE=" + os.Getenv("GORACE")}
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("after %q, got %v and this output, want %q:\n%s", steps, err, want, out)
		}
	}
}

func printCheckOfDefaultClient(t *testing.T, steps []string) {
	defer func() { fmt.Println("panic:", recover()) }()
	if slices.Contains(steps, "proxy") {
		start(t, wayouttest.Options{})
	}
	if slices.Contains(steps, "roots") {
		_, _ = x509.SystemCertPool()
	}
	p := start(t, wayouttest.Options{SetEnvironment: slices.Contains(steps, "option")})
	if slices.Contains(steps, "setenv") {
		t.Setenv("HTTPS_PROXY", p.URL())
	}
	get(http.DefaultTransport, p.Serve("cloud.test", fakeKeystone).URL)
	fmt.Println("check:", p.Check("cloud.test"))
}
