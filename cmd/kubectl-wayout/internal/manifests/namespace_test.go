package manifests

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/test/kubeapi"
)

func TestNeedsNamespace(t *testing.T) {
	for metadata, want := range map[string]bool{
		`name: other`:         true,
		`name: wayout-system`: false,
		`name: wayout-system, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}`: false,
		`name: wayout-system, deletionTimestamp: "2026-01-01T00:00:00Z"`:                  true,
		`name: wayout-system, annotations: {argocd.argoproj.io/tracking-id: a}`:           true,
		`name: wayout-system, labels: {app.kubernetes.io/instance: a}`:                    true,
		`name: wayout-system, labels: {kustomize.toolkit.fluxcd.io/name: a}`:              true,
		`name: wayout-system, labels: {applyset.kubernetes.io/part-of: a}`:                true,
	} {
		api, err := kubeapi.New("---\n{apiVersion: v1, kind: Namespace, metadata: {" + metadata + "}}")
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(api)
		if got := NeedsNamespace(t.Context(), corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL})); got != want {
			t.Errorf("%s: got %v", metadata, got)
		}
		server.Close()
	}
}

func TestKeepNamespace(t *testing.T) {
	for body, want := range map[string]string{
		`{"request": {"uid": "u"}}`: `"response":{"uid":"u","allowed":false,`,
		`{}`:                        "not an AdmissionReview",
		`{`:                         "not an AdmissionReview",
	} {
		answer := httptest.NewRecorder()
		KeepNamespace(answer, httptest.NewRequest(http.MethodPost, KeepPath, strings.NewReader(body)))
		if !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s: got %s, want %s", body, answer.Body, want)
		}
	}
}
