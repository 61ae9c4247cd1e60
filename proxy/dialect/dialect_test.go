package dialect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/internal/test/race"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// The models themselves are checked against the real clients in internal/test/lab/clients.

func compile(c proxy.Config) *proxy.Rules {
	rules, err := c.Compile()
	if err != nil {
		log.Fatal(err)
	}
	return rules
}

func https(host string) *url.URL { return &url.URL{Scheme: "https", Host: host} }

func noProxy(t dialect.Translation) string {
	i := slices.IndexFunc(t.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "no_proxy=") })
	return strings.TrimPrefix(t.Environ()[i], "no_proxy=")
}

func ExamplePredict() {
	environ := []string{"HTTPS_PROXY=http://proxy.corp.test:3128", "NO_PROXY=10.0.0.0/8"}
	for _, runtime := range []dialect.Runtime{dialect.Requests, dialect.HTTPX} {
		fmt.Println(runtime, dialect.Predict(runtime, environ, &url.URL{Scheme: "https", Host: "10.152.183.1"}).Outcome)
	}
	// Output:
	// requests direct
	// httpx proxy
}

func ExamplePredictor() {
	predictor := dialect.NewPredictor([]string{"https_proxy=http://proxy.test:3128", "no_proxy=.svc,10.0.0.0/8"})
	for _, host := range []string{"cart.shop.svc", "10.96.0.1"} {
		u := &url.URL{Scheme: "https", Host: host}
		fmt.Println(host, predictor.Predict(dialect.Curl, u).Outcome, predictor.Predict(dialect.Wget, u).Outcome)
	}
	// Output:
	// cart.shop.svc direct direct
	// 10.96.0.1 direct proxy
}

func TestPredictorPrintsNoPassword(t *testing.T) {
	predictor := dialect.NewPredictor([]string{"https_proxy=http://me:hunter2@proxy.test:3128"})
	predictor.Predict(dialect.Curl, &url.URL{Scheme: "https", Host: "a.test"})
	if text := fmt.Sprintf("%v %+v %#v", predictor, *predictor, *predictor); strings.Contains(text, "hunter2") {
		t.Errorf("it prints as %s", text)
	}
}

func TestPredictorReadsAListOnce(t *testing.T) {
	if race.Enabled() {
		t.Skip("allocations vary under the race detector")
	}
	allocations := func(runtime dialect.Runtime, entries int) float64 {
		predictor := dialect.NewPredictor([]string{
			"https_proxy=http://proxy.test:3128", "NODE_USE_ENV_PROXY=1", "no_proxy=" + strings.Repeat("A.test:8443,10.1.0.0/16,", entries),
			"JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=proxy.test -Dhttp.nonProxyHosts=" + strings.Repeat("a.test|", entries),
		})
		return testing.AllocsPerRun(10, func() { predictor.Predict(runtime, &url.URL{Scheme: "https", Host: "10.96.0.1"}) })
	}
	for _, runtime := range append(dialect.Runtimes(), dialect.Wget2) {
		if short, long := allocations(runtime, 1), allocations(runtime, 500); long > short+20 {
			t.Errorf("%s allocates %v times for a URL with a short list, and %v with a long one", runtime, short, long)
		}
	}
}

