package inject

import (
	"slices"
	"strings"
	"testing"
)

func TestEnvFromIsReadFromTheStream(t *testing.T) {
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: shop}, data: {HTTPS_PROXY: x}}"
	secret := strings.Replace(configMap, "ConfigMap", "Secret", 1)
	for _, test := range []struct {
		name, ref, source, namespace string
		kept                         bool
	}{
		{"a ConfigMap", "configMapRef", configMap, "shop", true},
		{"in a list", "configMapRef", "{apiVersion: v1, kind: ConfigMapList, items: [" + configMap + "]}", "shop", true},
		{"a Secret", "secretRef", secret, "shop", true},
		{"stringData", "secretRef", strings.Replace(secret, " data:", " stringData:", 1), "shop", true},
		{"another kind", "secretRef", configMap, "shop", false},
		{"another namespace", "configMapRef", configMap, "other", false},
		{"absent", "configMapRef", "", "shop", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			source := "---\n# The settings\n" + test.source + "\n"
			input := strings.Replace(deployment("name: app"), "name: main",
				"name: main, envFrom: [{"+test.ref+": {name: own, optional: true}}]", 1) + source
			options := Options{Namespace: test.namespace}
			output := inject(t, input, plain, options)
			if kept := !strings.Contains(strings.ToLower(strings.TrimSuffix(output, source)), "https_proxy"); kept != test.kept {
				t.Errorf("its own proxy is kept: %v, want %v, in\n%s", kept, test.kept, output)
			}
			result, err := tryInject(t, input, plain, options)
			if err != nil {
				t.Fatal(err)
			}
			if warned := slices.ContainsFunc(result.Omissions, func(o Omission) bool {
				return o.Code == "env-from-unread"
			}); warned == test.kept {
				t.Errorf("got the omissions %v", result.Omissions)
			}
		})
	}
}
