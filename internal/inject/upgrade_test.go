package inject_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// A storedWorkload is a call to Inject, and its result in format 1. The release
// of that format wrote the file of them, so it is never regenerated.
type storedWorkload struct {
	Name, NoProxy, APIServer string
	Runtime                  dialect.Runtime
	CA                       operand.CAMode
	Original, Template       *corev1.PodTemplateSpec
	Data                     map[string][]byte
}

func freshTemplate() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
}

// call returns the same call again, with the stored companion.
func (w storedWorkload) call(template *corev1.PodTemplateSpec) *injectCall {
	c := plainInjectCall()
	c.template, c.companion.Data = template.DeepCopy(), maps.Clone(w.Data)
	c.config = proxy.Config{HTTPSProxy: injectProxy, NoProxy: w.NoProxy, APIServer: w.APIServer, TrustedCA: w.Data["ca-bundle.crt"]}
	c.options = operand.InjectOptions{Runtime: w.Runtime, CA: w.CA}
	return c
}

// A template that a release stored becomes what a fresh one would, in one step,
// and keeps its key. Its companion loses the key "rendering", whatever that held.
func TestStoredTemplatesUpgradeInOneStep(t *testing.T) {
	text, err := os.ReadFile("testdata/inject-format1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var w storedWorkload
		if err := json.Unmarshal(line, &w); err != nil {
			t.Fatal(err)
		}
		for _, marker := range []string{"", "current", "held:" + w.Template.Annotations["wayout.dev/revision"]} {
			t.Run(w.Name+"/"+marker, func(t *testing.T) {
				stored, fresh := w.call(w.Template), w.call(freshTemplate())
				if marker != "" {
					stored.companion.Data["rendering"] = []byte(marker)
				}
				stored.run(t)
				fresh.run(t)
				if diff := cmp.Diff(fresh.template, stored.template); diff != "" {
					t.Errorf("template (-fresh +stored):\n%s", diff)
				}
				if diff := cmp.Diff(w.Data, stored.companion.Data); diff != "" {
					t.Errorf("companion (-want +got):\n%s", diff)
				}
				stored.turnOff(t)
				expect(t, "turned off", freshTemplate(), stored.template)
			})
		}
	}
}

// These have a login, and containers with settings of their own. The public roots are cut from the file.
func TestStoredTemplatesKeepWhatIsTheUsers(t *testing.T) {
	text, err := os.ReadFile("testdata/inject-format1-own.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var w storedWorkload
		if err := json.Unmarshal(line, &w); err != nil {
			t.Fatal(err)
		}
		for _, relay := range []*operand.RelayOptions{nil, relayOptions()} {
			stored, fresh := w.call(w.Template), w.call(w.Original)
			for _, c := range []*injectCall{stored, fresh} {
				c.config.HTTPSProxy, c.options.Relay = injectLogin, relay
				c.run(t)
			}
			expectSame(t, "the template", fresh.template, stored.template)
			expect(t, "the key", w.Data["hmac-key"], stored.companion.Data["hmac-key"])
			if relay != nil {
				stored.expectNoPassword(t)
			}
			stored.turnOff(t)
			expect(t, "turned off", w.Original, stored.template)
		}
	}
}
