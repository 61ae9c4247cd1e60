package inject

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	engine "github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

func service(metadata string) string {
	return "---\napiVersion: v1\nkind: Service\nmetadata: {" + metadata + "}\n"
}

// directHosts returns those of some hosts that a container's variables keep from the proxy.
func directHosts(t *testing.T, c corev1.Container, hosts ...string) (direct []string) {
	t.Helper()
	var environ []string
	for _, v := range c.Env {
		environ = append(environ, v.Name+"="+v.Value)
	}
	rules, err := proxy.FromEnviron(environ).Compile()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return !rules.Route(&url.URL{Scheme: "https", Host: host}).Direct() })
}

func TestServicesGoDirect(t *testing.T) {
	app, appInShop := deployment("name: app"), deployment("name: app, namespace: shop")
	inCluster := []engine.Service{{Namespace: "shop", Name: "cart"}}
	both := []string{"cart", "cart.shop"}
	const list = "---\n{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: cart}}]}\n"
	cartInShop := service("name: cart, namespace: shop")
	for name, test := range map[string]struct {
		input   string
		options Options
		want    []string
	}{
		"none":                         {input: app},
		"before it":                    {input: cartInShop + appInShop, want: both},
		"after it":                     {input: appInShop + cartInShop, want: both},
		"in a list":                    {input: appInShop + list, want: both},
		"neither names a namespace":    {input: app + service("name: cart"), want: []string{"cart"}},
		"the options do":               {input: app + service("name: cart"), options: Options{Namespace: "shop"}, want: both},
		"only the Service does":        {input: app + cartInShop, want: both},
		"only the workload does":       {input: appInShop + service("name: cart"), want: both},
		"another namespace":            {input: deployment("name: app, namespace: a") + cartInShop, want: both[1:]},
		"the cluster's":                {input: appInShop, options: Options{Services: inCluster}, want: both},
		"the cluster's, from anywhere": {input: app, options: Options{Services: inCluster}, want: both},
		"a public suffix":              {input: appInShop + service("name: shop")},
	} {
		t.Run(name, func(t *testing.T) {
			c := templateOf(t, inject(t, test.input, plain, test.options), "app").Spec.Containers[0]
			got := directHosts(t, c, "cart", "cart.shop", "example.shop")
			if diff := cmp.Diff(strings.Join(test.want, " "), strings.Join(got, " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAChartsOwnVariablesKeepTheClusterDirect(t *testing.T) {
	config := plain
	config.NoProxy = "10.96.0.0/12"
	for env, want := range map[string][]string{
		"{name: HTTP_PROXY, value: }, {name: HTTPS_PROXY, value: ''}, {name: NO_PROXY}": {"10.96.0.1", "db.shop.svc"},
		"{name: NO_PROXY, value: ''}":         {"10.96.0.1", "db.shop.svc"},
		"{name: NO_PROXY, value: vault.test}": {"10.96.0.1", "db.shop.svc", "vault.test"},
		"{name: no_proxy, value: vault.test}": {"10.96.0.1", "db.shop.svc", "vault.test"},
	} {
		c := templateOf(t, inject(t, withContainer(deployment("name: app"), "env: ["+env+"]"), config, Options{}), "app").Spec.Containers[0]
		if diff := cmp.Diff(want, directHosts(t, c, "10.96.0.1", "db.shop.svc", "vault.test", "example.org")); diff != "" {
			t.Errorf("%s: %s", env, diff)
		}
	}
}

func TestPythonsListHasNoIPv6Block(t *testing.T) {
	config := plain
	config.NoProxy = "fd00:10:96::/112"
	c := templateOf(t, inject(t, deployment("name: app"), config, Options{}), "app").Spec.Containers[0]
	lower, upper := variable(c, "no_proxy"), variable(c, "NO_PROXY")
	if strings.Contains(lower, "/112") || !strings.Contains(upper, "/112") {
		t.Errorf("got no_proxy=%s and NO_PROXY=%s", lower, upper)
	}
}

func TestMountedCAsAreNotHidden(t *testing.T) {
	input := withContainer(deployment("name: app"), "volumeMounts: [{name: roots, mountPath: /etc/pki/ca-trust/extracted/pem}]")
	c := templateOf(t, inject(t, input, withCA, Options{}), "app").Spec.Containers[0]
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"} {
		if value := variable(c, name); value != "" {
			t.Errorf("got %s=%s", name, value)
		}
	}
}

func TestEachWorkloadThatIsPassedOverIsNamedOnce(t *testing.T) {
	custom := func(kind, fields string) string {
		return "---\n{apiVersion: example.test/v1, kind: " + kind + ", metadata: {name: a}, " + fields + "}\n"
	}
	rollout := custom("Rollout", "spec: {template: {spec: "+podSpec+"}}")
	input := rollout + rollout +
		custom("Template", "objects: [{spec: {template: {spec: "+podSpec+"}}}]") +
		custom("Workflow", "spec: {templates: [{container: {image: a}}]}") +
		"---\n{apiVersion: v1, kind: List, items: [" + custom("Pool", "spec: {workers: {pod: "+podSpec+"}}")[4:] + "]}\n" +
		custom("Certificate", "spec: {dnsNames: [containers, image]}") +
		custom("ClusterPolicy", "spec: {pattern: {spec: "+podSpec+"}}") +
		withLabel(deployment("name: offline"), "wayout.dev/inject: disabled") +
		strings.Replace(deployment("name: windows"), "{containers:", "{os: {name: windows}, containers:", 1) +
		deployment("name: injected")
	result, err := tryInject(t, input, plain, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, passed := range result.Passed {
		got = append(got, passed.Name)
	}
	want := []string{
		"Rollout.example.test a", "Template.example.test a", "Workflow.example.test a", "Pool.example.test a",
		"Deployment offline", "Deployment windows",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
