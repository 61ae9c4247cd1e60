package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/wayouttest"
)

// BenchmarkReview answers a review, and by turns decodes that review and its pod and encodes
// the answer, which any webhook must do. It reports the ratio of the two times.
func BenchmarkReview(b *testing.B) {
	for _, size := range []struct{ containers, variables, services, cas int }{
		{2, 0, 0, 1}, {2, 30, 0, 1}, {200, 5, 0, 1}, {1, 2000, 0, 1}, {2, 0, 1000, 1}, {2, 0, 20_000, 1}, {2, 0, 0, 400},
	} {
		var pod corev1.Pod
		for i := range size.containers {
			c := corev1.Container{Name: fmt.Sprint("app-", i), Image: "registry.test/shop/app:1.2.3"}
			for j := range size.variables {
				c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SHOP_SETTING_", j), Value: "https://shop.test/some/value"})
			}
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
		text, err := json.Marshal(pod)
		check(b, err)
		body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: podRequest("shop", string(text))})
		check(b, err)
		store := newFakeStore()
		for i := range size.services {
			service := inject.Service{Namespace: fmt.Sprintf("team-%04d", i/10), Name: fmt.Sprint("api-", i%10)}
			store.services = append(store.services, service)
		}
		var bundle []byte
		for i := range size.cas {
			bundle = append(bundle, wayouttest.NewCA(fmt.Sprint(i)).PEM...)
		}
		name := fmt.Sprintf("containers=%d,variables=%d,services=%d,cas=%d", size.containers, size.variables, size.services, size.cas)
		settings := compile(b, oldProxy, bundle)
		b.Run("relay/"+name, func(b *testing.B) { benchmarkReview(b, replicaWith(b, store, settings, relayImage), body) })
		b.Run("variables/"+name, func(b *testing.B) { benchmarkReview(b, replicaWith(b, store, settings, ""), body) })
	}
}

func benchmarkReview(b *testing.B, r replica, body []byte) {
	var answer admissionv1.AdmissionReview
	check(b, json.Unmarshal(r.post("application/json", string(body)).Body.Bytes(), &answer))
	if !strings.Contains(string(answer.Response.Patch), inject.RevisionAnnotation) {
		b.Fatalf("got the answer %v", answer.Response)
	}
	var patch any
	check(b, json.Unmarshal(answer.Response.Patch, &patch))

	var ours, least time.Duration
	for b.Loop() {
		began := time.Now()
		r.post("application/json", string(body))
		answered := time.Now()
		var review admissionv1.AdmissionReview
		check(b, json.Unmarshal(body, &review))
		check(b, json.Unmarshal(review.Request.Object.Raw, new(corev1.Pod)))
		for _, value := range []any{patch, answer} {
			_, err := json.Marshal(value)
			check(b, err)
		}
		ours, least = ours+answered.Sub(began), least+time.Since(answered)
	}
	b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(least), "ratio")
}
