package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

const (
	oldProxy   = "http://app:old-password@proxy.test:3128"
	newProxy   = "http://app:new-password@proxy.test:3128"
	relayImage = "wayout.test/wayout:1"

	hostPod    = `{"spec": {"hostNetwork": true, "containers": [{"name": "app"}]}}`
	envFromPod = `{"spec": {"containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "own"}}]}]}}`
	plainPod   = `{"metadata": {"name": "app"}, "spec": {"containers": [{"name": "app"}]}}`
)

var testCA = wayouttest.NewCA("proxy").PEM

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t testing.TB, proxyURL string, ca []byte) *cluster.Settings {
	t.Helper()
	return settingsOf(t, proxy.Config{HTTPSProxy: proxyURL, TrustedCA: ca})
}

func settingsOf(t testing.TB, config proxy.Config) *cluster.Settings {
	t.Helper()
	rules, err := config.Compile()
	check(t, err)
	return &cluster.Settings{Rules: rules, NativeSidecars: true}
}

// fakeSettings lag behind the cluster's until Sync.
type fakeSettings struct {
	atomic.Pointer[cluster.Settings]
	inCluster *cluster.Settings // nil if they are the same
	syncErr   error
}

func (s *fakeSettings) Start(ctx context.Context) error { <-ctx.Done(); return nil }
func (s *fakeSettings) Settings() *cluster.Settings     { return s.Load() }

func (s *fakeSettings) Sync(context.Context) error {
	if s.syncErr == nil && s.inCluster != nil {
		s.Store(s.inCluster)
	}
	return s.syncErr
}

type fakeCertificate struct{ expiry time.Time }

func (fakeCertificate) Start(ctx context.Context) error { <-ctx.Done(); return nil }
func (c fakeCertificate) NotAfter() time.Time           { return c.expiry }

func (fakeCertificate) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return nil, http.ErrNotSupported
}

// A replica is a Webhook on fakes.
type replica struct {
	*Webhook
	t        testing.TB
	settings *fakeSettings
}

// newReplica returns one that gives variables alone.
func newReplica(t *testing.T, store *fakeStore, settings *cluster.Settings) replica {
	return replicaWith(t, store, settings, "")
}

func replicaWith(t testing.TB, store *fakeStore, settings *cluster.Settings, relayImage string) replica {
	var log bytes.Buffer
	t.Cleanup(func() {
		if strings.Contains(log.String(), "-password") {
			t.Errorf("a password is in the log:\n%s", &log)
		}
	})
	r := replica{&Webhook{log: slog.New(slog.NewTextHandler(&log, nil)), metrics: newMetrics()}, t, new(fakeSettings)}
	r.settings.Store(settings)
	r.connect(r.settings, fakeCertificate{time.Unix(2e9, 0)}, store, relayImage)
	return r
}

func podRequest(namespace, pod string) *admissionv1.AdmissionRequest {
	return &admissionv1.AdmissionRequest{
		UID: "1", Operation: admissionv1.Create, Kind: podKind, Namespace: namespace,
		Object: runtime.RawExtension{Raw: []byte(pod)},
	}
}

func (r replica) post(contentType, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, manifests.MutatePath, strings.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	recorder := httptest.NewRecorder()
	r.reviewHandler().ServeHTTP(recorder, request)
	return recorder
}

func (r replica) review(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	r.t.Helper()
	body, err := json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: request})
	check(r.t, err)
	answer := r.post("application/json; charset=utf-8", string(body)).Body
	var review admissionv1.AdmissionReview
	check(r.t, json.Unmarshal(answer.Bytes(), &review))
	if review.TypeMeta != reviewType || review.Response.UID != request.UID ||
		strings.Contains(answer.String()+string(review.Response.Patch), "-password") {
		r.t.Fatalf("got the answer %s", answer)
	}
	return review.Response
}

// create returns a pod as it is once admitted.
func (r replica) create(namespace, pod string) string {
	r.t.Helper()
	response := r.review(podRequest(namespace, pod))
	if !response.Allowed {
		r.t.Fatal(response.Result.Message)
	}
	if response.Patch == nil {
		return pod
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	check(r.t, err)
	patched, err := patch.Apply([]byte(pod))
	check(r.t, err)
	return string(patched)
}

func decodePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	check(t, json.Unmarshal([]byte(text), &pod))
	return &pod
}

// pass lets time go by on a bubble's clock, which takes none.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
