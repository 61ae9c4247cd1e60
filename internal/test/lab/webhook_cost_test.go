package lab

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkWebhook creates pods by turns in a namespace that opted in and in one that did not, and reports the
// median times and their ratio. ratio-floor is that of a third turn, with a webhook that does no work.
func BenchmarkWebhook(b *testing.B) {
	r := installHook(b, hookSettings(b))
	replica := r.start()
	replica.register()
	with, without, floor := r.namespace(true), r.namespace(false), r.namespace(false)
	r.checkStartable(r.create(with, hookPod()))
	b.Logf("the companion has %d KB", r.companion(with).Size()/1000)
	replica.registerReplay(floor, with)

	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, namespace := range []string{with, without, floor, without} { // each injected pod follows a plain one
			began := time.Now()
			r.create(namespace, hookPod())
			times[namespace] = append(times[namespace], time.Since(began))
		}
	}
	median := func(namespace string) float64 {
		slices.Sort(times[namespace])
		return times[namespace][len(times[namespace])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(with), "ms-with")
	b.ReportMetric(median(without), "ms-without")
	b.ReportMetric(median(with)-median(without), "ms-added")
	b.ReportMetric(median(with)/median(without), "ratio")
	b.ReportMetric(median(floor)/median(without), "ratio-floor")
}

// registerReplay gives a namespace a webhook with no conditions. It answers every review with
// the patch that the replica gives for the first, as if that came from the namespace optedIn.
func (p hookReplica) registerReplay(namespace, optedIn string) {
	r := p.rig
	r.Helper()
	client := r.client()
	var first atomic.Pointer[admissionv1.AdmissionResponse]
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		err := json.NewDecoder(request.Body).Decode(&review)
		if err == nil && first.Load() == nil {
			var response *admissionv1.AdmissionResponse
			response, err = p.reviewObject(client, optedIn, review.Request.Object)
			first.Store(response)
		}
		if err != nil {
			http.Error(rw, err.Error(), http.StatusInternalServerError)
			return
		}
		response := *first.Load()
		response.UID = review.Request.UID
		_ = json.NewEncoder(rw).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response}) // or the pod fails
	}))
	r.Check(server.Listener.Close())
	listener, err := net.Listen("tcp", hookHost+":0")
	r.Check(err)
	keys := r.secretData(hookNamespace, "wayout-webhook-tls")
	certificate, err := tls.X509KeyPair(keys[corev1.TLSCertKey], keys[corev1.TLSPrivateKeyKey])
	r.Check(err)
	server.Listener, server.TLS = listener, &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	r.Cleanup(server.Close)

	configs := r.admin.AdmissionregistrationV1().MutatingWebhookConfigurations()
	shipped, err := configs.Get(r.Context(), hookName, metav1.GetOptions{})
	r.Check(err)
	hook := shipped.Webhooks[0]
	hook.MatchConditions, hook.ObjectSelector = nil, nil
	hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	hook.ClientConfig.Service.Port = new(int32(listener.Addr().(*net.TCPAddr).Port)) //nolint:gosec // A port fits.
	_, err = configs.Create(r.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace}, Webhooks: []registrationv1.MutatingWebhook{hook},
	}, metav1.CreateOptions{})
	r.Check(err)
	r.Cleanup(func() { r.Kubectl("", "delete", "mutatingwebhookconfiguration", namespace) })
	r.await("the API server to call the replay", func() bool { return hookHasRelay(r.create(namespace, hookPod())) })
}
