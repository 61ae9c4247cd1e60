// Package clients checks predictions, translations and "wayout exec" against
// the real clients, over a sample of the routing cases, or all if ALL_CASES is set.
package clients

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

const asGoClient = "as-go-client"

func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != asGoClient {
		os.Exit(m.Run())
	}
	fmt.Println(http.Get(os.Args[2]))
}

// commands returns how to make a runtime fetch the URL that is appended, and how to ask its version.
func commands(l lab.Lab, runtime dialect.Runtime) (fetch, version []string) {
	bin := l.Get("CLIENTS")
	python := func(module, call string) (_, _ []string) {
		return []string{bin + "/python", "-I", "-c", fmt.Sprintf("import sys, %s as m; m.%s(sys.argv[1], timeout=20)", module, call)},
			[]string{bin + "/python", "-I", "-c", fmt.Sprintf("import %s as m; print(m.__version__)", module)}
	}
	switch runtime {
	case dialect.Curl:
		return []string{bin + "/curl", "-qsSg", "-m20"}, []string{bin + "/curl", "--version"}
	case dialect.Wget:
		return []string{bin + "/wget", "--no-config", "--no-hsts", "-t1", "-T20", "-O-"}, []string{bin + "/wget", "--version"}
	case dialect.Urllib:
		return python("urllib.request", "urlopen")
	case dialect.Node:
		const script = "fetch(process.argv[1]).then(() => process.exit(), e => { console.log(e); process.exit() })"
		return []string{bin + "/node", "-e", script}, []string{bin + "/node", "--version"}
	case dialect.Java:
		return []string{"/usr/bin/java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", l.CompileGet(), "Get"},
			[]string{"/usr/bin/java", "--version"}
	case dialect.Go:
		return []string{os.Args[0], asGoClient}, nil // whichever Go built this test
	}
	return python(string(runtime), "get")
}

// moreCases probe the edges of the models and the translations. They have no
// labels: the wanted route is whatever the rules say.
func moreCases() (cases []proxycases.Case) {
	for i, text := range []string{
		"https://a.test:8080 a.test:8080", "https://a.test a.test:443", "https://a.test:443 a.test:443", "http://a.test:443 a.test:443",
		"https://a.test .a.test", "https://A.TEST. a.test", "https://b.a.test ..a.test", "https://a.test x.test ,a.test",
		"https://10.0.0.1 0.0.0.0/0", "https://10.0.0.9 10.0.0.0/28:443",
		"https://10.0.0.1:8080 10.0.0.1:8080", "https://10.0.0.0 10.0.0.0/8",
		"https://[fd00::1] fd00::1", "https://[fd00::1:5] fd00::1", "https://[fd00::21] fd00::/123", "https://[fd00::1f] fd00::/123",
		"https://[fd00::1] ::/0", "https://b.a.test https://a.test", "https://a.test https://a.test:443", "https://a.test *:443",
		"https://xn--bcher-kva.example xn--bcher-kva.example", "https://a.xn--bcher-kva.example bücher.example",
		"https://b.a.test .a.test", "https://b.a.test. .a.test.",
		"https://b.a.test:8080 .a.test:8080", "https://a.test:8080 https://a.test:8080",
	} {
		u, list, _ := strings.Cut(text, " ")
		cases = append(cases, proxycases.Case{ID: fmt.Sprint("more-", i), URL: u, Env: map[string]string{
			"http_proxy": "http://other-proxy.test:8080", "https_proxy": "http://u:p%24%40w@proxy.test:3128", "no_proxy": list,
		}})
	}
	return append(cases, proxycases.Case{
		ID: "more-no-port", URL: "https://a.test", Env: map[string]string{"https_proxy": "http://proxy.test"},
	})
}

// sample keeps every seventh case, since each starts a client three times.
func sample(cases []proxycases.Case) (kept []proxycases.Case) {
	for i, c := range cases {
		if i%7 == 0 || os.Getenv("ALL_CASES") != "" {
			kept = append(kept, c)
		}
	}
	return kept
}

func parse(l lab.Lab, text string) *url.URL {
	u, err := url.Parse(text)
	l.Check(err)
	return u
}

func TestClients(t *testing.T) {
	if runtime := os.Getenv("CLIENT_UNDER_TEST"); runtime != "" {
		checkClient(lab.Join(t), dialect.Runtime(runtime))
		return
	}
	wayout := lab.Join(t).Wayout()
	for _, runtime := range dialect.Runtimes() {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			inner := exec.Command("unshare", "--net", "--mount", os.Args[0], "-test.run=^TestClients$", "-test.v")
			inner.Env = append(os.Environ(), "CLIENT_UNDER_TEST="+string(runtime), "WAYOUT="+wayout)
			if out, err := inner.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			} else {
				t.Logf("%s", out)
			}
		})
	}
}

