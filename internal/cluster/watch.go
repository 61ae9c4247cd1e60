package cluster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

const (
	firstRetry    = 100 * time.Millisecond
	slowestRetry  = time.Second     // so that an edit just after an outage still applies within two
	missingRetry  = 5 * time.Second // for a resource that is missing, or stays forbidden
	optionalRetry = time.Minute     // for a forbidden object that the settings can do without
	watchLifetime = 5 * time.Minute
)

// Watch watches o until ctx ends, and starts again whenever the watch does. It
// calls changed whenever o may have changed, with the reason if o cannot be
// watched. A resource that is still missing or forbidden is no news.
func (c *Client) Watch(ctx context.Context, o Object, changed func(error)) {
	c.keepWatching(ctx, o, needed, changed)
}

func (c *Client) keepWatching(ctx context.Context, o Object, need need, changed func(error)) {
	var last error
	delay := firstRetry
	notDenied := time.Now() // when the last attempt that was not denied ended
	for {
		began := time.Now()
		err := c.watchOnce(ctx, o, func() { changed(nil) })
		missing, forbidden := apierrors.IsNotFound(err), apierrors.IsForbidden(err)
		same := missing && apierrors.IsNotFound(last) || forbidden && apierrors.IsForbidden(last)
		if err != nil && !same {
			changed(err)
		}
		if last = err; !IsDenied(err) {
			notDenied = time.Now()
		}
		switch {
		case forbidden && need == optional:
			delay = optionalRetry
		case missing, time.Since(notDenied) > maxDenialGrace:
			delay = missingRetry
		case time.Since(began) > missingRetry: // the watch was healthy
			delay = firstRetry
		default:
			delay = min(2*delay, slowestRetry)
		}
		if !sleep(ctx, delay) {
			return
		}
	}
}

// watchOnce follows o until the server ends the watch.
func (c *Client) watchOnce(ctx context.Context, o Object, changed func()) error {
	// This limit is for a connection that died in silence.
	ctx, cancel := context.WithTimeout(ctx, watchLifetime+ReadTimeout)
	defer cancel()
	events, err := c.openWatch(ctx, o)
	if err != nil {
		return err
	}
	defer events.Stop()
	changed() // it may have been deleted since the last watch
	for event := range events.ResultChan() {
		if event.Type != watch.Error {
			changed()
		}
	}
	return nil
}

// openWatch selects by name, which lets a role be limited to that name.
func (c *Client) openWatch(ctx context.Context, o Object) (watch.Interface, error) {
	if c.lacks(ctx, o) {
		return nil, apierrors.NewNotFound(o.Resource.GroupResource(), o.Name)
	}
	options := metav1.ListOptions{TimeoutSeconds: ptr.To(int64(watchLifetime.Seconds()))}
	if o.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", o.Name).String()
	}
	events, err := c.dynamic.Resource(o.Resource).Namespace(o.Namespace).Watch(ctx, options)
	if err != nil {
		return nil, ReadError{o, "watch", err}
	}
	return events, nil
}

// A watchSet watches every object that a read has used. Its methods serve one goroutine.
type watchSet struct {
	client  *Client
	changed chan struct{} // has a value if any of the objects may have changed
	running sync.WaitGroup
	errs    sync.Map // for each Object, why it cannot be watched, or nil
}

// add starts a watch on each object that has none yet.
func (w *watchSet) add(ctx context.Context, objects map[Object]need) {
	for o, need := range objects {
		if _, watched := w.errs.LoadOrStore(o, nil); watched {
			continue
		}
		w.running.Go(func() {
			w.client.keepWatching(ctx, o, need, func(err error) {
				w.errs.Store(o, err)
				select {
				case w.changed <- struct{}{}:
				default:
				}
			})
		})
	}
}

// denial returns the error of o's watch if that is denied. Any other failure shows in a read too.
func (w *watchSet) denial(_ context.Context, o Object) error {
	last, _ := w.errs.Load(o)
	if err, _ := last.(error); IsDenied(err) {
		return err
	}
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
