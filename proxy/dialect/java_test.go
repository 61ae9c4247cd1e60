package dialect_test

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

func hasOmission(tr dialect.Translation, code dialect.OmissionCode) bool {
	return slices.ContainsFunc(tr.Omissions, func(o dialect.Omission) bool { return o.Code == code })
}

// javaWidensTo reports whether u's host is in Java's built-in list, or is a name
// that starts as an address does while the translation says that it widens.
func javaWidensTo(tr dialect.Translation, u *url.URL) bool {
	host := u.Hostname()
	first, _, _ := strings.Cut(host, ".")
	_, notAddress := netip.ParseAddr(host)
	_, notOctet := netip.ParseAddr(first + ".0.0.0")
	return first == "127" || host == "0.0.0.0" || notAddress != nil && notOctet == nil && hasOmission(tr, dialect.OmissionEntryWidened)
}

// javaDiffersAsStated reports whether Java goes direct by javaWidensTo, or takes
// the right proxy without the login that the translation says it lacks.
func javaDiffersAsStated(tr dialect.Translation, u *url.URL, d proxy.Decision, p dialect.Prediction) bool {
	if p.Outcome == dialect.Direct {
		return javaWidensTo(tr, u)
	}
	via := d.ProxyURL()
	return via != nil && via.User != nil && hasOmission(tr, "login-unsupported") && strings.Contains(p.Proxy, "://"+via.Host)
}

func TestTranslateForJava(t *testing.T) {
	const (
		loopback = "localhost|localhost.|127.*|[::1]"
		secure   = "-Dhttps.proxyHost=p.test -Dhttps.proxyPort=3128 -Dhttp.nonProxyHosts=" + loopback
	)
	listing := func(list string) proxy.Config { return proxy.Config{HTTPSProxy: "p.test:3128", NoProxy: list} }
	for name, tt := range map[string]struct {
		config  proxy.Config
		options dialect.Options
		want    string
		omitted []string
	}{
		"no proxy":    {},
		"names":       {config: listing("a.test,.svc"), want: secure + "|a.test|*.a.test|a.test.|*.a.test.|*.svc|*.svc."},
		"everything":  {config: listing("*"), want: ""},
		"loopback":    {config: listing("127.0.0.0/8"), want: secure},
		"small block": {config: listing("10.0.0.0/31"), want: secure + "|10.0.0.0|10.0.0.1"},
		"IPv4 blocks": {
			config: listing("10.0.0.0/8,172.16.0.0/15"),
			want:   secure + "|172.16.*|172.17.*|10.*", omitted: []string{"entry-widened 172.16.0.0/15", "entry-widened 10.0.0.0/8"},
		},
		"IPv6": {
			config: listing("fd00::1,fd00:10::/31,fd01::/64"),
			want:   secure + "|[fd00::1]|[fd00:10:*|[fd00:11:*", omitted: []string{"over-budget fd01::/64"},
		},
		"over budget": {
			config: listing("172.16.0.0/12"), options: dialect.Options{Budget: 15, Targets: []*url.URL{https("172.16.0.9")}},
			want: secure + "|172.16.0.9", omitted: []string{"over-budget 172.16.0.0/12"},
		},
		"port, pattern": {
			config: listing("a.test:80,n-*.a.test"), options: dialect.Options{Targets: []*url.URL{https("n-1.a.test")}},
			want: secure + "|n-1.a.test", omitted: []string{"port-unsupported a.test:80", "pattern-unsupported n-*.a.test"},
		},
		"API server": {
			config: proxy.Config{HTTPSProxy: "p.test:3128", APIServer: "[fd00::1]:443"},
			want:   secure + "|[fd00::1]", omitted: []string{"entry-widened [fd00::1]:443"},
		},
		"login": {
			config: proxy.Config{HTTPSProxy: "http://u:SECRET@p.test:3128"},
			want:   secure, omitted: []string{"login-unsupported the proxy's login"},
		},
		"SOCKS": {
			config:  proxy.Config{HTTPSProxy: "socks5://s.test"},
			want:    "-DsocksProxyHost=s.test -DsocksProxyPort=1080 -DsocksNonProxyHosts=" + loopback + " -Dhttp.nonProxyHosts=" + loopback,
			omitted: []string{"http-proxy-unset http_proxy", "socks-partial the SOCKS proxy"},
		},
	} {
		tr, err := dialect.Translate(dialect.Java, compile(tt.config), tt.options)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, pair := range tr.Environ() {
			if value, ok := strings.CutPrefix(pair, "JAVA_TOOL_OPTIONS="); ok {
				got = value
			}
		}
		var omitted []string
		for _, o := range tr.Omissions {
			omitted = append(omitted, string(o.Code)+" "+o.Entry)
		}
		if diff := cmp.Diff(tt.want, got) + cmp.Diff(tt.omitted, omitted); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestJavaRefusesProxiesThatItCannotUse(t *testing.T) {
	for want, config := range map[string]proxy.Config{
		"https:// proxy": {HTTPSProxy: "https://p.test"},
		"two SOCKS":      {HTTPProxy: "socks5://a.test", HTTPSProxy: "socks5://b.test"},
	} {
		_, err := dialect.Translate(dialect.Java, compile(config), dialect.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPredictForJava(t *testing.T) {
	const tool = "JAVA_TOOL_OPTIONS=-Xmx1g -Dhttps.proxyHost=p.test "
	for _, tt := range []struct {
		environ []string
		want    string
	}{
		{[]string{"https_proxy=http://p.test:1"}, "direct"},
		{[]string{tool}, "proxy http://p.test:443"},
		{[]string{tool, "JDK_JAVA_OPTIONS=-Dhttps.proxyPort=1"}, "proxy http://p.test:1"},
		{[]string{tool, "JDK_JAVA_OPTIONS=-Dhttps.proxyPort=1", "_JAVA_OPTIONS=-Dhttps.proxyPort=2"}, "proxy http://p.test:2"},
		{[]string{tool + `-Dhttp.nonProxyHosts="b c|*.TEST"`}, "direct"},
		{[]string{tool + "-Dhttp.nonProxyHosts=.test,a.test"}, "proxy http://p.test:443"},
		{[]string{tool + "-Dhttps.nonProxyHosts=a.test"}, "proxy http://p.test:443"},
		{[]string{tool + "-Dx='"}, "error"},
		{[]string{tool, "JDK_JAVA_OPTIONS=@file"}, "unknown"},
		{[]string{"JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=u:SECRET@p.test"}, "unknown"},
		{[]string{"JAVA_TOOL_OPTIONS=-DsocksProxyHost=s.test"}, "proxy socks5://s.test:1080"},
	} {
		p := dialect.Predict(dialect.Java, tt.environ, https("a.test"))
		if got := strings.TrimSpace(string(p.Outcome) + " " + p.Proxy); got != tt.want || strings.Contains(p.Why, "SECRET") {
			t.Errorf("%q: got %+v, want %s", tt.environ, p, tt.want)
		}
	}
}