// normal spells a route as the trap does.
func normal(u *url.URL) string {
	if u == nil {
		return "direct"
	}
	if u.Port() == "" {
		u.Host += ":80"
	}
	return (&url.URL{Scheme: strings.TrimSuffix(u.Scheme, "h"), User: u.User, Host: u.Host}).String()
}

func checkClient(l lab.Lab, runtime dialect.Runtime) {
	fetch, version := commands(l, runtime)
	if version != nil {
		if out, _ := exec.Command(version[0], version[1:]...).Output(); !strings.Contains(string(out), runtime.Version()) {
			l.Fatalf("the model is of %s, and the client is %s", runtime.Version(), out)
		}
	}
	cases := sample(append(proxycases.All(l), moreCases()...))
	trap := setTrap(l, slices.Concat(cases, javaCases()))
	if runtime == dialect.Java {
		checkJavaOptions(l, trap, fetch)
	}
	counts := map[string]int{}
	for i, c := range cases {
		u, environ := parse(l, c.URL), c.Environ()
		command := append(slices.Clone(fetch), c.URL)
		if u.Scheme != "http" && u.Scheme != "https" {
			counts["not http"]++
			continue
		}

		asked := environ
		if i > 0 { // the first case shows what Node does without it
			asked = append(c.Environ(), "NODE_USE_ENV_PROXY=1")
		}
		if p := dialect.Predict(runtime, asked, u); p.Outcome == dialect.Unknown {
			counts["unknown"]++
		} else {
			counts["predicted"]++
			want := string(p.Outcome)
			got, out := trap.run(asked, command)
			if p.Outcome == dialect.Proxied {
				want = normal(parse(l, p.Proxy))
			}
			if strings.Contains(got, "://") {
				got = redact.URL(parse(l, got))
			}
			if got != want {
				l.Errorf("%s: predicted %s (%s), but it went %s: %s", c.ID, want, p.Why, got, lastLine(out))
			}
		}

		want := "error"
		rules, err := proxy.FromEnviron(environ).Compile()
		if err == nil {
			want = normal(rules.Route(u).ProxyURL())
		}
		got, out := trap.run(environ, slices.Concat([]string{os.Getenv("WAYOUT"), "exec", "--"}, command))
		if got == "error" && strings.Contains(u.Host, "%") && strings.Contains(out, " direct (") {
			got = "direct" // the client kept the zone to itself, without which the dial fails
		}
		if got != want {
			if alone, _ := trap.run(nil, command); alone == "error" {
				counts["cannot request"]++
				continue
			}
			l.Errorf("%s: under exec it went %s, want %s: %s", c.ID, got, want, lastLine(out))
		}
		counts["exec"]++

		t, err := dialect.Translate(runtime, rules, dialect.Options{Targets: []*url.URL{u}, Shared: i%2 == 0})
		named := func(entry string) bool {
			return slices.ContainsFunc(t.Omissions, func(o dialect.Omission) bool { return o.Entry == entry })
		}
		// A kept entry may cover more, as .a.test does a.test, if the translation says so.
		// Java's pattern for a block also covers a name that starts like its addresses.
		widened := slices.ContainsFunc(t.Omissions, func(o dialect.Omission) bool {
			octet, _, _ := strings.Cut(o.Entry, ".")
			likeAddress := runtime == dialect.Java && net.ParseIP(u.Hostname()) == nil && strings.HasPrefix(u.Hostname(), octet+".")
			return o.Code == dialect.OmissionEntryWidened &&
				(likeAddress || strings.TrimLeft(o.Entry, "*.") == u.Hostname() || strings.HasPrefix(u.Hostname(), o.Entry+":"))
		})
		if widened && dialect.Predict(runtime, t.Environ(), u).Outcome == dialect.Direct {
			want = "direct"
		}
		if slices.ContainsFunc(t.Omissions, func(o dialect.Omission) bool { return o.Code == "login-unsupported" }) {
			via := parse(l, want)
			via.User = nil
			want = via.String()
		}
		if err != nil || want == "direct" && (named(u.Host) || named("https_proxy")) {
			counts["not expressed"]++
			continue
		}
		counts["translated"]++
		if got, out := trap.run(append(environ, t.Environ()...), command); got != want {
			l.Errorf("%s: translated, it went %s, want %s: %s", c.ID, got, want, lastLine(out))
		}
	}
	l.Logf("%s, %d cases: %v", runtime, len(cases), counts)
	if counts["predicted"] < len(cases)*2/3 || counts["exec"] < len(cases)*9/10 || counts["translated"] < len(cases)*2/3 {
		l.Error("too few cases were checked")
	}
}

func lastLine(out string) string {
	out = strings.TrimSpace(out)
	return redact.Line(out[strings.LastIndexByte(out, '\n')+1:], 200)
}
