package webhook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/manifests"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy/dialect"
)

func TestBadRequestsAreRefused(t *testing.T) {
	const asJSON = "application/json"
	tests := map[string]struct {
		contentType, body string
		status            int
		says              string
	}{
		"YAML":      {"application/yaml", "{}", 415, `the Content-Type is "application/yaml", and must be application/json`},
		"no type":   {"", "{}", 415, "must be application/json"},
		"empty":     {asJSON, "", 400, "not an AdmissionReview in JSON"},
		"cut short": {asJSON, `{"kind": "Adm`, 400, "not an AdmissionReview in JSON"},
		"a pod":     {asJSON, `{"apiVersion": "v1", "kind": "Pod"}`, 400, `has the kind "Pod" of "v1"`},
		"old version": {
			asJSON,
			`{"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview"}`,
			400,
			"must be an AdmissionReview of admission.k8s.io/v1",
		},
		"no request": {asJSON, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`, 400, "has no request"},
		"too large":  {asJSON, strings.Repeat(" ", maxReview+1), 413, "the limit is 7 MiB"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, newFakeStore(), compile(t, oldProxy, nil))
			got := r.post(test.contentType, test.body)
			if got.Code != test.status || !strings.Contains(got.Body.String(), test.says) {
				t.Errorf("got %d %q, want %d with %q", got.Code, got.Body, test.status, test.says)
			}
			if n := r.metrics.reviews[outcomeMalformed]; n != 1 {
				t.Errorf("it was counted %d times", n)
			}
		})
	}
}

func TestWarningsFitTheAPIServersLimits(t *testing.T) {
	long := dialect.Omission{Code: "entry-dropped", Entry: oldProxy, Why: strings.Repeat("why\n", 100)}
	lines := warnings(slices.Repeat([]inject.Omission{{Omission: long}}, 100))
	if all := strings.Join(lines, ""); len(all) > maxWarnings || len(lines[0]) > maxWarning || strings.Contains(all, "\n") ||
		strings.Contains(all, "-password") {
		t.Errorf("got %q", lines)
	}
	if got, want := lines[len(lines)-1], fmt.Sprintf("wayout: %d more omissions do not fit here", 101-len(lines)); got != want {
		t.Errorf("the last warning is %q, want %q", got, want)
	}
}

func TestReadiness(t *testing.T) {
	tests := map[string]struct {
		edit       func(replica)
		ready      int
		connection string // the header of a review's answer
	}{
		"loaded":         {func(replica) {}, 200, ""},
		"no settings":    {func(r replica) { r.settings.rules.Store(nil) }, 503, ""},
		"no certificate": {func(r replica) { r.certificate = fakeCertificate{} }, 503, ""},
		"shutting down":  {func(r replica) { r.draining.Store(true) }, 503, "close"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, newFakeStore(), compile(t, oldProxy, nil))
			test.edit(r)
			for path, want := range map[string]int{manifests.ReadyPath: test.ready, manifests.LivePath: 200, manifests.MetricsPath: 200} {
				got := httptest.NewRecorder()
				r.healthHandler().ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil))
				if got.Code != want {
					t.Errorf("%s gave %d, want %d", path, got.Code, want)
				}
			}
			if got := r.post("", "").Header().Get("Connection"); got != test.connection {
				t.Errorf("got Connection: %q", got)
			}
		})
	}
}
