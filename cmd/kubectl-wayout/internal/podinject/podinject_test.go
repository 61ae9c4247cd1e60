package podinject

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

var (
	companion = &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "proxy"},
		Data:       map[string][]byte{"hmac-key": bytes.Repeat([]byte("k"), 32)},
	}
	ca       = wayouttest.NewCA("proxy").PEM
	withAll  = proxy.Config{HTTPSProxy: "http://user:hunter2@proxy.test:3128", NoProxy: ".svc,10.0.0.0/8", TrustedCA: ca}
	withPort = proxy.Config{HTTPSProxy: "http://proxy.test:8080", NoProxy: ".svc", TrustedCA: ca}
	noCA     = proxy.Config{HTTPProxy: "http://proxy.test:3128"}
)

// futurePod has fields that client-go does not know, all named "future".
const futurePod = `{"future": 1, "metadata": {"future": 2, "annotations": {"a/b": "c"}}, "spec": {"future": 3,
	"initContainers": [{"name": "init", "future": 4}],
	"containers": [{"name": "main", "future": 5,
		"env": [{"name": "A", "value": "1", "future": 6}, {"name": "JAVA_TOOL_OPTIONS", "value": "-Xmx1g", "future": 7},
			{"name": "A", "valueFrom": {"future": 8}}],
		"volumeMounts": [{"name": "data", "mountPath": "/data", "future": 9}]}],
	"volumes": [{"name": "data", "future": {"size": 9007199254740993}}]}}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func patched(template []byte, patch Patch) []byte {
	return must(must(jsonpatch.DecodePatch(must(json.Marshal(patch)))).Apply(template))
}

func decode(text []byte) corev1.PodTemplateSpec {
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(text, &template); err != nil {
		panic(err)
	}
	return template
}

func TestPatchDoesWhatTheEngineDoes(t *testing.T) {
	relay := &inject.Relay{Image: "wayout"}
	for name, start := range map[string]string{
		"bare":    `{"spec": {"containers": [{"name": "main"}]}}`,
		"nulls":   `{"metadata": null, "spec": {"volumes": null, "containers": [{"name": "main", "env": null}]}}`,
		"empties": `{"metadata": {"annotations": {}}, "spec": {"volumes": [], "containers": [{"name": "main", "env": []}]}}`,
		"own": `{"spec": {"containers": [{"name": "main", "env": [{"name": "no_proxy"}, {"name": "JAVA_TOOL_OPTIONS"},
			{"name": "HTTPS_PROXY", "value": ""}, {"name": "NO_PROXY", "value": "own.test"}]}]}}`,
		"a port": `{"spec": {"containers": [{"name": "main", "ports": [{"containerPort": 28128}]}]}}`,
		"future": futurePod,
		"future sources": `{"spec": {"containers": [{"name": "main",
			"envFrom": [{"future": 1}, {"secretRef": {"name": "own"}, "future": 2}],
			"env": [{"name": "NO_PROXY", "valueFrom": {"future": 3}}, {"name": "JAVA_TOOL_OPTIONS", "valueFrom": {"future": 4}}]}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			template := []byte(start)
			for i, step := range []struct {
				config proxy.Config
				relay  *inject.Relay
			}{
				{withAll, relay}, {withAll, nil}, {withPort, nil}, {noCA, nil}, {noCA, relay}, {withAll, relay},
				{withAll, &inject.Relay{Image: "newer"}}, {proxy.Config{}, relay},
			} {
				plan, want := must(Plan(must(step.config.Compile()), step.relay)), decode(template)
				must(plan.Apply(&want, companion, inject.Surroundings{}))

				result := must(injectInto(template, plan))
				template = patched(template, result.Patch)
				if diff := cmp.Diff(want, decode(template), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("step %d (-want +got):\n%s", i, diff)
				}
				for _, text := range []string{"future", "9007199254740993", "creationTimestamp", "hunter2"} {
					if got, want := bytes.Count(template, []byte(text)), strings.Count(start, text); got != want {
						t.Errorf("step %d: the pod has %q %d times, want %d", i, text, got, want)
					}
				}
				if again := must(injectInto(template, plan)); len(again.Patch) > 0 {
					t.Errorf("step %d: a second injection does %v", i, again.Patch)
				}
				if want := want.Annotations[inject.RevisionAnnotation]; result.Revision != want {
					t.Errorf("step %d: got the revision %q, want %q", i, result.Revision, want)
				}
			}
		})
	}
}

func TestPodsThatAreLeftAlone(t *testing.T) {
	plan := must(Plan(must(withAll.Compile()), nil))
	merged := corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}, InitContainers: []corev1.Container{{Name: "wayout-merge"}}},
	}
	merged.Annotations = map[string]string{"wayout.dev/injected": `{"version": 1, "initContainers": ["wayout-merge"]}`}
	for name, test := range map[string]struct {
		template  string
		omissions int
	}{
		"opted out":          {`{"metadata": {"labels": {"wayout.dev/inject": "disabled"}}, "spec": {"containers": [{"name": "a"}]}}`, 0},
		"Windows":            {`{"spec": {"os": {"name": "windows"}, "containers": [{"name": "a"}]}}`, 1},
		"Windows nodes":      {`{"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}, "containers": [{"name": "a"}]}}`, 1},
		"merged credentials": {string(must(json.Marshal(merged))), 1},
	} {
		got := must(injectInto([]byte(test.template), plan))
		if got.Patch != nil || got.Secret != nil || len(got.Omissions) != test.omissions {
			t.Errorf("%s: got the patch %v and the omissions %v", name, got.Patch, got.Omissions)
		}
	}
}

func TestBadTemplates(t *testing.T) {
	for template, want := range map[string]string{
		`{`:  "reading the pod template",
		`{}`: "has no containers",
		`{"spec": {"containers": [{"name": "a", "env": [{"name": "PIN", "value": 4711}]}]}}`: "env.value of type string",
		`{"spec": {"containers": [{"name": "a"}], "volumes": [{"name": "wayout-ca"}]}}`:      `a volume "wayout-ca" of its own`,
	} {
		_, err := injectInto([]byte(template), must(Plan(must(withAll.Compile()), nil)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "4711") {
			t.Errorf("%s: got %v, want an error with %q", template, err, want)
		}
	}
}

func BenchmarkInject(b *testing.B) {
	for name, relay := range map[string]*inject.Relay{"relay": {Image: "wayout"}, "variables": nil} {
		b.Run(name, func(b *testing.B) {
			plan := must(Plan(must(withAll.Compile()), relay))
			for b.Loop() {
				must(injectInto([]byte(futurePod), plan))
			}
		})
	}
}

func injectInto(template []byte, plan *inject.Plan) (Result, error) {
	pod, err := Measure(template).Read()
	if err != nil {
		return Result{}, err
	}
	return pod.Inject(plan, companion, inject.Surroundings{})
}
