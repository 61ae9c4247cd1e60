package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wayout/wayout/internal/fault"
)

// A starting API server denies everyone until it has loaded its roles and
// accounts, so a denial counts only once it has lasted.
const (
	denialGrace    = 2 * time.Second  // from the first denial, or the last sign of a starting server
	maxDenialGrace = 10 * time.Second // from the first denial, for a server that never looks ready
)

// IsDenied reports whether the API server refused the account, or its request.
func IsDenied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// A denialTimer tells a lasting denial from a starting server's brief ones.
type denialTimer struct {
	first   time.Time // when the present run of denials began; zero outside one
	until   time.Time // when its grace ends
	lasting error     // the denial that ended the last run by outlasting its grace
}

// isBrief takes the result of each attempt in turn, and reports whether it is a denial that may yet pass.
func (d *denialTimer) isBrief(ctx context.Context, client *Client, err error) bool {
	now := time.Now()
	switch {
	case !IsDenied(err):
		*d = denialTimer{}
		return false
	case fault.Same(d.lasting, err):
		return false
	case d.first.IsZero():
		*d = denialTimer{first: now, until: now.Add(denialGrace)}
	}
	if client.serverIsStarting(ctx) {
		d.until = time.Now().Add(denialGrace)
	}
	if now.Before(d.until) && now.Sub(d.first) < maxDenialGrace {
		return true
	}
	*d = denialTimer{lasting: err}
	return false
}

// serverIsStarting asks /readyz. Every account may read that, so a denial there
// means that no role is loaded yet.
func (c *Client) serverIsStarting(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, denialGrace)
	defer cancel()
	_, err := c.rest.Get().AbsPath("readyz").MaxRetries(0).DoRaw(ctx)
	return err != nil && !apierrors.IsNotFound(err)
}
