package inject_test

import (
	"bytes"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/internal/truststore"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

const (
	podRoots  = "/etc/wayout/ca/roots.pem"
	javaRoute = "-Dhttps.proxyHost=proxy.test -Dhttps.proxyPort=3128 -Dhttp.nonProxyHosts=127.*|172.30.0.1|[::1]|localhost|localhost. "
	javaTrust = "-Djavax.net.ssl.trustStore=/etc/wayout/ca/roots.p12 -Djavax.net.ssl.trustStoreType=PKCS12 "
	javaBoth  = "-Dwayout.begin " + javaRoute + javaTrust + "-Dwayout.end"
)

func everywhereCall() *injectCall {
	c := plainInjectCall()
	c.config = proxy.Config{HTTPSProxy: injectProxy, APIServer: "172.30.0.1:443", TrustedCA: injectCA}
	c.options.CA = operand.CAEverywhere
	return c
}

// omitted gives each omission as its code and its entry.
func omitted(injection operand.Injection) (list []string) {
	for _, o := range injection.Omissions {
		list = append(list, string(o.Code)+" "+o.Entry)
	}
	return list
}

func TestEverywhereMountsThePublicRootsAndTheCA(t *testing.T) {
	c := everywhereCall()
	if got := omitted(c.run(t)); got != nil {
		t.Errorf("omitted %v", got)
	}
	const list = "127.0.0.1,172.30.0.1,172.30.0.1:443,::1,localhost"
	want := map[string]string{
		"https_proxy": injectProxy, "HTTPS_PROXY": injectProxy, "no_proxy": list, "NO_PROXY": list, "NODE_USE_ENV_PROXY": "1",
		"SSL_CERT_FILE": podRoots, "CURL_CA_BUNDLE": podRoots, "REQUESTS_CA_BUNDLE": podRoots, "GIT_SSL_CAINFO": podRoots,
		"NODE_EXTRA_CA_CERTS": podRoots, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": podRoots, "HTTPLIB2_CA_CERTS": podRoots,
		"WGETRC":            "/etc/wayout/ca/wgetrc",
		"JAVA_TOOL_OPTIONS": javaBoth,
	}
	if diff := cmp.Diff(want, c.env()); diff != "" {
		t.Error(diff)
	}

	var files []string
	for _, item := range c.template.Spec.Volumes[0].Secret.Items {
		if len(c.companion.Data[item.Key]) > 0 {
			files = append(files, item.Path)
		}
	}
	if diff := cmp.Diff([]string{"ca-bundle.crt", "roots.p12", "roots.pem", "wgetrc"}, files); diff != "" {
		t.Error(diff)
	}
	roots, err := trust.Parse(c.companion.Data["roots.pem"])
	if err != nil || len(roots) != len(truststore.BuiltInRoots())+1 || !bytes.Contains(c.companion.Data["roots.pem"], injectCA) {
		t.Errorf("the bundle is not the public roots and the CA: %d certificates, %v", len(roots), err)
	}
}

func TestEverywhereGivesJavaTheRoute(t *testing.T) {
	hosts := make([]string, 3000)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("host%d.test", i)
	}
	for _, tt := range []struct {
		name    string
		change  func(*injectCall)
		want    string // between the marks
		omitted []string
	}{
		{"with no CA", func(c *injectCall) { c.config.TrustedCA = nil }, javaRoute, nil},
		{"with no proxy", func(c *injectCall) { c.config.HTTPSProxy = "" }, javaTrust, nil},
		{"as the Runtime", func(c *injectCall) { c.options = operand.InjectOptions{Runtime: dialect.Java, CA: operand.CASkip} },
			javaRoute, []string{"entry-widened 172.30.0.1:443"}},
		{
			"without the password",
			func(c *injectCall) { c.config.HTTPSProxy = injectLogin },
			javaRoute + javaTrust,
			[]string{"login-unsupported the proxy's login"},
		},
		{
			"unless the proxy has TLS",
			func(c *injectCall) { c.config.HTTPSProxy = "https://proxy.test" },
			javaTrust,
			[]string{"proxy-unsupported java"},
		},
		{
			"unless the list is too long",
			func(c *injectCall) { c.config.NoProxy = strings.Join(hosts, ",") },
			javaTrust,
			[]string{"list-too-long java"},
		},
		{"unless the container has its own", func(c *injectCall) { c.main().Env = []corev1.EnvVar{{Name: "HTTPS_PROXY"}} },
			javaTrust, []string{"variable-overridden main/HTTPS_PROXY", "java-route-withheld main"}},
		{"with the kubelet's API server", func(c *injectCall) { c.config.APIServer, c.config.TrustedCA = "", nil },
			"-Dhttps.proxyHost=proxy.test -Dhttps.proxyPort=3128 " +
				"-Dhttp.nonProxyHosts=127.*|[::1]|localhost|localhost.|$(KUBERNETES_SERVICE_HOST)|[$(KUBERNETES_SERVICE_HOST)] ",
			nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := everywhereCall()
			tt.change(c)
			if diff := cmp.Diff(tt.omitted, omitted(c.run(t))); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff("-Dwayout.begin "+tt.want+"-Dwayout.end", c.env()["JAVA_TOOL_OPTIONS"]); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEverywhereKeepsTheContainersJavaOptions(t *testing.T) {
	const tool, launcher = "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"
	elsewhere := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{Key: "options"}}
	moved, overridden := []string{"java-options-moved main/" + tool}, []string{"variable-overridden main/" + tool}
	for _, tt := range []struct {
		name           string
		env            []corev1.EnvVar
		envFrom        []corev1.EnvFromSource
		tool, launcher string
		omitted        []string
	}{
		{
			name: "a literal",
			env:  []corev1.EnvVar{{Name: "A"}, {Name: tool, Value: " -Da=$(A) -Db=$$(A)"}},
			tool: javaBoth + "  -Da=$(A) -Db=$$(A)",
		},
		{name: "an empty one", env: []corev1.EnvVar{{Name: tool}}, tool: javaBoth + " "},
		{name: "a repeated one", env: []corev1.EnvVar{{Name: tool, Value: "-Da"}, {Name: tool, Value: "-Db"}}, tool: javaBoth + " -Db"},
		{
			name:    "its own store",
			env:     []corev1.EnvVar{{Name: tool, Value: "-Djavax.net.ssl.trustStore=/a"}},
			tool:    javaBoth + " -Djavax.net.ssl.trustStore=/a",
			omitted: overridden,
		},
		{
			name:    "its own proxy",
			env:     []corev1.EnvVar{{Name: tool, Value: "-Dhttps.proxyHost=a"}},
			tool:    javaBoth + " -Dhttps.proxyHost=a",
			omitted: overridden,
		},
		{name: "valueFrom", env: []corev1.EnvVar{{Name: tool, ValueFrom: elsewhere}}, launcher: javaBoth, omitted: moved},
		{
			name:    "both by valueFrom",
			env:     []corev1.EnvVar{{Name: tool, ValueFrom: elsewhere}, {Name: launcher, ValueFrom: elsewhere}},
			omitted: overridden,
		},
		{
			name:     "envFrom",
			env:      []corev1.EnvVar{{Name: launcher, Value: "-Da"}},
			envFrom:  []corev1.EnvFromSource{{}},
			launcher: javaBoth + " -Da",
			omitted:  moved,
		},
		{name: "envFrom with a prefix", envFrom: []corev1.EnvFromSource{{Prefix: "DB_"}}, tool: javaBoth},
		{
			name:    "envFrom and a literal",
			env:     []corev1.EnvVar{{Name: tool, Value: "-Da"}},
			envFrom: []corev1.EnvFromSource{{}},
			tool:    javaBoth + " -Da",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := everywhereCall()
			c.main().Env, c.main().EnvFrom = tt.env, tt.envFrom
			original := c.template.DeepCopy()
			for range 2 {
				if diff := cmp.Diff(tt.omitted, omitted(c.run(t))); diff != "" {
					t.Error(diff)
				}
				got := map[string]string{}
				for _, v := range c.main().Env {
					got[v.Name] = v.Value
				}
				if diff := cmp.Diff([]string{tt.tool, tt.launcher}, []string{got[tool], got[launcher]}); diff != "" {
					t.Error(diff)
				}
			}
			c.turnOff(t)
			if diff := cmp.Diff(original, c.template); diff != "" {
				t.Errorf("turned off: %s", diff)
			}
		})
	}
}

func TestEverywhereKeepsJavaOptionsThatAreAddedLater(t *testing.T) {
	for edited, want := range map[string]string{
		javaBoth + " -Da":          "-Da",
		"-Da " + javaBoth:          "-Da ",
		"-Da " + javaBoth + " -Db": "-Da -Db",
	} {
		c := everywhereCall()
		c.run(t)
		c.main().Env[slices.IndexFunc(c.main().Env, func(v corev1.EnvVar) bool { return v.Value == javaBoth })].Value = edited
		c.config.HTTPSProxy = "other.test:1"
		c.run(t)
		if got := dialect.Predict(dialect.Java, c.environ(), &url.URL{
			Scheme: "https",
			Host:   "a.test",
		}); got.Proxy != "http://other.test:1" {
			t.Errorf("Java goes by %v", got)
		}
		c.turnOff(t)
		if diff := cmp.Diff(map[string]string{"JAVA_TOOL_OPTIONS": want}, c.env()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEverywhereRespectsTheContainersRoots(t *testing.T) {
	for name, withheld := range map[string]string{
		"SSL_CERT_FILE": "CURL_CA_BUNDLE", "SSL_CERT_DIR": "CURL_CA_BUNDLE", "CURL_CA_BUNDLE": "REQUESTS_CA_BUNDLE",
		"NODE_EXTRA_CA_CERTS": "", "AWS_CA_BUNDLE": "", "PIP_CERT": "", "WGETRC": "",
	} {
		c := everywhereCall()
		c.main().Env = []corev1.EnvVar{{Name: name, Value: "/mine"}}
		if diff := cmp.Diff([]string{"variable-overridden main/" + name}, omitted(c.run(t))); diff != "" {
			t.Error(diff)
		}
		if env := c.env(); env[name] != "/mine" || env[withheld] != "" || env["GIT_SSL_CAINFO"] != podRoots {
			t.Errorf("beside its own %s, the container has %v", name, env)
		}
	}
}

func TestEverywhereSaysWhoIgnoresTheContainersRoots(t *testing.T) {
	for name, want := range map[string]string{
		"PIP_CERT": "pip ignores beside REQUESTS_CA_BUNDLE", "SSL_CERT_DIR": "httpx ignores beside SSL_CERT_FILE",
	} {
		c := everywhereCall()
		c.main().Env = []corev1.EnvVar{{Name: name, Value: "/mine"}}
		if got := c.run(t).Omissions; len(got) != 1 || !strings.Contains(got[0].Why, want) {
			t.Errorf("%s: got %v, want %q", name, got, want)
		}
		if env := c.env(); env["REQUESTS_CA_BUNDLE"] != podRoots || env["SSL_CERT_FILE"] != podRoots {
			t.Errorf("beside its own %s, the container has %v", name, env)
		}
	}
}

func TestEverywhereSecretServesAnyTemplate(t *testing.T) {
	c := everywhereCall()
	c.config.HTTPSProxy = injectLogin
	want := c.run(t).Secret
	c.template = freshTemplate()
	c.main().Env = []corev1.EnvVar{
		{Name: "HTTPS_PROXY"},
		{Name: "SSL_CERT_FILE", Value: "/mine"},
		{Name: "JAVA_TOOL_OPTIONS", Value: "-Da"},
	}
	if !reflect.DeepEqual(want, c.run(t).Secret) {
		t.Error("the Secret depends on the template")
	}
	clear(want.Data["roots.pem"])
	if !bytes.Contains(c.run(t).Secret.Data["roots.pem"], injectCA) {
		t.Error("two Secrets share their data")
	}
}

func TestEverywhereRestartsPodsOnlyForAChange(t *testing.T) {
	for _, tt := range []struct {
		name     string
		change   func(*injectCall)
		restarts bool
	}{
		{"the CA", func(c *injectCall) { c.config.TrustedCA = injectOtherCA }, true},
		{"the list's order", func(c *injectCall) { c.config.NoProxy = "b.test,a.test" }, false},
		{"lost annotations", func(c *injectCall) { c.template.Annotations = nil }, false},
		{"the public roots", func(*injectCall) { inject.SetPublicRoots(t, truststore.BuiltInRoots()[1:]) }, false},
	} {
		c := everywhereCall()
		c.config.NoProxy = "a.test,b.test"
		c.run(t)
		before := c.template.DeepCopy()
		tt.change(c)
		c.run(t)
		if diff := cmp.Diff(before, c.template); (diff != "") != tt.restarts {
			t.Errorf("%s: the template's change is %q", tt.name, diff)
		}
	}
}

func TestEverywhereRefusesWhatCannotFit(t *testing.T) {
	for want, change := range map[string]func(*injectCall){
		"the limit is 1 MiB": func(c *injectCall) { c.config.TrustedCA = wayouttest.NewCA(strings.Repeat("x", 120<<10)).PEM },
		`JAVA_TOOL_OPTIONS of container "main" would have`: func(c *injectCall) {
			c.main().Env = []corev1.EnvVar{{Name: "JAVA_TOOL_OPTIONS", Value: strings.Repeat(" ", 128<<10-100)}}
		},
	} {
		c := everywhereCall()
		change(c)
		before := c.template.DeepCopy()
		if _, err := c.try(t); err == nil || !strings.Contains(err.Error(), want) || !cmp.Equal(before, c.template) {
			t.Errorf("got %v, want %q and no change", err, want)
		}
	}
}

// OpenShift's bundle has the public roots already.
func TestEverywhereTakesACompleteBundle(t *testing.T) {
	c := everywhereCall()
	c.config.TrustedCA = c.run(t).Secret.Data["roots.pem"]
	if !bytes.Equal(c.config.TrustedCA, c.run(t).Secret.Data["roots.pem"]) {
		t.Error("the roots are repeated")
	}
}

func BenchmarkInjectEverywhere(b *testing.B) {
	c := everywhereCall()
	rules, err := c.config.Compile()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := operand.Inject(c.template, c.companion, rules, c.options); err != nil {
			b.Fatal(err)
		}
	}
}