func ExampleTranslate() {
	rules := compile(proxy.Config{HTTPSProxy: "proxy.corp.test:3128", NoProxy: "10.0.0.0/8,192.168.0.0/31"})
	t, err := dialect.Translate(dialect.HTTPX, rules, dialect.Options{Targets: []*url.URL{{Scheme: "https", Host: "10.152.183.1"}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Environ()[7])
	for _, o := range t.Omissions {
		fmt.Println("omitted", o.Entry)
	}
	// Output:
	// NO_PROXY=localhost,localhost.,127.0.0.1,::1,192.168.0.0,192.168.0.1,10.152.183.1
	// omitted loopback besides 127.0.0.1
	// omitted 10.0.0.0/8
}

// widensTo reports whether a translation says that it widens an entry to u's
// host: the bare domain, or an IPv6 address with one more group.
func widensTo(tr dialect.Translation, u *url.URL) bool {
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return slices.ContainsFunc(tr.Omissions, func(o dialect.Omission) bool {
		entries, _ := rules.Parse(o.Entry)
		if o.Code != dialect.OmissionEntryWidened || len(entries) != 1 {
			return false
		}
		e, typed := entries[0], strings.ToLower(strings.Trim(o.Entry, "[]"))
		return host == e.Name || host == e.Prefix.Addr().String() || strings.HasPrefix(host, e.String()+":") ||
			strings.HasPrefix(host, typed+":") || host+":"+u.Port() == typed
	})
}

// Every case's settings meet every case's URL, as a target and not.
func TestTranslationNamesWhatItDropsOrWidens(t *testing.T) {
	cases := proxycases.All(t)
	urls := map[string]*url.URL{} // many cases share a URL, and once is enough
	for _, c := range cases {
		u, _ := url.Parse(c.URL)
		otherPort := &url.URL{Scheme: "http", Host: strings.TrimSuffix(u.Host, ":"+u.Port()) + ":9"}
		urls[u.String()] = u
		urls[otherPort.String()] = otherPort
	}
	for i, c := range cases {
		if testing.Short() && i%10 != 0 {
			continue
		}
		rules, _ := proxy.FromEnviron(c.Environ()).Compile()
		target, _ := url.Parse(c.URL)
		for _, runtime := range dialect.Runtimes() {
			tr, err := dialect.Translate(runtime, rules, dialect.Options{Targets: []*url.URL{target}, Budget: 16})
			if err != nil {
				continue
			}
			environ := tr.Environ()
			for _, u := range urls {
				d, p := rules.Route(u), dialect.Predict(runtime, environ, u)
				if runtime == dialect.Java && javaDiffersAsStated(tr, u, d, p) {
					continue
				}
				if p.Outcome != dialect.Unknown && !p.Agrees(d) && !widensTo(tr, u) && (!d.Direct() || len(tr.Omissions) == 0) {
					t.Errorf("%s, %s, %s: we go %v, and it %+v", c.ID, runtime, u, d, p)
				}
			}
		}
	}
}

func TestTranslate(t *testing.T) {
	const loopback = "localhost,127.0.0.1,::1,127.0.0.0/8"
	for _, tt := range []struct {
		runtime               dialect.Runtime
		list, target          string
		budget                int
		wantSuffix, wantNamed string
	}{
		{dialect.Curl, ".svc,a.test:5000", "db.ns.svc", 0, loopback + ",.svc,10.96.0.1", ".svc a.test:5000"},
		{dialect.Curl, "a.test:5000", "a.test:5000", 0, loopback + ",10.96.0.1", "a.test:5000"},
		{dialect.Curl, "a.test,.a.test,10.*,fd00::/15", "", 0, loopback + ",a.test,10.0.0.0/8,fd00::/16,fd01::/16", ""},
		{dialect.Curl, "", "10.96.0.1", 0, loopback + ",10.96.0.1", "10.96.0.1:443"},
		{dialect.Go, "10.0.0.0/31:80,n-*.a.test", "", 0, "10.96.0.1:443,10.0.0.0:80,10.0.0.1:80", "n-*.a.test"},
		{dialect.Wget, "10.0.0.0/30,10.1.0.0/31", "", 5, "::1,10.1.0.0,10.1.0.1,10.96.0.1", "10.0.0.0/30"},
		{dialect.Wget, "10.0.0.0/17", "", 1 << 20, "", "10.0.0.0/17"},
	} {
		options := dialect.Options{Budget: tt.budget}
		if tt.target != "" {
			options.Targets = []*url.URL{https(tt.target)}
		}
		config := proxy.Config{HTTPSProxy: "p.test", NoProxy: tt.list, APIServer: "10.96.0.1:443"}
		got, err := dialect.Translate(tt.runtime, compile(config), options)
		if err != nil {
			t.Fatal(err)
		}
		if list := noProxy(got); !strings.HasSuffix(list, tt.wantSuffix) || len(list) > 127<<10 {
			t.Errorf("%s, %q: got %.200q", tt.runtime, tt.list, list)
		}
		for entry := range strings.FieldsSeq(tt.wantNamed) {
			if !slices.ContainsFunc(got.Omissions, func(o dialect.Omission) bool { return o.Entry == entry }) {
				t.Errorf("%s, %q: %s is not among %v", tt.runtime, tt.list, entry, got.Omissions)
			}
		}
	}
}

func TestPythonReadsVariablesInMixedCase(t *testing.T) {
	for _, tt := range []struct {
		runtime   dialect.Runtime
		variables string
		want      dialect.Outcome
	}{
		{dialect.Urllib, "No_Proxy=a.test", dialect.Unknown},
		{dialect.HTTPX, "no_proxy=b.test NO_proxy=a.test", dialect.Unknown},
		{dialect.Requests, "no_proxy=b.test No_Proxy=a.test", dialect.Proxied},
		{dialect.Curl, "No_Proxy=a.test", dialect.Proxied},
	} {
		environ := strings.Fields("https_proxy=http://p.test:3128 " + tt.variables)
		if got := dialect.Predict(tt.runtime, environ, https("a.test")); got.Outcome != tt.want {
			t.Errorf("%s, %s: got %+v, want %s", tt.runtime, tt.variables, got, tt.want)
		}
	}
}

func TestTranslateRefuses(t *testing.T) {
	socks := compile(proxy.Config{AllProxy: "socks5://p.test"})
	for runtime, want := range map[dialect.Runtime]string{dialect.Wget: "socks5:// proxy in ALL_PROXY", "ruby": "not one of curl"} {
		if _, err := dialect.Translate(runtime, socks, dialect.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", runtime, err)
		}
	}
}

func TestOnlyEnvironShowsThePassword(t *testing.T) {
	for _, via := range []string{"http://u:SECRET@p.test:1", "u:1#SECRET@p.test", " http://u:SECRET@p.test"} {
		environ := []string{"https_proxy=" + via, "NODE_USE_ENV_PROXY=1"}
		for _, runtime := range dialect.Runtimes() {
			tr, err := dialect.Translate(runtime, compile(proxy.FromEnviron(environ)), dialect.Options{})
			var out bytes.Buffer
			fmt.Fprintf(&out, "%v %#[1]v %v %#v", tr, err, dialect.Predict(runtime, environ, https("a.test")))
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "t", tr)
			if json.NewEncoder(&out).Encode(tr) != nil || strings.Contains(out.String(), "SECRET") ||
				!strings.Contains(tr.Environ()[2], "SECRET") {
				t.Errorf("%s: %s", runtime, &out)
			}
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("a.test:443,.b.test,10.0.0.0/30,fd00::/127,https://c.test", "x.b.test", "a.test:1")
	f.Add("n-*.a.test;<local> 10.0.0.1-3:80", "n-1.a.test", "[fd00::1]")
	f.Add("fd00::/127", "[fd00:0::1]", "[fd00:0::1:5]")
	f.Add("fd00::1:443", "[fd00::1:443]", "[fd00::1]:443")
	f.Add("a.test", "[::1]", "[::1:5]")
	f.Fuzz(func(t *testing.T, list, target, other string) {
		rules, _ := proxy.Config{HTTPProxy: "p.test:1", HTTPSProxy: "p.test:1", NoProxy: list}.Compile()
		to, err := url.Parse("https://" + target)
		u, err2 := url.Parse("http://" + other)
		if rules == nil || err != nil || err2 != nil ||
			strings.ContainsAny(u.Hostname(), "[]") || strings.Contains(strings.ToLower(u.Host), ".localhost") {
			return
		}
		for _, runtime := range dialect.Runtimes() {
			dialect.Predict(runtime, []string{"http_proxy=" + target, "no_proxy=" + list, "NODE_USE_ENV_PROXY=1"}, u)
			tr, err := dialect.Translate(runtime, rules, dialect.Options{Targets: []*url.URL{to}, Budget: 8})
			if runtime == dialect.Java && javaWidensTo(tr, u) {
				continue
			}
			if err == nil && dialect.Predict(runtime, tr.Environ(), u).Outcome == dialect.Direct &&
				!rules.Route(u).Direct() && !widensTo(tr, u) {
				t.Fatalf("%s is given %q, which sends %s direct", runtime, noProxy(tr), u)
			}
		}
	})
}
