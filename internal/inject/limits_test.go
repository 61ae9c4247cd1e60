package inject

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/proxy"
)

func TestALargeSourceIsReadOnceForAllContainers(t *testing.T) {
	rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(rules, Options{CA: CAAdd})
	if err != nil {
		t.Fatal(err)
	}
	keys := []string{"PROXY"}
	for i := range 50_000 {
		keys = append(keys, fmt.Sprint("K", i))
	}
	type result struct {
		Reads, Omissions int
		Err              string
	}
	for uses, want := range map[int]result{
		1:  {Reads: 1, Omissions: MaxContainers},
		21: {Reads: 1, Err: "its containers take more than 20000 proxy and CA variables by envFrom"},
	} {
		var template corev1.PodTemplateSpec
		from := corev1.EnvFromSource{Prefix: "HTTPS_", ConfigMapRef: new(corev1.ConfigMapEnvSource)}
		for i := range MaxContainers {
			c := corev1.Container{Name: fmt.Sprint("c", i), EnvFrom: slices.Repeat([]corev1.EnvFromSource{from}, uses)}
			template.Spec.Containers = append(template.Spec.Containers, c)
		}
		var got result
		read := func(Source) ([]string, bool) { got.Reads++; return keys, true }
		applied, err := plan.Apply(&template, nil, Surroundings{Read: read})
		got.Omissions = len(applied.Omissions)
		if err != nil {
			got.Err = err.Error()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %d uses in each (-want +got):\n%s", uses, diff)
		}
	}
}
