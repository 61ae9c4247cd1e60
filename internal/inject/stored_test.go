package inject_test

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Clusters hold templates like this one, so the file is never regenerated. A
// new format gets a new file beside it.
func TestInjectRecognisesFormat1(t *testing.T) {
	var stored struct {
		Original, Injected *corev1.PodTemplateSpec
		Secret             *corev1.Secret
	}
	text, err := os.ReadFile("testdata/inject-format1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict(text, &stored); err != nil {
		t.Fatal(err)
	}

	c := fullInjectCall()
	c.companion, c.config.TrustedCA = stored.Secret, stored.Secret.Data["ca-bundle.crt"]
	for _, start := range []*corev1.PodTemplateSpec{stored.Original, stored.Injected} {
		c.template = start.DeepCopy()
		c.run(t)
		if diff := cmp.Diff(stored.Injected, c.template) + cmp.Diff(stored.Secret, c.companion); diff != "" {
			t.Errorf("an upgrade would restart the pods: %s", diff)
		}
	}
	c.turnOff(t)
	if diff := cmp.Diff(stored.Original, c.template); diff != "" {
		t.Errorf("turning off: %s", diff)
	}
}
