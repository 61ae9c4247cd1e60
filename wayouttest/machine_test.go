package wayouttest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/wayouttest"
)

// net/http reads the environment once, so each case runs in a process of its own.
// It only asks net/http for routes, and dials nothing.
func TestPlainClientsGetNoProxy(t *testing.T) {
	if steps, isChild := os.LookupEnv("WAYOUTTEST_STEPS"); isChild {
		printPlainRoutes(t, strings.Fields(steps))
		return
	}
	const office = "HTTPS_PROXY=http://me:hunter2@proxy.invalid:3128"
	for _, tt := range []struct {
		name, steps string
		environ     []string
		want        string
	}{
		{"the machine has none", "", nil, "server=direct api=direct other=direct listed=direct"},
		{"the test sets its own afterwards", "setenv", nil, "server=direct api=direct other=direct listed=direct"},
		{
			"the machine's still serves other hosts", "", []string{office, "no_proxy=listed.invalid"},
			"server=direct api=direct other=proxy.invalid listed=direct",
		},
		{"too late", "early", []string{office}, "add .test,0.0.0.0,233.252.0.1 to NO_PROXY"},
		{
			"too late, with the advice taken", "early", []string{office, "NO_PROXY=.test,0.0.0.0,233.252.0.1"},
			"server=direct api=direct other=proxy.invalid",
		},
		{"too late, for a proxy on loopback", "early", []string{"HTTPS_PROXY=http://127.0.0.1:1"}, "in TestMain"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestPlainClientsGetNoProxy$")
			child.Env = append([]string{"WAYOUTTEST_STEPS=" + tt.steps}, tt.environ...)
			out, err := child.CombinedOutput()
			if err != nil || !strings.Contains(string(out), tt.want) || strings.Contains(string(out), "hunter2") {
				t.Errorf("got %v and this output, want %q and no password:\n%s", err, tt.want, out)
			}
		})
	}
}

func printPlainRoutes(t *testing.T, steps []string) {
	route := func(target string) string {
		u, _ := url.Parse(target)
		if via, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); via != nil {
			return via.Hostname()
		}
		return "direct"
	}
	if slices.Contains(steps, "early") {
		route("https://other.invalid")
	}
	defer func() { fmt.Println(recover()) }()
	before := slices.Sorted(slices.Values(os.Environ()))
	p := wayouttest.NewProxy(wayouttest.Options{})
	defer p.Close()
	if after := slices.Sorted(slices.Values(os.Environ())); !slices.Equal(before, after) {
		t.Errorf("the environment changed to %q", after)
	}
	if slices.Contains(steps, "setenv") {
		for _, pair := range p.Environ() {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv(name, value)
		}
	}
	fmt.Printf("server=%s api=%s other=%s listed=%s\n", route(p.Serve("cloud.test", fakeKeystone).URL),
		route(p.ServeAPI(fakeKeystone).URL), route("https://other.invalid"), route("https://listed.invalid"))
}
