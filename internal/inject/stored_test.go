package inject_test

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/kube/operand"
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
	c.options.CA = operand.CAAdd
	fresh := *c
	c.template, fresh.template = stored.Injected, stored.Original.DeepCopy()
	c.run(t)
	fresh.run(t)
	expect(t, "the template", fresh.template, c.template)
	expect(t, "the companion", stored.Secret, c.companion)
	c.turnOff(t)
	if diff := cmp.Diff(stored.Original, c.template); diff != "" {
		t.Errorf("turning off: %s", diff)
	}
}
