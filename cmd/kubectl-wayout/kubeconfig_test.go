package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"testing"
)

// client-go logs an answer that is cut short, besides returning the error.
func TestClientGosLogStaysOutOfStandardError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
	}))
	defer server.Close()
	cmd := exec.Command("kubectl-wayout", "no-proxy", "--server", server.URL)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	failure, logLine := regexp.MustCompile(`reading Nodes: .*unexpected EOF`), regexp.MustCompile(`(?m)^[IWE]\d{4} `)
	if err == nil || !failure.Match(out) || logLine.Match(out) {
		t.Errorf("got %v, want the failure and no log line:\n%s", err, out)
	}
}
