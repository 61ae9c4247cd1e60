package kube

import (
	"context"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A starting API server denies everyone until it has loaded its roles and
// accounts, so a denial counts only once it has lasted.
const (
	denialGrace    = 2 * time.Second  // from the first denial, or the last sign of a starting server
	maxDenialGrace = 10 * time.Second // from the first denial, for a server that never looks ready
)

func isDenied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// A denialTimer tells a lasting denial from a starting server's brief ones.
type denialTimer struct {
	client *http.Client
	server *url.URL

	first   time.Time // when the present run of denials began; zero outside one
	until   time.Time // when its grace ends
	lasting bool      // it has outlasted its grace
}

// isBrief takes the result of each attempt in turn, and reports whether it is a
// denial that may yet pass.
func (d *denialTimer) isBrief(ctx context.Context, err error) bool {
	now := time.Now()
	switch {
	case !isDenied(err):
		d.first, d.lasting = time.Time{}, false
		return false
	case d.lasting:
		return false
	case d.first.IsZero():
		d.first = now
		d.until = now.Add(denialGrace)
	}
	if d.serverIsStarting(ctx) {
		d.until = time.Now().Add(denialGrace)
	}
	d.lasting = !now.Before(d.until) || now.Sub(d.first) >= maxDenialGrace
	return !d.lasting
}

// serverIsStarting asks /readyz. Every account may read that, so a denial there
// means that no role is loaded yet.
func (d *denialTimer) serverIsStarting(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, denialGrace)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.server.JoinPath("readyz").String(), nil)
	if err != nil {
		return false
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return true
	}
	resp.Body.Close()
	return resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound
}

// A briefDenial is a denial that may yet pass. It is not reported.
type briefDenial struct{ error }

func (e briefDenial) Unwrap() error { return e.error }
