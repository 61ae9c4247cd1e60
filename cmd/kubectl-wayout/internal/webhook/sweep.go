package webhook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
)

const (
	// pollInterval is how often the settings in memory are looked at.
	pollInterval = 250 * time.Millisecond

	// A sweep also runs unprompted, to undo an edit, or the write of a replica
	// that ended before it saw the newest settings.
	sweepInterval = 5 * time.Minute
	sweepRetry    = 10 * time.Second
	sweepWorkers  = 8

	listTimeout = time.Minute
)

// follow sweeps at once and whenever the Secrets' values change, until ctx ends.
// A change of a Secret starts no sweep: two releases with different public roots
// would answer each other's writes without end.
func (s *secrets) follow(ctx context.Context, onError func(error)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var swept [sha256.Size]byte
	var due time.Time
	for {
		current := s.snapshots.current()
		if current != nil && (current.digest != swept || time.Now().After(due)) {
			swept = current.digest
			err := s.sweep(ctx)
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

// sweep brings the values of every existing Secret up to date. One that fails does
// not hold up the others.
func (s *secrets) sweep(ctx context.Context) error {
	var failures []error
	for _, name := range secretNames {
		if err := s.sweepNamed(ctx, name); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (s *secrets) sweepNamed(ctx context.Context, name string) error {
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	found, err := s.store.listMetadata(listCtx, name)
	if err != nil {
		return fmt.Errorf("listing the Secrets %s: %w", name, err)
	}
	listed := map[string]bool{}
	for _, secret := range found {
		listed[secret.Namespace] = true
	}
	s.mu.Lock()
	maps.DeleteFunc(s.checked, func(id secretID, _ checkedSecret) bool { return id.Name == name && !listed[id.Namespace] })
	s.mu.Unlock()

	failures := make([]error, len(found))
	workqueue.ParallelizeUntil(ctx, sweepWorkers, len(found), func(i int) { failures[i] = s.sweepOne(ctx, &found[i]) })
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		return fmt.Errorf("%d of %d Secrets %s could not be updated, first in %w", len(failures), len(found), name, failures[0])
	}
	return nil
}

// sweepOne updates a listed Secret, unless it is no longer the webhook's to keep.
func (s *secrets) sweepOne(ctx context.Context, secret metav1.Object) error {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	_, err := s.update(ctx, goal{secretID: secretID{Namespace: secret.GetNamespace(), Name: secret.GetName()}}, secret)
	if err == nil || isNotOursToKeep(err) {
		return nil
	}
	return fmt.Errorf("namespace %s: %w", secret.GetNamespace(), err)
}

func isNotOursToKeep(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, errForeign) || errors.Is(err, errNotOptedIn)
}
