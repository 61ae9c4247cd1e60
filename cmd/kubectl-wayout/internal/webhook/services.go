package webhook

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/internal/inject"
)

// A relay finds any Service by itself, but variables list only those that exist when the
// pod is admitted, and a chart makes its Services and its workloads at the same moment.
const (
	// The first pod of a workload waits until its namespace has gained no Service for
	// serviceLull, and for no longer than maxServiceWait.
	serviceLull    = 500 * time.Millisecond
	maxServiceWait = 3 * time.Second

	knownOwners = 10_000
)

// nearServices returns the watched Services of one namespace.
func (w *Webhook) nearServices(namespace string) []inject.Service {
	all, _ := w.store.watchedServices()
	_, near, _ := inject.CutServices(all, namespace)
	return near
}

// allServices returns the Services for a pod with variables alone. owner is its controller's UID, or "".
func (w *Webhook) allServices(ctx context.Context, request *request, owner types.UID) []inject.Service {
	if owner != "" && !request.DryRun {
		w.awaitServices(ctx, request.Namespace, w.firstSeen(owner, request.arrived))
	}
	all, _ := w.store.watchedServices()
	if owner != "" {
		return all
	}
	// Whoever makes a pod itself waits for it before making more. But the watch may
	// not have told yet of the Service that was made just before.
	near, err := w.store.listServices(ctx, request.Namespace)
	if err != nil {
		w.log.Warn("the newest Services could not be read", "namespace", request.Namespace, "error", message(err))
		return all
	}
	before, watched, after := inject.CutServices(all, request.Namespace)
	if slices.Equal(watched, near) {
		return all
	}
	return slices.Concat(before, near, after)
}

// firstSeen returns when the first review of an owner's pod arrived.
func (w *Webhook) firstSeen(owner types.UID, arrived time.Time) time.Time {
	const uuidLength = 36
	key := string([]byte(owner[:min(len(owner), uuidLength)])) // a copy, since a review may give one of any length
	if first, ok := w.owners.Get(key); ok {
		return first.(time.Time)
	}
	w.owners.Add(key, arrived)
	return arrived
}

func (w *Webhook) awaitServices(ctx context.Context, namespace string, began time.Time) {
	for wait := serviceLull - time.Since(began); wait > 0; wait = min(serviceLull, maxServiceWait-time.Since(began)) {
		before := len(w.nearServices(namespace))
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if len(w.nearServices(namespace)) <= before {
			return
		}
	}
}
