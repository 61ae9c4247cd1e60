package kube

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/proxy"
)

// These bound the delay between attempts to list what to requeue.
const firstRelist, slowestRelist = 100 * time.Millisecond, 30 * time.Second

// Requeue returns a source of work for a controller: whenever the cluster's proxy
// settings or CAs change, it calls list and queues the result. If list fails, the
// error goes to Watch.OnError and list is called again, so no change is lost.
// Only [Egress.Start] wakes it, so add the Egress to the manager too.
//
// Give it to controller-runtime's WatchesRawSource, or start it on a queue of your own.
func Requeue[R comparable](egress *Egress, list func(context.Context) ([]R, error)) *Requeuer[R] {
	r := &Requeuer[R]{egress: egress, list: list}
	if egress != nil {
		r.initial = egress.router.Load()
	}
	return r
}

// A Requeuer is the result of [Requeue]. It fits controller-runtime's source.TypedSource.
type Requeuer[R comparable] struct {
	egress  *Egress
	list    func(context.Context) ([]R, error)
	initial *proxy.Rules // a change from these counts even if it comes before Start
}

// Start returns at once, and feeds queue until ctx ends.
func (r *Requeuer[R]) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[R]) error {
	if r.egress == nil || r.list == nil || queue == nil {
		return fault.Errorf("requeuing needs an Egress, a function that lists and a queue, but one is nil")
	}
	go r.run(ctx, queue)
	return nil
}

// String names the source in a controller's log.
func (*Requeuer[R]) String() string { return "changes to the cluster's proxy" }

func (r *Requeuer[R]) run(ctx context.Context, queue workqueue.TypedRateLimitingInterface[R]) {
	queued := r.initial
	delay := firstRelist
	var failure error
	for {
		// The channel is taken before the rules, so a change between the two still wakes it.
		changed := r.egress.nextChange()
		var retry <-chan time.Time
		if rules := r.egress.router.Load(); rules != queued {
			err := r.enqueue(ctx, queue)
			if err == nil {
				queued, delay = rules, firstRelist
			} else {
				retry, delay = time.After(delay), min(2*delay, slowestRelist)
			}
			if err != nil && ctx.Err() == nil && !fault.Same(err, failure) {
				r.egress.onError(err)
			}
			failure = err
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
	}
}

func (r *Requeuer[R]) enqueue(ctx context.Context, queue workqueue.TypedRateLimitingInterface[R]) error {
	items, err := r.list(ctx)
	if err != nil {
		return fault.Errorf("listing what to requeue for new proxy settings: %w", err)
	}
	for _, item := range items {
		queue.Add(item)
	}
	return nil
}
