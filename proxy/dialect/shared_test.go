package dialect_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

func valueOf(tr dialect.Translation, name string) string {
	for _, pair := range tr.Environ() {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Whatever went direct by the rules, for any client, still does after a translation for another.
func TestSharedTranslationTakesNothingFromOthers(t *testing.T) {
	for _, c := range proxycases.All(t) {
		given := append(c.Environ(), "NODE_USE_ENV_PROXY=1")
		rules, err := proxy.FromEnviron(given).Compile()
		u, _ := url.Parse(c.URL)
		if err != nil {
			continue
		}
		for _, runtime := range dialect.Runtimes() {
			tr, err := dialect.Translate(runtime, rules, dialect.Options{Shared: true, Budget: 16})
			if err != nil {
				continue
			}
			after := slices.Concat(given, tr.Environ())
			if d := rules.Route(u); !d.Direct() {
				if dialect.Predict(runtime, after, u).Outcome == dialect.Direct && !widensTo(tr, u) && !javaWidensTo(tr, u) {
					t.Errorf("%s: %s is given %q, and goes direct", c.ID, runtime, noProxy(tr))
				}
			} else if d.Reason() == proxy.ReasonListed && !hasOmission(tr, dialect.OmissionEntryDropped) {
				if !compile(proxy.FromEnviron(after)).Route(u).Direct() {
					t.Errorf("%s: after %s, wayout has only %q", c.ID, runtime, noProxy(tr))
				}
				for _, other := range []dialect.Runtime{dialect.Go, dialect.Curl} {
					was := dialect.Predict(other, given, u)
					if strings.Contains(was.Why, "entry") && dialect.Predict(other, after, u).Outcome == dialect.Proxied {
						t.Errorf("%s: after %s, %s has only %q", c.ID, runtime, other, noProxy(tr))
					}
				}
			}
		}
	}
}

func TestSharedTranslation(t *testing.T) {
	listing := func(list string) proxy.Config { return proxy.Config{HTTPSProxy: "p.test:1", NoProxy: list} }
	beside := func(all string) proxy.Config {
		return proxy.Config{HTTPProxy: "p.test:1", HTTPSProxy: "p.test:1", AllProxy: all}
	}
	const loopback = "localhost,localhost.,127.0.0.1,::1"
	for _, tt := range []struct {
		runtime                 dialect.Runtime
		config                  proxy.Config
		variable, want, dropped string
	}{
		{dialect.HTTPX, listing("10.0.0.0/8,fd00::/64"), "no_proxy", "10.0.0.0/8," + loopback, "fd00::/64"},
		{dialect.Wget, listing("a.test:80,10.0.0.0/8:443"), "no_proxy",
			"a.test:80,localhost,localhost.,.localhost,.localhost.,127.0.0.1,::1", "10.0.0.0/8:443"},
		{dialect.Go, listing("[fd00::1],n-*.a.test"), "no_proxy", "fd00::1,[fd00::1],n-*.a.test", ""},
		{dialect.Curl, listing("a.test,*"), "no_proxy", "*", ""},
		{dialect.Curl, proxy.Config{NoProxy: "10.0.0.0/8"}, "no_proxy", "10.0.0.0/8", ""},
		{dialect.Go, proxy.Config{HTTPSProxy: "socks5h://s.test:1"}, "https_proxy", "socks5h://s.test:1", ""},
		{dialect.Go, beside("socks5h://s.test:1"), "all_proxy", "socks5h://s.test:1", ""},
		{dialect.HTTPX, beside("socks5h://s.test:1"), "all_proxy", "", "all_proxy"},
	} {
		tr, err := dialect.Translate(tt.runtime, compile(tt.config), dialect.Options{Shared: true})
		if err != nil {
			t.Fatal(err)
		}
		var dropped string
		for _, o := range tr.Omissions {
			if o.Code == dialect.OmissionEntryDropped {
				dropped += o.Entry
			}
		}
		if diff := cmp.Diff([]string{tt.want, tt.dropped}, []string{valueOf(tr, tt.variable), dropped}); diff != "" {
			t.Errorf("%s, %v (-want +got):\n%s", tt.runtime, tt.config, diff)
		}
	}
}

func TestAdditionsCrowdOutNoGivenEntry(t *testing.T) {
	var names []string
	for i := range 9000 {
		names = append(names, fmt.Sprintf("h%d.a.test", i))
	}
	list := strings.Join(names, ",")
	tr, err := dialect.Translate(dialect.Node, compile(proxy.Config{HTTPSProxy: "p.test:1", NoProxy: list}), dialect.Options{Shared: true})
	if err != nil || !strings.HasPrefix(noProxy(tr), list+",") {
		t.Errorf("an entry is lost, or %v", err)
	}
	tooLong := compile(proxy.Config{HTTPSProxy: "p.test:1", NoProxy: list + strings.ReplaceAll(","+list, ".a.", ".b.")})
	if _, err := dialect.Translate(dialect.Node, tooLong, dialect.Options{Shared: true}); err == nil {
		t.Error("a list past Linux's limit is cut")
	}
}

func TestJavaBytes(t *testing.T) {
	config := proxy.Config{HTTPSProxy: "p.test:1", NoProxy: "192.168.0.0/25,.svc,10.0.0.0/8", APIServer: "172.30.0.1:443"}
	options := dialect.Options{JavaBytes: 300, Targets: []*url.URL{https("192.168.0.127")}}
	tr, err := dialect.Translate(dialect.Java, compile(config), options)
	if err != nil {
		t.Fatal(err)
	}
	short := valueOf(tr, "JAVA_TOOL_OPTIONS")
	if len(short) > 300 || !hasOmission(tr, "java-8-partial") {
		t.Errorf("got %d bytes, and %v", len(short), tr.Omissions)
	}
	got := map[string]string{}
	want := map[string]string{
		"172.30.0.1": "direct direct", "192.168.0.127": "direct direct", "a.svc": "direct direct", "10.1.2.3": "direct direct",
		"192.168.0.126": "proxy direct", "a.test": "proxy proxy",
	}
	for host := range want {
		java8 := dialect.Predict(dialect.Java, []string{"JAVA_TOOL_OPTIONS=" + short}, https(host))
		got[host] = fmt.Sprint(java8.Outcome, " ", dialect.Predict(dialect.Java, tr.Environ(), https(host)).Outcome)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Java 8 and later (-want +got):\n%s", diff)
	}
}

// The lab has neither wget2 nor Node 26. These rows follow libwget 2.2.0 and Node 26.10.
func TestOtherVersions(t *testing.T) {
	for _, tt := range []struct {
		runtime    dialect.Runtime
		list, host string
		want       dialect.Outcome
	}{
		{dialect.Wget2, "x, A.test", "a.test", dialect.Direct},
		{dialect.Wget2, "a.test", "b.a.test", dialect.Proxied},
		{dialect.Wget2, ".a.test", "b.a.test", dialect.Direct},
		{dialect.Wget2, ".a.test", "a.test", dialect.Proxied},
		{dialect.Wget2, "*", "a.test", dialect.Proxied},
		{dialect.Wget2, "10.1.2.3/8", "10.9.9.9", dialect.Direct},
		{dialect.Wget2, "fd00::/15", "[fd01::1]", dialect.Direct},
		{dialect.Wget2, "10.0.0.0/8:443", "10.1.2.3", dialect.Unknown},
		{dialect.Node, "fd00::1", "[fd00::1]", dialect.Unknown},
		{dialect.Node, "[fd00::1]", "[fd00::1]", dialect.Direct},
		{dialect.Node, "a.test", "a.test.", dialect.Unknown},
		{dialect.Node, "a.test.", "a.test", dialect.Unknown},
		{dialect.Node, "a.test,a.test.", "a.test.", dialect.Direct},
	} {
		environ := []string{"https_proxy=http://p.test:1", "no_proxy=" + tt.list, "NODE_USE_ENV_PROXY=1"}
		if got := dialect.Predict(tt.runtime, environ, https(tt.host)); got.Outcome != tt.want {
			t.Errorf("%s, %q, %s: got %+v, want %s", tt.runtime, tt.list, tt.host, got, tt.want)
		}
	}
	rules := compile(proxy.Config{HTTPSProxy: "p.test:1", NoProxy: "a.test"})
	tr, _ := dialect.Translate(dialect.Wget, rules, dialect.Options{Shared: true})
	if got := dialect.Predict(dialect.Wget2, tr.Environ(), https("b.a.test")); got.Outcome != dialect.Direct {
		t.Errorf("with the variables for wget, wget2 goes by %+v", got)
	}
}
