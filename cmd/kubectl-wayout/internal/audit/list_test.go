package audit

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/test/kubeapi"
)

func TestALongListLosesNoFinding(t *testing.T) {
	page := func(name, next string) any {
		p := pod("HTTPS_PROXY="+authProxy, "NO_PROXY="+goodList)
		p.Name = name
		return corev1.PodList{ListMeta: metav1.ListMeta{Continue: next}, Items: []corev1.Pod{*p}}
	}
	expired := func(next string) any {
		status := apierrors.NewResourceExpired("the token is too old").ErrStatus
		status.APIVersion, status.Kind, status.Continue = "v1", "Status", next
		return status
	}
	for name, test := range map[string]struct {
		answers map[string]any // by token
		want    []string
	}{
		"each token expires": {
			map[string]any{"": page("a", "1"), "1": expired("2"), "2": page("b", "3"), "3": expired("4"), "4": page("c", "")},
			[]string{"warning Pod/a", "warning Pod/b", "warning Pod/c"},
		},
		"no new token":            {map[string]any{"": page("a", "1"), "1": expired("")}, []string{"error Cluster/pods", "warning Pod/a"}},
		"a new token that is old": {map[string]any{"": page("a", "1"), "1": expired("1")}, []string{"error Cluster/pods", "warning Pod/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			api, err := kubeapi.New(everyCluster)
			if err != nil {
				t.Fatal(err)
			}
			mux := http.NewServeMux()
			mux.Handle("/", api)
			mux.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
				answer := test.answers[r.FormValue("continue")]
				w.Header().Set("Content-Type", "application/json")
				if status, ok := answer.(metav1.Status); ok {
					w.WriteHeader(int(status.Code))
				}
				if err := json.NewEncoder(w).Encode(answer); err != nil {
					t.Error(err)
				}
			})
			server := httptest.NewServer(mux)
			defer server.Close()
			var got []string
			for _, f := range run(t, &rest.Config{Host: server.URL}) {
				got = append(got, fmt.Sprintf("%s %s/%s", f.Severity, f.Kind, f.Name))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
