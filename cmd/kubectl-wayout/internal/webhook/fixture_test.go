package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

const (
	oldProxy = "http://app:old-password@proxy.test:3128"
	newProxy = "http://app:new-password@proxy.test:3128"
	plainPod = `{"metadata": {"name": "app"}, "spec": {"containers": [{"name": "app"}]}}`
)

var (
	testCA          = wayouttest.NewCA("proxy").PEM
	secretsResource = corev1.Resource("secrets")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, proxyURL string, ca []byte) *proxy.Rules {
	t.Helper()
	rules, err := proxy.Config{HTTPSProxy: proxyURL, TrustedCA: ca}.Compile()
	check(t, err)
	return rules
}

// fakeSettings lag behind the cluster's until Sync.
type fakeSettings struct {
	rules     atomic.Pointer[proxy.Rules]
	inCluster *proxy.Rules // nil if they are the same
	syncErr   error
}

func (s *fakeSettings) Start(ctx context.Context) error { <-ctx.Done(); return nil }
func (s *fakeSettings) Rules() *proxy.Rules             { return s.rules.Load() }

func (s *fakeSettings) Sync(context.Context) error {
	if s.syncErr == nil && s.inCluster != nil {
		s.rules.Store(s.inCluster)
	}
	return s.syncErr
}

type fakeCertificate struct{ expiry time.Time }

func (fakeCertificate) Start(ctx context.Context) error { <-ctx.Done(); return nil }
func (c fakeCertificate) NotAfter() time.Time           { return c.expiry }

func (fakeCertificate) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return nil, http.ErrNotSupported
}

// A fakeStore keeps Secrets in memory. Every namespace but "outsider" has opted in.
type fakeStore struct {
	beforeWrite func() // runs once

	mu      sync.Mutex
	secrets map[string]*corev1.Secret
	version int
	calls   []string
	err     error // of every read
}

func newFakeStore() *fakeStore { return &fakeStore{secrets: map[string]*corev1.Secret{}} }

// takeCalls returns the calls since the last time.
func (s *fakeStore) takeCalls() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := strings.Join(s.calls, " ")
	s.calls = nil
	return calls
}

func (s *fakeStore) value(namespace, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.secrets[namespace].Data[key])
}

func (s *fakeStore) read(call, namespace string) (*corev1.Secret, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	if s.err == nil && s.secrets[namespace] == nil {
		return nil, apierrors.NewNotFound(secretsResource, cluster.CompanionSecret)
	}
	return s.secrets[namespace].DeepCopy(), s.err
}

func (s *fakeStore) get(_ context.Context, namespace string) (*corev1.Secret, error) {
	return s.read("get", namespace)
}

func (s *fakeStore) getMetadata(_ context.Context, namespace string) (metav1.Object, error) {
	return s.read("metadata", namespace)
}

func (s *fakeStore) listMetadata(context.Context) (list []metav1.PartialObjectMetadata, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.secrets {
		list = append(list, metav1.PartialObjectMetadata{ObjectMeta: secret.ObjectMeta})
	}
	return list, s.err
}

func (s *fakeStore) create(_ context.Context, namespace string, data map[string][]byte) (metav1.Object, error) {
	secret := companionWithKey(namespace, nil)
	secret.UID, secret.Labels = types.UID(namespace), map[string]string{managedByLabel: cluster.WebhookName}
	return s.write("create", secret, data)
}

func (s *fakeStore) patch(_ context.Context, secret *corev1.Secret, data map[string][]byte) (metav1.Object, error) {
	return s.write("patch", secret.DeepCopy(), data)
}

func (s *fakeStore) write(call string, secret *corev1.Secret, data map[string][]byte) (metav1.Object, error) {
	if interrupt := s.beforeWrite; interrupt != nil {
		s.beforeWrite = nil
		interrupt()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	if live := s.secrets[secret.Namespace]; live != nil && live.ResourceVersion != secret.ResourceVersion {
		return nil, apierrors.NewConflict(secretsResource, secret.Name, errRaced)
	}
	s.version++
	secret.ResourceVersion = fmt.Sprint(s.version)
	maps.Copy(secret.Data, data)
	maps.DeleteFunc(secret.Data, func(_ string, value []byte) bool { return value == nil })
	s.secrets[secret.Namespace] = secret
	return secret, nil
}

func (s *fakeStore) checkOptedIn(_ context.Context, namespace string) error {
	if namespace == "outsider" {
		return errNotOptedIn
	}
	return nil
}

// configMapKeys has "proxy" in every namespace, and refuses "locked".
func (s *fakeStore) configMapKeys(_ context.Context, _, name string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, "configmap/"+name)
	switch name {
	case "proxy":
		return []string{"GIT_SSL_CAINFO"}, nil
	case "locked":
		return nil, apierrors.NewForbidden(corev1.Resource("configmaps"), name, http.ErrNotSupported)
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
}

// A replica is a Webhook on fakes.
type replica struct {
	*Webhook
	t        *testing.T
	settings *fakeSettings
}

func newReplica(t *testing.T, store *fakeStore, rules *proxy.Rules) replica {
	var log bytes.Buffer
	t.Cleanup(func() {
		if strings.Contains(log.String(), "-password") {
			t.Errorf("a password is in the log:\n%s", &log)
		}
	})
	r := replica{&Webhook{log: slog.New(slog.NewTextHandler(&log, nil)), metrics: newMetrics()}, t, new(fakeSettings)}
	r.settings.rules.Store(rules)
	r.connect(r.settings, fakeCertificate{time.Unix(2e9, 0)}, store)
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
