package dialect_test

import (
	"strings"
	"testing"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

func TestTranslationKeepsWhatWorkedAsGiven(t *testing.T) {
	for list, host := range map[string]string{
		".svc":                "db.ns.svc",
		"<local>,.svc":        "db.ns.svc",
		"a*.test,.ab.test":    "x.ab.test",
		".cluster.local.":     "db.ns.svc.cluster.local.",
		".a.test:5000":        "b.a.test:5000",
		"fd00::1":             "[fd00::1]",
		"::1":                 "[::1]",
		"https://a.test:6443": "a.test:6443",
	} {
		given := []string{"https_proxy=http://p.test:3128", "no_proxy=" + list, "NODE_USE_ENV_PROXY=1"}
		worked := 0
		for _, runtime := range dialect.Runtimes() {
			// Java follows no entry: it is direct because it sees no proxy.
			if runtime == dialect.Java || dialect.Predict(runtime, given, https(host)).Outcome != dialect.Direct {
				continue
			}
			worked++
			tr, err := dialect.Translate(runtime, compile(proxy.FromEnviron(given)), dialect.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if got := dialect.Predict(runtime, tr.Environ(), https(host)); got.Outcome != dialect.Direct {
				t.Errorf("%s: %q became %q, and %s goes by %+v", runtime, list, noProxy(tr), host, got)
			}
		}
		if worked == 0 {
			t.Errorf("no runtime follows %q", list)
		}
	}
}

func TestAPIServerSurvivesEveryTranslation(t *testing.T) {
	for api := range strings.FieldsSeq("10.96.0.1:443 10.96.0.1:6443 [fd00::1]:443 api.test:6443") {
		for _, list := range []string{"", api, "10.0.0.0/8,fd00::/16,.test", "https://" + api} {
			for _, runtime := range dialect.Runtimes() {
				config := proxy.Config{HTTPSProxy: "p.test:1", NoProxy: list, APIServer: api}
				tr, err := dialect.Translate(runtime, compile(config), dialect.Options{})
				if err != nil {
					t.Fatal(err)
				}
				for host, want := range map[string]dialect.Outcome{
					api: dialect.Direct, strings.TrimSuffix(api, ":443"): dialect.Direct, "a.example": dialect.Proxied,
				} {
					if got := dialect.Predict(runtime, tr.Environ(), https(host)); got.Outcome != want {
						t.Errorf("%s: %q became %q, and %s goes by %+v", runtime, list, noProxy(tr), host, got)
					}
				}
			}
		}
	}
}

func TestGoDependsOnItsVersionWhereTheCasesDiffer(t *testing.T) {
	for variables, want := range map[string]dialect.Outcome{
		"HTTPS_PROXY=p.test:1 https_proxy=q.test:1":            dialect.Unknown,
		"HTTPS_PROXY=p.test:1 NO_PROXY=a.test no_proxy=b.test": dialect.Unknown,
		"HTTPS_PROXY=p.test:1 NO_PROXY=c.test no_proxy=b.test": dialect.Proxied,
		"https_proxy=p.test:1 NO_PROXY=a.test no_proxy=":       dialect.Direct,
	} {
		got := dialect.Predict(dialect.Go, strings.Fields(variables), https("a.test"))
		if got.Outcome != want || want == dialect.Unknown && !strings.Contains(got.Why, "depends on the version") {
			t.Errorf("%s: got %+v, want %s", variables, got, want)
		}
	}
}
