package webhook

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConfigMapsOfEnvFromAreRead(t *testing.T) {
	const fromProxy = `{"configMapRef": {"name": "proxy"}}`
	for _, test := range []struct{ name, namespace, envFrom, reads, codes string }{
		{"none", "shop", ``, "", ""},
		{"once", "shop", fromProxy + "," + fromProxy, "configmap/proxy", "variable-overridden"},
		{"a Secret", "shop", `{"secretRef": {"name": "proxy"}}`, "", "defaults"},
		{"missing and optional", "shop", `{"configMapRef": {"name": "gone", "optional": true}}`, "configmap/gone", ""},
		{"missing and required", "shop", `{"configMapRef": {"name": "gone"}}`, "configmap/gone", "defaults"},
		{"forbidden", "shop", `{"configMapRef": {"name": "locked", "optional": true}}`, "configmap/locked", "defaults"},
		{"not opted in", "outsider", fromProxy, "", "pod-skipped"},
	} {
		t.Run(test.name, func(t *testing.T) {
			store := newFakeStore()
			r := newReplica(t, store, compile(t, "http://proxy.test:3128", testCA))
			r.create(test.namespace, plainPod)
			pod := `{"spec": {"containers": [{"name": "app", "env": [{"name": "JAVA_TOOL_OPTIONS"}], "envFrom": [` + test.envFrom + `]}]}}`
			response := r.review(podRequest(test.namespace, pod))
			if !response.Allowed {
				t.Fatal(response.Result.Message)
			}
			reads := slices.DeleteFunc(strings.Fields(store.takeCalls()), func(call string) bool {
				return !strings.HasPrefix(call, "configmap/")
			})
			var codes []string
			for _, warning := range response.Warnings {
				codes = append(codes, strings.Fields(warning)[1])
			}
			if strings.Contains(store.holdings(), "-env") {
				codes = append(codes, "defaults")
			}
			if diff := cmp.Diff([]string{test.reads, test.codes},
				[]string{strings.Join(reads, " "), strings.Join(codes, " ")}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
