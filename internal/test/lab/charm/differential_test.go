package charm

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy"
)

// The pieces that questions are made of.
var (
	names = strings.Fields(`example.com a.example.com b.a.example.com notexample.com EXAMPLE.Com com web a_b.test localhost
		a.localhost bücher.example BÜCHER.example a.bücher.example 1.bücher.example 3ü.test
		xn--bcher-kva.example faß.test fass.test xn--fa-hia.test
		ΟΔΟΣ.test οδος.test οδοσ.test 例え。テスト xn--r8jz45g.xn--zckzah ｅxample.com हिन्दी.test עברית.test`)
	ipv4 = strings.Fields("10.0.0.1 10.0.0.9 10.96.0.1 11.0.0.1 127.0.0.2 128.0.0.1 172.16.0.0 192.168.1.1 0.0.0.0")
	ipv6 = strings.Fields("fd00::1 FD00:0::1 fd00::1:443 fd01::1 fe80::1 100::1 2::1 ::1 :: ::ffff:10.0.0.1 ::ffff:7f00:1")

	oddHosts = strings.Fields(`010.0.0.1 10.0.0.1. 10.1 10.0.0.x a.10.0.0.1 ü_.example.com -ü.test ` + "\u0301a.test" +
		` 1.עברית.test İ.test i̇.test
		１０.0.0.1 [fe80::1%25eth0] [::1%25lo] example.com..`)
	oddEntries = strings.Fields(`10 10. 10.* 192.168 168.0.0/16 2 10.0.0.0/1 010.0.0.1 10.0.0.0/08 10.0.0.0/0.0.0.255 10.0.0.0/33
		10.0.0.1-9 10.0.0.0/8:443 [fd00::1] fe80::1%eth1 <local> . .. *.* *:443 *example.com ..example.com web:0443 web:99999
		https://web https://u:p @web web/path # NO_PROXY= https_proxy= " [ [" "] ] \ \u0023 * *`)
	oddSeparators = []string{",", ",", ",", ",", ",", ",", " ", ";", "\n", ",\n", `\,`, ""}

	proxies = []string{
		"", " ", `""`, "proxy.test", "PROXY.test:3128", "http://a.test:1/", "HTTPS://b.test",
		"socks5://c.test:1080", "socks5h://[fd00::1]:1",
		" 'http://d.test:3128'\n", "\ufeffe.test:80", "http://bücher.example:8",
		"u@f.test", "http://u:p#s/s@?@g.test", `http://D\u:50%off%40ü%ff@h.test`,
	}
	brokenProxies = []string{
		"ftp://a.test", "http://", "http://a.test/proxy.pac", "a.test:0", "a.test:65536", "a.test:",
		"http://[fd00::1", "fd00::1", "[10.0.0.1]",
		"http:/u:p@a.test", "http://u:p@a.test,http://u:p@b.test", "HTTPS_PROXY=u:p@a.test", "http://u:p w@a.test", "a..test",
	}
)

// A generator makes questions from a seed.
type generator struct{ *rand.Rand }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) port() string { return g.pick("", "", "", ":80", ":443", ":6443") }

// entry returns an entry in Go's own syntax.
func (g generator) entry() string {
	if g.IntN(50) == 0 {
		return "*"
	}
	name := g.pick("", "", ".", "*.") + g.pick(names...) + g.pick("", "", "", ".") + g.port()
	return g.pick(name, name, name, " "+name+"\t", "",
		g.pick(ipv4...)+g.port(), g.pick(ipv4...)+g.pick("/0", "/8", "/12", "/29", "/32"),
		g.pick(ipv6...), "["+g.pick(ipv6...)+"]:443", g.pick(ipv6...)+g.pick("/0", "/16", "/64", "/96", "/104", "/128"))
}

func (g generator) goList() string {
	entries := make([]string, g.IntN(6))
	for i := range entries {
		entries[i] = g.entry()
	}
	return strings.Join(entries, ",")
}

func (g generator) oddList() string {
	var list strings.Builder
	for range 1 + g.IntN(6) {
		list.WriteString(g.pick(g.entry(), g.pick(oddHosts...), g.pick(oddEntries...), g.pick(oddEntries...)))
		list.WriteString(g.pick(oddSeparators...))
	}
	return list.String()
}

func (g generator) urls() []string {
	urls := make([]string, 20)
	for i := range urls {
		name := g.pick("", "", "x.") + g.pick(names...) + g.pick("", "", ".")
		host := g.pick(name, name, name, g.pick(ipv4...), g.pick(ipv4...), "["+g.pick(ipv6...)+"]", g.pick(oddHosts...))
		scheme := g.pick("http", "https", "https", "HTTP", "ws", "wss", "ftp")
		urls[i] = scheme + "://" + g.pick("", "", "web:p@") + host + g.port() + g.pick("", "/a@web", "?web")
	}
	return urls
}

