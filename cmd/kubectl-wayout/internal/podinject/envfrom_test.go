package podinject

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

func readKnown(source inject.Source) ([]string, bool) {
	keys, known := map[string][]string{
		"proxy": {"HTTPS_PROXY", "LEVEL"},
		"list":  {"no_proxy"},
		"bare":  {"PROXY"},
		"ca":    {"SSL_CERT_FILE"},
		"java":  {"JAVA_TOOL_OPTIONS"},
	}[source.Name]
	return keys, known
}

func TestEnvFromIsAContainersOwn(t *testing.T) {
	rules := must(proxy.Config{HTTPSProxy: "http://proxy.test:8080", TrustedCA: ca}.Compile())
	watched := []string{"https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY", "SSL_CERT_FILE", "JAVA_TOOL_OPTIONS", "LEVEL"}
	const ownProxy = "variable-overridden app/HTTPS_PROXY, java-route-withheld app"
	for _, test := range []struct {
		name, container string
		absent          string // the watched variables that env lacks
		omissions       string
	}{
		{"a proxy", `"envFrom": [{"configMapRef": {"name": "proxy"}}]`, "https_proxy HTTPS_PROXY LEVEL", ownProxy},
		{
			"a Secret, twice",
			`"envFrom": [{"secretRef": {"name": "proxy"}}, {"secretRef": {"name": "proxy"}}]`,
			"https_proxy HTTPS_PROXY LEVEL",
			ownProxy,
		},
		{
			"two sources",
			`"envFrom": [{"configMapRef": {"name": "list"}}, {"configMapRef": {"name": "ca"}}]`,
			"no_proxy NO_PROXY SSL_CERT_FILE LEVEL",
			"variable-overridden app/SSL_CERT_FILE, variable-overridden app/no_proxy, java-route-withheld app",
		},
		{
			"a prefix that makes a name",
			`"envFrom": [{"prefix": "HTTPS_", "configMapRef": {"name": "bare"}}]`,
			"https_proxy HTTPS_PROXY LEVEL",
			ownProxy,
		},
		{"a prefix that hides one", `"envFrom": [{"prefix": "DB_", "configMapRef": {"name": "proxy"}}]`, "LEVEL", ""},
		{
			"Java's options",
			`"envFrom": [{"configMapRef": {"name": "java"}}]`,
			"JAVA_TOOL_OPTIONS LEVEL",
			"java-options-moved app/JAVA_TOOL_OPTIONS",
		},
		{
			"env wins",
			`"envFrom": [{"configMapRef": {"name": "proxy"}}], "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.test:8080"}]`,
			"https_proxy LEVEL", "",
		},
		{
			"unread",
			`"envFrom": [{"secretRef": {"name": "x"}}]`,
			"JAVA_TOOL_OPTIONS LEVEL",
			"java-options-moved app/JAVA_TOOL_OPTIONS, env-from-unread app",
		},
		{
			"unread, with a prefix that may matter",
			`"envFrom": [{"prefix": "NO_", "secretRef": {"name": "x"}}]`,
			"LEVEL",
			"env-from-unread app",
		},
		{"unread, with one that cannot", `"envFrom": [{"prefix": "DB_", "secretRef": {"name": "x"}}]`, "LEVEL", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			fresh := []byte(`{"spec": {"initContainers": [{"name": "app", ` + test.container + `}], "containers": [{"name": "other"}]}}`)
			blind := patched(fresh, must(Inject(fresh, companion, rules, nil)).Patch)
			for start, template := range map[string][]byte{"fresh": fresh, "injected without the sources": blind} {
				result := must(Inject(template, companion, rules, readKnown))
				template = patched(template, result.Patch)
				app := decode(template).Spec.InitContainers[0]
				absent := slices.Clone(watched)
				for _, v := range app.Env {
					absent = slices.DeleteFunc(absent, func(name string) bool { return name == v.Name })
				}
				var omissions []string
				for _, o := range result.Omissions {
					if strings.HasPrefix(o.Entry, "app") || strings.HasPrefix(o.Entry, "other") {
						omissions = append(omissions, fmt.Sprint(o.Code, " ", o.Entry))
					}
				}
				if diff := cmp.Diff([]string{test.absent, test.omissions},
					[]string{strings.Join(absent, " "), strings.Join(omissions, ", ")}); diff != "" {
					t.Errorf("%s (-want +got):\n%s", start, diff)
				}
				if diff := cmp.Diff(decode(fresh).Spec.InitContainers[0].EnvFrom, app.EnvFrom); diff != "" {
					t.Errorf("%s: envFrom changed:\n%s", start, diff)
				}
				if again := must(Inject(template, companion, rules, readKnown)); len(again.Patch) > 0 {
					t.Errorf("%s: a second injection does %v", start, again.Patch)
				}
				if want := must(Plan(rules)).Revision(companion); result.Revision != want {
					t.Errorf("%s: got the revision %q, want every pod's %q", start, result.Revision, want)
				}
			}
		})
	}
}
