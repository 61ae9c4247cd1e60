package webhook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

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
	omissions := slices.Repeat([]inject.Omission{{Omission: long}}, 100)
	if got, want := warnings(omissions), warningLines(omissions[0]); !slices.Equal(got, want) {
		t.Errorf("one omission, repeated, gives %q", got)
	}
	for i := range omissions {
		omissions[i].Entry += fmt.Sprintf("/%02d", i)
	}
	lines := warnings(omissions)
	if all := strings.Join(lines, ""); len(all) > maxWarnings || len(lines[0]) > maxWarning || strings.Contains(all, "\n") ||
		strings.Contains(all, "-password") {
		t.Errorf("got %q", lines)
	}
	shown := (len(lines) - 1) / len(warningLines(omissions[0]))
	if got, want := lines[len(lines)-1], fmt.Sprintf("wayout: %d more omissions do not fit here", 100-shown); got != want {
		t.Errorf("the last warning is %q, want %q", got, want)
	}
}

func TestWarningsLoseNothingOfAReason(t *testing.T) {
	name := strings.Repeat("n", 63)
	pod := `{"spec": {"containers": [{"name": "` + name + `", "envFrom": [{"secretRef": {"name": "` + strings.Repeat("é", 126) + `"}}],
		"env": [{"name": "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "value": "/own"}, {"name": "HTTPS_PROXY", "value": "http://own.test"}]}]}}`
	for _, proxyURL := range []string{oldProxy, "socks5://app:old-password@proxy.test:1080", "https://proxy.test"} {
		r := newReplica(t, newFakeStore(), compile(t, proxyURL, testCA))
		request := podRequest("shop", pod)
		var got, want []string
		last := ""
		for _, line := range r.review(request).Warnings {
			if len(line) > maxWarning || !utf8.ValidString(line) {
				t.Errorf("this has %d bytes: %q", len(line), line)
			}
			head, why, _ := strings.Cut(line, "): ")
			if head != last {
				got = append(got, head)
			}
			got[len(got)-1] += strings.ReplaceAll(why, " ", "")
			last = head
		}
		for _, o := range slices.Backward(r.admit(t.Context(), parsedRequest(t, pod)).omissions) {
			want = append(want, fmt.Sprintf("wayout: %s (%s%s", o.Code, o.Entry, strings.ReplaceAll(o.Why, " ", "")))
		}
		if diff := cmp.Diff(want, got); diff != "" || len(want) < 3 {
			t.Errorf("with %s, of %d omissions (-want +got):\n%s", proxyURL, len(want), diff)
		}
	}
}

func TestReadiness(t *testing.T) {
	tests := map[string]struct {
		edit       func(replica)
		ready      int
		connection string // the header of a review's answer
	}{
		"loaded":         {func(replica) {}, 200, ""},
		"no settings":    {func(r replica) { r.settings.Store(nil) }, 503, ""},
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
			if got := r.post("application/json", reviewOf(t, plainPod)).Header().Get("Connection"); got != test.connection {
				t.Errorf("got Connection: %q", got)
			}
		})
	}
}
