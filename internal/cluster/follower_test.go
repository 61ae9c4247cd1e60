package cluster

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
)

// A denier is an empty cluster that, while it is set, forbids watches of Secrets and seems to be starting.
type denier struct {
	atomic.Bool
	reads atomic.Int64 // of the Secret
}

func (d *denier) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == secretPath {
		d.reads.Add(1)
	}
	status := http.StatusNotFound
	if d.Load() && (r.URL.Path == "/readyz" || r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/secrets")) {
		status = http.StatusForbidden
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func TestFollowerReportsOnlyADenialThatLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var api denier
		var reports atomic.Int64
		config := &rest.Config{Host: "http://cluster.test", Transport: &api}
		follower, err := NewFollower(config, asPlugin, nil, func(error) { reports.Add(1) })
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- follower.Start(ctx) }()

		// A denial starts up to missingRetry after the last attempt that was allowed.
		const brief = maxDenialGrace - missingRetry - slowestRetry
		var got []int64
		for _, denial := range []time.Duration{brief, brief, brief, time.Minute, time.Minute} {
			api.Store(true)
			time.Sleep(denial) // the bubble's clock, which takes no real time
			api.Store(false)
			time.Sleep(time.Minute)
			got = append(got, reports.Load())
		}
		if diff := cmp.Diff([]int64{0, 0, 0, 1, 2}, got); diff != "" {
			t.Errorf("reports after each denial (-want +got):\n%s", diff)
		}
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestAForbiddenWatchCostsOneReadAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var api denier
		api.Store(true)
		follower, err := NewFollower(&rest.Config{Host: "http://cluster.test", Transport: &api}, asPlugin, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = follower.Start(t.Context()) }() // it returns only nil
		time.Sleep(time.Minute)
		api.reads.Store(0)
		time.Sleep(10 * time.Minute)
		if reads := api.reads.Load(); reads != 10 || !IsDenied(follower.Err()) {
			t.Errorf("got %d reads in ten minutes, and the error %v", reads, follower.Err())
		}
	})
}
