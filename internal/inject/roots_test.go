package inject_test

import (
	"bytes"
	"fmt"
	"maps"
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
	"github.com/wayout/wayout/wayouttest"
)

const podRoots = "/etc/wayout/ca/roots.pem"

func everywhereCall() *injectCall {
	c := plainInjectCall()
	c.config = proxy.Config{HTTPSProxy: injectProxy, APIServer: "172.30.0.1:443", TrustedCA: injectCA}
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
	got := c.env()
	maps.DeleteFunc(got, func(name, _ string) bool { return inject.IsProxyVariable(name) || strings.Contains(name, "JAVA") })
	expect(t, "the variables", map[string]string{
		"SSL_CERT_DIR":   "/etc/wayout/ca/:/etc/ssl/certs:/etc/pki/tls/certs:/etc/pki/ca-trust/extracted/pem/directory-hash",
		"GIT_SSL_CAPATH": "/etc/wayout/ca", "NODE_EXTRA_CA_CERTS": "/etc/wayout/ca/ca-bundle.crt", "WGETRC": "/etc/wayout/ca/wgetrc",
		"REQUESTS_CA_BUNDLE": podRoots, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": podRoots, "HTTPLIB2_CA_CERTS": podRoots,
		"SSL_CERT_FILE": podRoots, "CURL_CA_BUNDLE": podRoots, "NODE_USE_ENV_PROXY": "1",
	}, got)

	var files []string
	for _, item := range c.template.Spec.Volumes[0].Secret.Items {
		if len(c.companion.Data[item.Key]) > 0 {
			files = append(files, item.Path)
		}
	}
	certs, _ := trust.Parse(injectCA)
	want := []string{"ca-bundle.crt", strings.TrimPrefix(got["SSL_CERT_DIR"],
		"/etc/wayout/ca/") + "/ca-bundle.crt", "roots.p12", "roots.pem", "wgetrc"}
	expect(t, "the files", slices.AppendSeq(want, maps.Keys(truststore.Directory(certs))), files)
	roots, err := trust.Parse(c.companion.Data["roots.pem"])
	if err != nil || len(roots) != len(truststore.BuiltInRoots())+1 || !bytes.Contains(c.companion.Data["roots.pem"], injectCA) {
		t.Errorf("the bundle is not the public roots and the CA: %d certificates, %v", len(roots), err)
	}
}

func TestEverywhereRespectsTheContainersRoots(t *testing.T) {
	for _, tt := range []struct {
		own  corev1.EnvVar
		want map[string]string
	}{
		{corev1.EnvVar{Name: "SSL_CERT_FILE", Value: "/mine"}, map[string]string{"CURL_CA_BUNDLE": "/mine"}},
		{corev1.EnvVar{Name: "SSL_CERT_FILE", Value: "$(HOME)/mine"}, map[string]string{"CURL_CA_BUNDLE": "", "SSL_CERT_DIR": ""}},
		{corev1.EnvVar{Name: "SSL_CERT_DIR", Value: "/mine"}, map[string]string{"CURL_CA_BUNDLE": "", "SSL_CERT_FILE": podRoots}},
		{corev1.EnvVar{Name: "CURL_CA_BUNDLE", Value: "/mine"}, map[string]string{"REQUESTS_CA_BUNDLE": ""}},
		{corev1.EnvVar{Name: "NODE_EXTRA_CA_CERTS", Value: "/mine"}, nil},
		{corev1.EnvVar{Name: "AWS_CA_BUNDLE", Value: "/mine"}, nil},
		{corev1.EnvVar{Name: "WGETRC", Value: "/mine"}, nil},
	} {
		c := everywhereCall()
		c.main().Env = []corev1.EnvVar{tt.own}
		expect(t, "omissions", []string{"variable-overridden main/" + tt.own.Name}, omitted(c.run(t)))
		want := map[string]string{tt.own.Name: tt.own.Value, "GIT_SSL_CAPATH": "/etc/wayout/ca"}
		maps.Copy(want, tt.want)
		for name, value := range want {
			expect(t, name+" beside "+tt.own.Name, value, c.env()[name])
		}
	}
}

func TestManyCAsGoInBundles(t *testing.T) {
	c := everywhereCall()
	for i := range 25 {
		c.config.TrustedCA = slices.Concat(c.config.TrustedCA, wayouttest.NewCA(fmt.Sprint(i)).PEM)
	}
	c.run(t)
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
		expect(t, name, podRoots, c.env()[name])
	}
}

func TestPublicRootsAloneAreNoExtraCA(t *testing.T) {
	c := plainInjectCall()
	c.config.TrustedCA = truststore.PEM(truststore.BuiltInRoots())
	c.run(t)
	expect(t, "the template", plainInjectCall().template, c.template)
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
		if env := c.env(); env["REQUESTS_CA_BUNDLE"] != podRoots {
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
		`JDK_JAVA_OPTIONS of container "main" would have`: func(c *injectCall) {
			c.main().Env = []corev1.EnvVar{{Name: "JDK_JAVA_OPTIONS", Value: strings.Repeat(" ", 128<<10-100)}}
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
