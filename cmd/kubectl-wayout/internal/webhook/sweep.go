package webhook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// pollInterval is how often the settings in memory are looked at.
	pollInterval = 250 * time.Millisecond

	// A sweep also runs unprompted, to undo an edit, or the write of a replica
	// that ended before it saw the newest settings.
	sweepInterval = 5 * time.Minute
	sweepRetry    = 10 * time.Second

	listTimeout = time.Minute
)

// follow sweeps at once and whenever the companions' content changes, until
// ctx ends. It does not watch the Secrets: two releases with different public
// roots would answer each other's writes without end.
func (c *companions) follow(ctx context.Context, onError func(error)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var swept [sha256.Size]byte
	var due time.Time
	for {
		current := c.snapshots.current()
		if current != nil && (current.digest != swept || time.Now().After(due)) {
			swept = current.digest
			err := c.sweep(ctx)
			due = time.Now().Add(sweepInterval)
			if err != nil && ctx.Err() == nil {
				onError(err)
				due = time.Now().Add(sweepRetry)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// sweep brings every existing companion up to date. One that fails does not
// hold up the others.
func (c *companions) sweep(ctx context.Context) error {
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	secrets, err := c.store.listMetadata(listCtx)
	if err != nil {
		return fmt.Errorf("listing the companion Secrets: %w", err)
	}

	var failures []error
	listed := map[string]bool{}
	for _, secret := range secrets {
		listed[secret.Namespace] = true
		if err := c.sweepOne(ctx, &secret); err != nil {
			failures = append(failures, fmt.Errorf("namespace %s: %w", secret.Namespace, err))
		}
	}
	c.mu.Lock()
	maps.DeleteFunc(c.checked, func(namespace string, _ checkedCompanion) bool { return !listed[namespace] })
	c.mu.Unlock()

	if len(failures) > 0 {
		return fmt.Errorf("%d of %d companion Secrets could not be updated, first in %w", len(failures), len(secrets), failures[0])
	}
	return nil
}

// sweepOne updates a listed Secret, unless it is no longer the webhook's to keep.
func (c *companions) sweepOne(ctx context.Context, secret metav1.Object) error {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	_, err := c.update(ctx, secret.GetNamespace(), writeExisting, secret)
	if apierrors.IsNotFound(err) || errors.Is(err, errForeign) || errors.Is(err, errNotOptedIn) {
		return nil
	}
	return err
}
