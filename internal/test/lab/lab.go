package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wayout/wayout/proxy"
)

// A Lab is one test's view of the lab.
type Lab struct {
	testing.TB
	dir string
}

// Join fails the test unless it runs inside the lab, whose addresses must
// never be dialled from anywhere else.
func Join(t testing.TB) Lab {
	t.Helper()
	hosts, _ := os.ReadFile("/etc/hosts")
	if os.Getenv("LAB_DIR") == "" || !strings.Contains(string(hosts), "api.cluster.test") {
		t.Fatal("not inside the lab; run: make lab")
	}
	return Lab{t, os.Getenv("LAB_DIR")}
}

// Check stops the test on an error.
func (l Lab) Check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// Path returns the path of one of the lab's files.
func (l Lab) Path(name string) string { return filepath.Join(l.dir, name) }

// Read returns one of the lab's files.
func (l Lab) Read(name string) string {
	l.Helper()
	data, err := os.ReadFile(l.Path(name))
	l.Check(err)
	return string(data)
}

// Tail returns a function that gives what a log has gained since this call.
func (l Lab) Tail(name string) func() string {
	start := len(l.Read(name))
	return func() string { return l.Read(name)[start:] }
}

// shellEscape matches a character that bash's printf %q has escaped.
var shellEscape = regexp.MustCompile(`\\(.)`)

// Get returns a setting of the lab, such as "SQUID".
func (l Lab) Get(name string) string {
	l.Helper()
	for line := range strings.Lines(l.Read("env")) {
		if value, ok := strings.CutPrefix(line, "LAB_"+name+"="); ok {
			return shellEscape.ReplaceAllString(strings.TrimSuffix(value, "\n"), "$1")
		}
	}
	l.Fatalf("the lab has no %s", name)
	return ""
}

// Kubeconfig returns admin access by the "direct" or the "remote" address.
func (l Lab) Kubeconfig(view string) *rest.Config {
	l.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", l.Path("kubeconfig-"+view))
	l.Check(err)
	config.QPS = -1
	return config
}

// Clientset makes a clientset.
func (l Lab) Clientset(config *rest.Config) *kubernetes.Clientset {
	l.Helper()
	client, err := kubernetes.NewForConfig(config)
	l.Check(err)
	return client
}

// Admin returns a client that does not use wayout.
func (l Lab) Admin() *kubernetes.Clientset {
	config := l.Kubeconfig("direct")
	config.WarningHandler = rest.NoWarnings{}
	return l.Clientset(config)
}

// Router compiles settings.
func (l Lab) Router(c proxy.Config) *proxy.Router {
	l.Helper()
	rules, err := c.Compile()
	l.Check(err)
	return proxy.NewRouter(rules)
}

// Restart kills "apiserver", "squid", "squid-kerberos" or "squid-ntlm", and
// returns once it is back.
func (l Lab) Restart(name string) {
	l.Helper()
	l.script("restart", name)
}

// script runs a command of lab.sh.
func (l Lab) script(args ...string) {
	l.Helper()
	if out, err := exec.Command(filepath.Join(Root(), "internal/test/lab/lab.sh"), args...).CombinedOutput(); err != nil {
		l.Fatalf("lab.sh %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// Root returns the top of the checkout.
func Root() string { return root }

// root comes from the directory that go test starts in, which is in the lab's module.
// The compiler's own paths would not do: -trimpath removes them.
var root = func() string {
	dir, _ := os.Getwd()
	return dir[:max(strings.LastIndex(dir, "/internal/test/lab"), 0)]
}()

// linkerFlags leave a command that has no home with nowhere to count failed logins, so
// that tests share that count neither with each other nor with the machine's user.
const linkerFlags = "-ldflags=-s -w -X github.com/wayout/wayout/cmd/internal/loginflags.homelessDir=" + os.DevNull

var built struct {
	sync.Once
	output []byte
	err    error
}

// Wayout returns the path of the command, built once from the checkout.
func (l Lab) Wayout() string {
	l.Helper()
	path := l.Path(fmt.Sprint("wayout-", os.Getpid(), "/wayout"))
	built.Do(func() {
		build := exec.Command("go", "build", "-C", Root(), "-trimpath", linkerFlags, "-o", path, "./cmd/wayout")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		built.output, built.err = build.CombinedOutput()
	})
	if built.err != nil {
		l.Fatalf("building wayout: %v\n%s", built.err, built.output)
	}
	return path
}
