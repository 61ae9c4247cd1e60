package inject

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnvFromIsReadFromTheStream(t *testing.T) {
	const (
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: shop}, data: {HTTPS_PROXY: eA==}}"

		own      = "its own"
		injected = "in env"
		defaults = "as a default, which the source outranks"
	)
	secret := strings.Replace(configMap, "ConfigMap", "Secret", 1)
	for _, test := range []struct{ name, ref, source, namespace, want string }{
		{"a ConfigMap", "configMapRef", configMap, "shop", own},
		{"in a list", "configMapRef", "{apiVersion: v1, kind: ConfigMapList, items: [" + configMap + "]}", "shop", own},
		{"a Secret", "secretRef", secret, "shop", own},
		{"stringData", "secretRef", strings.Replace(secret, " data:", " stringData:", 1), "shop", own},
		{"an empty value", "configMapRef", strings.Replace(configMap, "eA==", "''", 1), "shop", injected},
		{"no value", "configMapRef", strings.Replace(configMap, "eA==", "null", 1), "shop", injected},
		{"a Secret's newline", "secretRef", strings.Replace(secret, "eA==", "Cg==", 1), "shop", injected},
		{"both fields", "secretRef", strings.Replace(secret, " data:", " stringData: {HTTPS_PROXY: ''}, data:", 1), "shop", injected},
		{"another kind", "secretRef", configMap, "shop", defaults},
		{"another namespace", "configMapRef", configMap, "other", defaults},
		{"absent", "configMapRef", "", "shop", defaults},
	} {
		t.Run(test.name, func(t *testing.T) {
			input := withContainer(deployment("name: app"), "envFrom: [{"+test.ref+": {name: own, optional: true}}]")
			input += "---\n" + test.source + "\n"
			output := inject(t, input, plain, Options{Namespace: test.namespace})
			c, got := templateOf(t, output, "app").Spec.Containers[0], own
			switch {
			case variable(c, "HTTPS_PROXY") == plain.HTTPSProxy:
				got = injected
			case len(c.EnvFrom) == 2 && secretData(t, output)[c.EnvFrom[0].SecretRef.Name]["HTTPS_PROXY"] == plain.HTTPSProxy:
				got = defaults
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("%s in\n%s", diff, output)
			}
		})
	}
}
