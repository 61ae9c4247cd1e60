package inject_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy/dialect"
)

const tool, launcher, last = "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"

// A jvm says what one release of Java makes of the main container's variables.
type jvm struct {
	Proxied, Trusts bool
	Listed          bool // a host at the end of the list is direct
	Own             bool // it has the option -Down
}

// jvms returns what Java 8 and Java 17 get, in an image with these variables.
func (c *injectCall) jvms(t *testing.T, image map[string]string) (got [2]jvm) {
	t.Helper()
	for i := range got {
		var environ []string
		for _, name := range []string{tool, launcher, last} {
			value, ok := c.seen()[name]
			if !ok {
				value = image[name]
			}
			if i == 1 || name != launcher && len(value) < 1024 {
				environ = append(environ, name+"="+value)
			}
		}
		route := func(host string) dialect.Outcome {
			return dialect.Predict(dialect.Java, environ, &url.URL{Scheme: "https", Host: host}).Outcome
		}
		for _, host := range []string{"10.96.0.1", "a.b.svc", "10.244.0.7"} {
			if route(host) != dialect.Direct && c.options.Relay == nil {
				t.Errorf("%s goes to the proxy, given %q", host, environ)
			}
		}
		all, proxied := strings.Join(environ, " "), route("example.org") == dialect.Proxied
		got[i] = jvm{proxied, strings.Contains(all, "roots.p12"),
			proxied && route("100.127.0.1") == dialect.Direct, strings.Contains(all, "-Down")}
	}
	return got
}

func TestWhatEachJavaGets(t *testing.T) {
	const short, long = "100.127.0.0/16", "100.64.0.0/10"
	var (
		all       = jvm{Proxied: true, Trusts: true, Listed: true, Own: true}
		route     = jvm{Proxied: true, Listed: true, Own: true}
		shortened = jvm{Proxied: true, Trusts: true, Own: true}
		hidden    = jvm{Proxied: true, Trusts: true, Listed: true}
		own       = jvm{Own: true}

		moved, partial = []string{"java-options-moved main"}, []string{"java-8-partial main"}
		inImage        = map[string]string{tool: "-Down"}
		elsewhere      = &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "mine"}, Key: tool,
		}}
	)
	for _, tt := range []struct {
		name, image, list string
		options           operand.InjectOptions
		env               []corev1.EnvVar
		envFrom           bool
		imageEnv          map[string]string
		want              [2]jvm
		omitted           []string
	}{
		{name: "the image's options", list: short, imageEnv: inImage, want: [2]jvm{route, all}},
		{name: "an image that shows Java", image: "java-app", list: short, imageEnv: inImage, want: [2]jvm{route, all}, omitted: moved},
		{name: "one that shows 17", image: "openjdk:17", list: long, imageEnv: inImage, want: [2]jvm{own, all}},
		{name: "one that shows 8", image: "eclipse-temurin:8-jre", list: short, imageEnv: inImage, want: [2]jvm{all, all}},
		{
			name: "one that shows 8, with a long list", image: "tomcat:9-jre8", list: long, imageEnv: inImage,
			want: [2]jvm{shortened, shortened}, omitted: partial,
		},
		{
			name: "the relay", list: long, options: operand.InjectOptions{Relay: relayOptions()}, imageEnv: inImage,
			want: [2]jvm{{Proxied: true, Own: true}, shortened},
		},
		{
			name: "CAEverywhere by name", list: short, options: operand.InjectOptions{CA: operand.CAEverywhere}, imageEnv: inImage,
			want: [2]jvm{hidden, hidden},
		},
		{
			name: "CAEverywhere beside envFrom", list: short, options: operand.InjectOptions{CA: operand.CAEverywhere, TakeOver: true},
			envFrom: true, want: [2]jvm{route, all},
		},
		{name: "its own options", list: short, env: []corev1.EnvVar{{Name: tool, Value: "-Down"}}, want: [2]jvm{all, all}},
		{name: "an empty variable", list: short, env: []corev1.EnvVar{{Name: tool}}, want: [2]jvm{hidden, hidden}},
		{
			name: "its own options, and a long list", list: long, env: []corev1.EnvVar{{Name: tool, Value: "-Down"}},
			want: [2]jvm{shortened, all}, omitted: partial,
		},
		{
			name: "options that leave no room", list: short, env: []corev1.EnvVar{{Name: tool,
				Value: "-Down=" + strings.Repeat("x", 1000)}},
			want: [2]jvm{own, all}, omitted: partial,
		},
		{name: "its own last options", list: short, env: []corev1.EnvVar{{Name: last, Value: "-Down"}},
			want: [2]jvm{route, all}, omitted: moved},
		{name: "valueFrom", list: short, env: []corev1.EnvVar{{Name: tool, ValueFrom: elsewhere}},
			want: [2]jvm{route, all}, omitted: moved},
		{name: "envFrom", list: short, envFrom: true, want: [2]jvm{route, all}},
		{
			name: "both by valueFrom", list: short,
			env:  []corev1.EnvVar{{Name: tool, ValueFrom: elsewhere}, {Name: launcher, ValueFrom: elsewhere}},
			want: [2]jvm{own, own}, omitted: []string{"variable-overridden main/" + tool},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := everywhereCall()
			c.config.NoProxy, c.config.APIServer, c.options = tt.list, "", tt.options
			c.options.Containers, c.objects = []string{"main"}, map[string]map[string]string{"mine": inImage}
			c.main().Image, c.main().Env = tt.image, tt.env
			if tt.envFrom {
				c.main().EnvFrom = fromConfigMap("mine")
			}
			original := c.template.DeepCopy()
			for range 2 {
				expect(t, "omissions", tt.omitted, omitted(c.run(t)))
				expect(t, "Java 8 and 17", tt.want, c.jvms(t, tt.imageEnv))
			}
			c.turnOff(t)
			expect(t, "turned off", original, c.template)
		})
	}
}

