package kube_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// A statusFunc is an API server that needs no socket, and so runs on synctest's clock.
type statusFunc func(*http.Request) (int, error)

func (f statusFunc) RoundTrip(r *http.Request) (*http.Response, error) {
	status, err := f(r)
	if err != nil {
		return nil, err
	}
	body := io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "Object"}`))
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

func watcherOf(t *testing.T, options kube.WatcherOptions, server statusFunc) *kube.Watcher {
	t.Helper()
	config := &rest.Config{Host: "http://api.test", WrapTransport: func(http.RoundTripper) http.RoundTripper { return server }}
	watcher, err := kube.NewWatcher(config, routerFor(proxy.Config{}), options)
	if err != nil {
		t.Fatal(err)
	}
	return watcher
}

func TestOnlyALastingDenialIsReported(t *testing.T) {
	const never = time.Hour
	for name, tt := range map[string]struct {
		status           int
		denies, notReady time.Duration // from the start
		wantFailureBy    time.Duration
	}{
		"a role that is a moment late": {status: 403, denies: time.Second},
		"a slow start":                 {status: 403, denies: 8 * time.Second, notReady: 8 * time.Second},
		"accounts not loaded":          {status: 401, denies: 5 * time.Second, notReady: 5 * time.Second},
		"no role":                      {status: 403, denies: never, wantFailureBy: 3 * time.Second},
		"no role after a start":        {status: 403, denies: never, notReady: 3 * time.Second, wantFailureBy: 6 * time.Second},
		"never ready":                  {status: 403, denies: never, notReady: never, wantFailureBy: 11 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, reports := time.Now(), 0
				watcher := watcherOf(t, kube.WatcherOptions{OnError: func(error) { reports++ }}, func(r *http.Request) (int, error) {
					until := tt.denies
					if r.URL.Path == "/readyz" {
						until = tt.notReady
					}
					if time.Since(start) < until {
						return tt.status, nil
					}
					return http.StatusOK, nil
				})
				err := watcher.Sync(t.Context())
				ok := err == nil && reports == 0
				if tt.wantFailureBy > 0 {
					ok = strings.Contains(fmt.Sprint(err), "needs a ClusterRole") && reports == 1 && time.Since(start) <= tt.wantFailureBy
				}
				if !ok {
					t.Errorf("after %v and %d reports: %v", time.Since(start), reports, err)
				}
			})
		})
	}
}

func TestALastingFaultIsReportedOnce(t *testing.T) {
	read := func(port int, cause error) error {
		return &net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: port}, Addr: &net.TCPAddr{Port: 443}, Err: cause}
	}
	for name, fail := range map[string]func(attempt int) error{
		"another local port":   func(n int) error { return read(n, syscall.ETIMEDOUT) },
		"a dropped connection": func(n int) error { return read(n, []error{syscall.ECONNRESET, syscall.EPIPE, io.EOF}[n%3]) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts atomic.Int64
				var reports []error
				options := kube.WatcherOptions{OnError: func(err error) { reports = append(reports, err) }}
				watcher := watcherOf(t, options, func(*http.Request) (int, error) {
					return 0, fail(int(attempts.Add(1)))
				})
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				if err := watcher.Start(ctx); err != nil || len(reports) != 1 {
					t.Errorf("got %v, after %d attempts and the reports %v", err, attempts.Load(), reports)
				}
			})
		})
	}
}