// withList returns a question about a list, with plain proxies.
func (g generator) withList(list string) question {
	return question{env{
		"HTTP_PROXY": "http://plain.test:3128", "HTTPS_PROXY": "http://secure.test:3128", "NO_PROXY": list,
		"KUBERNETES_SERVICE_HOST": g.pick("", "10.96.0.1", "fd00::1", "[fd01::1]", "example.com", ".com", "*", "10.0.0.0/8"),
		"KUBERNETES_SERVICE_PORT": g.pick("", "443", "6443", "x"),
	}, g.urls()}
}

// withVariables returns a question in which any of the variables may be set.
func (g generator) withVariables() question {
	vars := env{"REQUEST_METHOD": g.pick("", "", "", "GET")}
	for _, name := range strings.Fields("http_proxy HTTP_PROXY https_proxy HTTPS_PROXY all_proxy ALL_PROXY") {
		if g.IntN(5) == 0 {
			vars[name] = g.pick(g.pick(proxies...), g.pick(proxies...), g.pick(proxies...), g.pick(brokenProxies...))
		}
	}
	for _, name := range []string{"JUJU_CHARM_HTTP_PROXY", "JUJU_CHARM_HTTPS_PROXY"} {
		vars[name] = g.pick("", g.pick(proxies...))
	}
	for _, name := range []string{"no_proxy", "NO_PROXY", "JUJU_CHARM_NO_PROXY"} {
		vars[name] = g.goList()
	}
	return question{vars, g.urls()}
}

// canonical spells a route so that two equivalent ones are equal.
func canonical(l lab.Lab, route string) string {
	u, err := url.Parse(route)
	l.Check(err)
	if u.User != nil {
		password, _ := u.User.Password()
		u.User = url.UserPassword(u.User.Username(), password)
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimSuffix(u.String(), "/")
}

func compile(vars env) (*proxy.Rules, error) {
	var environ []string
	for name, value := range vars {
		environ = append(environ, name+"="+value)
	}
	return proxy.FromEnviron(environ).Compile()
}

// wanted returns the route that the rules give, in the form of an answer.
func wanted(l lab.Lab, rules *proxy.Rules, target string) string {
	u, err := url.Parse(target)
	l.Check(err)
	switch decision := rules.Route(u); {
	case decision.Err() != nil:
		return "error"
	case decision.ProxyURL() == nil:
		return "direct"
	default:
		return canonical(l, decision.ProxyURL().String())
	}
}

// compare holds wayout.py to Route. With goSyntax the two must agree, with no
// warning. Otherwise it may also take the proxy for a direct route, if it warns.
func compare(t *testing.T, questions []question, goSyntax bool) {
	eachPython(t, func(l lab.Lab, python string) {
		counts := map[string]int{}
		for i, answer := range ask(l, python, questions...) {
			q := questions[i]
			warned := len(answer.Warnings) > 0
			if goSyntax && warned {
				l.Errorf("%q: %q", q.Env, answer.Warnings)
			}
			rules, _ := compile(q.Env) // nil rules give an error for every URL
			for j, target := range q.URLs {
				got, want := canonical(l, answer.Routes[j]), wanted(l, rules, target)
				cautious := warned && want == "direct" && got != "error"
				if got != want && !cautious {
					l.Errorf("%q: %s goes %s, want %s", q.Env, target, got, want)
				}
				kind, _, _ := strings.Cut(got, ":")
				counts[kind]++
			}
		}
		l.Logf("%d environments, with routes %v", len(questions), counts)
		if counts["direct"] == 0 || counts["http"] == 0 {
			l.Error("the questions do not lead to both routes")
		}
	})
}

func TestSharedCasesAgreeWithRoute(t *testing.T) {
	var plain, other []question
	for _, c := range proxycases.All(t) {
		rules, _ := compile(c.Env)
		// A list that is not in Go's syntax has a finding about itself or an entry.
		odd := slices.ContainsFunc(rules.Findings(), func(f proxy.Finding) bool {
			code := string(f.Code)
			return code != "entry-host-bits" && (strings.HasPrefix(code, "entry-") || strings.HasPrefix(code, "list-"))
		})
		if odd {
			other = append(other, question{c.Env, []string{c.URL}})
		} else {
			plain = append(plain, question{c.Env, []string{c.URL}})
		}
	}
	t.Run("Go's syntax", func(t *testing.T) { compare(t, plain, true) })
	t.Run("other lists", func(t *testing.T) { compare(t, other, false) })
}

func TestGeneratedGoSyntaxEqualsRoute(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 1))}
	var questions []question
	for range 1000 {
		questions = append(questions, g.withList(g.goList()), g.withVariables())
	}
	compare(t, questions, true)
}

func TestOtherListsNeverGoDirectWhereRouteDoesNot(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	var questions []question
	for range 3000 {
		questions = append(questions, g.withList(g.oddList()))
	}
	// In each of these, a piece between commas is in Go's syntax and is still no entry.
	for _, list := range []string{"10,*", "192.168,*,*", "10,100::/64", "10.0.0.0/1,2", "a # b,*", "https://u:p,*,q@web", `["\u0023,*,"]`} {
		q := g.withList(list)
		q.URLs = []string{"https://10.0.0.1", "https://[100::1]"}
		questions = append(questions, q)
	}
	compare(t, questions, false)
}