func TestJavaIsToldNoMoreThanSuitsIt(t *testing.T) {
	hosts := make([]string, 3000)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("host%d.test", i)
	}
	setEnv := func(name, value string) func(*injectCall) {
		return func(c *injectCall) { c.main().Env = []corev1.EnvVar{{Name: name, Value: value}} }
	}
	for _, tt := range []struct {
		name         string
		change       func(*injectCall)
		route, trust bool
		omitted      []string
	}{
		{"no CA", func(c *injectCall) { c.config.TrustedCA = nil }, true, false, nil},
		{"no proxy", func(c *injectCall) { c.config.HTTPSProxy = "" }, false, true, nil},
		{"another Runtime", func(c *injectCall) { c.options.Runtime = dialect.Go }, false, false, nil},
		{"a login", func(c *injectCall) { c.config.HTTPSProxy = injectLogin }, true, true, []string{"login-unsupported the proxy's login"}},
		{"a proxy with TLS", func(c *injectCall) { c.config.HTTPSProxy = "https://proxy.test" }, false, true,
			[]string{"proxy-unsupported java"}},
		{"a vast list", func(c *injectCall) { c.config.NoProxy = strings.Join(hosts, ",") }, false, true, []string{"list-too-long java"}},
		{"its own variable", setEnv("HTTPS_PROXY", ""), false, true,
			[]string{"variable-overridden main/HTTPS_PROXY", "java-route-withheld main"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := everywhereCall()
			tt.change(c)
			expect(t, "omissions", tt.omitted, omitted(c.run(t)))
			options := c.seen()[launcher]
			expect(t, options, []bool{tt.route, tt.trust, false}, []bool{
				strings.Contains(options, "proxyHost"), strings.Contains(options, "trustStore"), strings.Contains(options, injectPassword),
			})
		})
	}
}

func TestAContainersOwnJavaSettingsWin(t *testing.T) {
	const mine = "-Dhttps.proxyHost=mine.test -Dhttps.proxyPort=1 -Djavax.net.ssl.trustStore=/mine"
	for _, name := range []string{tool, launcher, last} {
		for _, list := range []string{"", "100.64.0.0/10"} {
			c := everywhereCall()
			c.config.NoProxy, c.main().Image, c.main().Env = list, "openjdk:8", []corev1.EnvVar{{Name: name, Value: mine}}
			if got := omitted(c.run(t)); !slices.Contains(got, "variable-overridden main/"+name) {
				t.Errorf("omitted %v", got)
			}
			seen := c.seen()
			if all := strings.TrimSpace(seen[tool] + " " + seen[launcher] + " " + seen[last]); !strings.HasSuffix(all, mine) {
				t.Errorf("ours outrank those in %s: %s", name, all)
			}
		}
	}
}

func TestJavaOptionsThatAreAddedLaterStay(t *testing.T) {
	for form, want := range map[string]string{"%s -Da": "-Da", "-Da %s": "-Da ", "-Da %s -Db": "-Da -Db"} {
		c := everywhereCall()
		c.run(t)
		v := &c.main().Env[slices.IndexFunc(c.main().Env, func(v corev1.EnvVar) bool { return v.Name == launcher })]
		v.Value = fmt.Sprintf(form, v.Value)
		c.config.HTTPSProxy = "other.test:1"
		c.run(t)
		expect(t, "Java's proxy", "http://other.test:1", dialect.Predict(dialect.Java, c.environ(),
			&url.URL{Scheme: "https", Host: "a.test"}).Proxy)
		c.turnOff(t)
		expect(t, "turned off", map[string]string{launcher: want}, c.env())
	}
}
