package operand_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube/operand"
)

func TestRelayForRefusesAnEmptyImage(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if _, err := operand.RelayFor(t.Context(), &rest.Config{Host: server.URL}, ""); !strings.Contains(fmt.Sprint(err), "needs an image") {
		t.Errorf("got %v", err)
	}
}

func TestRelayForAsksTheClustersVersion(t *testing.T) {
	type result struct{ Relay, Failed bool }
	for version, want := range map[string]result{
		"v1.28.15-eks-1a2b3c": {},
		"v1.29.0-gke.100":     {Relay: true},
		"v1.34.3+k3s1":        {Relay: true},
		"":                    {Failed: true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"gitVersion": %q}`, version)
		}))
		relay, err := operand.RelayFor(t.Context(), &rest.Config{Host: server.URL}, "wayout:1")
		server.Close()
		if diff := cmp.Diff(want, result{relay != nil && relay.Image == "wayout:1", err != nil}); diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", version, err, diff)
		}
	}
}
