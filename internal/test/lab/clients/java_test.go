package clients

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/internal/test/proxycases"
	"github.com/wayout/wayout/proxy/dialect"
)

// javaCases set Java's properties, which no other runtime reads.
func javaCases() (cases []proxycases.Case) {
	const (
		https = " -Dhttps.proxyHost=proxy.test -Dhttps.proxyPort=3128"
		other = "-Dhttps.proxyHost=other-proxy.test"
		list  = https + " -Dhttp.nonProxyHosts="
		socks = " -DsocksProxyHost=socks.test"
	)
	add := func(u string, env map[string]string) {
		cases = append(cases, proxycases.Case{ID: fmt.Sprint("java-", len(cases)), URL: u, Env: env})
	}
	for _, text := range []string{
		"https://a.test" + https, "http://a.test" + https, "https://a.test -Dhttp.proxyHost=proxy.test",
		"https://a.test -Dhttps.proxyHost=proxy.test", "http://a.test -Dhttp.proxyHost=proxy.test",
		"https://a.test -DproxyHost=proxy.test -DproxyPort=8080", "https://a.test -Dhttps.proxyHost=proxy.test -DproxyPort=8080",
		"https://a.test -Dhttps.proxyHost=2001:db8::3 -Dhttps.proxyPort=3128", "https://a.test" + https + " " + other,
		`https://a.test '-Dhttps.proxyHost=proxy.test' -Dx="a b"`, `https://a.test -Dx="a`,
		"https://a.test" + socks, "https://a.test" + socks + " -DsocksProxyPort=8080",
		"https://a.test" + socks + " -Dhttp.nonProxyHosts=a.test -DsocksNonProxyHosts=a.test",
		"https://a.test" + list + "a.test", "https://b.a.test" + list + "a.test",
		"https://b.a.test" + list + ".a.test", "https://b.a.test" + list + "*.a.test",
		"https://a.test" + list + "*.a.test", "https://A.TEST" + list + "x|a.Test",
		"https://a.test." + list + "a.test", "https://a.test" + list + "x,a.test",
		"https://b.a.test" + list + "*.a.*", "https://b.a.test" + list + "b.*.test",
		"https://a.test" + list + "*", "https://a.test:8080" + list + "a.test:8080",
		"https://a.test" + https + " -Dhttps.nonProxyHosts=a.test",
		"https://10.0.0.1" + list + "10.*", "https://10.0.0.1" + list + "10.0.0.0/8",
		"https://[fd00::1]" + list + "[fd00::1]", "https://[fd00::1]" + list + "fd00::1", "https://[fd00::1]" + list + "[fd00:*",
		"https://localhost" + https, "https://localhost" + list + "x", "https://localhost" + list, "https://127.0.0.2" + https,
	} {
		u, options, _ := strings.Cut(text, " ")
		add(u, map[string]string{"JAVA_TOOL_OPTIONS": options})
	}
	add("https://a.test", map[string]string{"JAVA_TOOL_OPTIONS": https, "JDK_JAVA_OPTIONS": other})
	add("https://a.test", map[string]string{"JDK_JAVA_OPTIONS": https, "_JAVA_OPTIONS": other})
	return cases
}

// checkJavaOptions holds the prediction for each case equal to what Java does.
func checkJavaOptions(l lab.Lab, trap trap, fetch []string) {
	for _, c := range sample(javaCases()) {
		p := dialect.Predict(dialect.Java, c.Environ(), parse(l, c.URL))
		want := string(p.Outcome)
		if p.Outcome == dialect.Proxied {
			want = normal(parse(l, p.Proxy))
		}
		if got, out := trap.run(c.Environ(), append(slices.Clone(fetch), c.URL)); got != want {
			l.Errorf("%s with %v: predicted %s (%s), but it went %s: %s", c.URL, c.Env, want, p.Why, got, lastLine(out))
		}
	}
}
