package kube_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func TestOnlyASingleSecretComesUncompressed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Accept-Encoding"))
	}))
	defer server.Close()
	rules, err := proxy.Config{}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	config, err := kube.Configure(&rest.Config{Host: server.URL}, proxy.NewRouter(rules), kube.Options{})
	if err != nil {
		t.Fatal(err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.CloseIdleConnections()
	for path, want := range map[string]string{
		"/api/v1/namespaces/n/secrets/s":            "identity",
		"/clusters/c/api/v1/namespaces/n/secrets/s": "identity",
		"/api/v1/namespaces/n/secrets":              "gzip",
		"/api/v1/namespaces/secrets/pods":           "gzip",
	} {
		response, err := client.Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || string(got) != want {
			t.Errorf("%s accepts %q, %v; want %q", path, got, err, want)
		}
	}
}
