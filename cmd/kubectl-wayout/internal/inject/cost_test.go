package inject

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// shopWorkload returns a Deployment and its Service.
func shopWorkload(number int, namespace string, containers, variables int) []string {
	metadata := fmt.Sprintf("metadata:\n  name: app-%d\n  namespace: %s\n", number, namespace)
	var text strings.Builder
	text.WriteString("apiVersion: apps/v1\nkind: Deployment\n" + metadata + "spec:\n  template:\n    spec:\n      containers:\n")
	for i := range containers {
		fmt.Fprintf(&text, "      - name: app-%d\n        image: shop:1\n        env:\n", i)
		for j := range variables {
			fmt.Fprintf(&text, "        - name: SETTING_%d\n          value: some-value\n", j)
		}
	}
	return []string{text.String(), "apiVersion: v1\nkind: Service\n" + metadata}
}

// BenchmarkInject injects a stream, and by turns reads the output as kubectl does. It reports the ratio of the two times.
func BenchmarkInject(b *testing.B) {
	for _, size := range []struct{ workloads, namespaces, containers, variables int }{
		{1, 1, 1, 5}, {200, 1, 1, 5}, {2000, 1, 1, 5}, {2000, 2000, 1, 5}, {1, 1, 250, 5}, {1, 1, 1, 5000},
	} {
		var documents []string
		for i := range size.workloads {
			documents = append(documents, shopWorkload(i, fmt.Sprint("team-", i%size.namespaces), size.containers, size.variables)...)
		}
		files := []File{{Name: "shop.yaml", Text: []byte(strings.Join(documents, "---\n"))}}
		name := fmt.Sprintf("workloads=%d,namespaces=%d,containers=%d,variables=%d",
			size.workloads, size.namespaces, size.containers, size.variables)
		b.Run(name, func(b *testing.B) {
			plan := withCA.withRelay().plan(b)
			var ours, reading time.Duration
			for b.Loop() {
				began := time.Now()
				result, err := Inject(files, plan, Options{})
				if err != nil {
					b.Fatal(err)
				}
				injected := time.Now()
				for document := range strings.SplitSeq(string(result.Text), "\n---\n") {
					if _, err := yaml.YAMLToJSON([]byte(document)); err != nil {
						b.Fatal(err)
					}
				}
				ours, reading = ours+injected.Sub(began), reading+time.Since(injected)
			}
			b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(reading), "ratio")
		})
	}
}
