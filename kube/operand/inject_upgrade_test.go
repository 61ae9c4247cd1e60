package operand_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// A firstReleaseWorkload is a call to the first release's Inject, and its
// result. That release wrote the file of them, so it is never regenerated.
type firstReleaseWorkload struct {
	Name, NoProxy, APIServer string
	Runtime                  dialect.Runtime
	CA                       operand.CAMode
	Template                 *corev1.PodTemplateSpec
	Data                     map[string][]byte
}

func freshTemplate() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
}

// call returns the same call again, with the stored companion.
func (w firstReleaseWorkload) call(template *corev1.PodTemplateSpec) *injectCall {
	c := plainInjectCall()
	c.template, c.companion.Data = template.DeepCopy(), w.Data
	c.config = proxy.Config{HTTPSProxy: injectProxy, NoProxy: w.NoProxy, APIServer: w.APIServer, TrustedCA: w.Data["ca-bundle.crt"]}
	c.options = operand.InjectOptions{Runtime: w.Runtime, CA: w.CA}
	return c
}

// asCurrent returns the template of a workload that has c's inputs and key, and
// was never held back.
func (c *injectCall) asCurrent(t *testing.T) *corev1.PodTemplateSpec {
	t.Helper()
	other := *c
	other.template, other.companion = freshTemplate(), c.companion.DeepCopy()
	other.companion.Data["rendering"] = []byte("current")
	if isHeldBack(other.run(t)) {
		t.Error("the marker does not end the hold")
	}
	return other.template
}

func isHeldBack(injection operand.Injection) bool {
	return slices.ContainsFunc(injection.Omissions, func(o dialect.Omission) bool { return o.Code == "upgrade-held-back" })
}

func TestUpgradeAloneRestartsNoPod(t *testing.T) {
	text, err := os.ReadFile("testdata/inject-first-release.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	unchanged := []string{".svc", ".svc for go", ".svc for wget", ".svc for httpx", "final dot", "covered API server", "API server by name"}
	for line := range bytes.Lines(text) {
		var w firstReleaseWorkload
		if err := json.Unmarshal(line, &w); err != nil {
			t.Fatal(err)
		}
		t.Run(w.Name, func(t *testing.T) {
			wantHeld := !slices.Contains(unchanged, w.Name)
			for _, start := range []*corev1.PodTemplateSpec{w.Template, freshTemplate()} {
				c := w.call(start)
				for range 2 {
					c.template = start.DeepCopy()
					if held := isHeldBack(c.run(t)); held != wantHeld {
						t.Errorf("held back: %v", held)
					}
					if diff := cmp.Diff(w.Template, c.template); diff != "" {
						t.Fatalf("the pods would restart: %s", diff)
					}
				}
				if diff := cmp.Diff(w.Data, c.companion.Data); !wantHeld && diff != "" {
					t.Errorf("the Secret changed: %s", diff)
				}

				// A change of settings ends the hold, and undoing it does not bring it back.
				for _, via := range []string{"other.test:1", injectProxy} {
					c.template, c.config.HTTPSProxy = start.DeepCopy(), via
					if isHeldBack(c.run(t)) {
						t.Errorf("with %s it is held back", via)
					}
					if diff := cmp.Diff(c.asCurrent(t), c.template); diff != "" {
						t.Errorf("with %s: %s", via, diff)
					}
				}
			}

			// Nothing is held back if the settings change together with the release.
			stored, fresh := w.call(w.Template), w.call(freshTemplate())
			stored.config.HTTPSProxy, fresh.config.HTTPSProxy = "other.test:1", injectLogin
			if isHeldBack(stored.run(t)) || isHeldBack(fresh.run(t)) {
				t.Error("it is held back, though the pods restart")
			}
		})
	}
}
