package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	firstRetry    = 100 * time.Millisecond
	slowestRetry  = time.Second     // so that an edit just after an outage still applies within two
	missingRetry  = 5 * time.Second // for a resource that is missing, or stays forbidden
	readTimeout   = 30 * time.Second
	watchLifetime = 5 * time.Minute
)

// These name the arguments of [wait.DelayFunc.Until]: the first attempt is made
// at once, and each delay starts when an attempt ends.
const immediate, sliding = true, true

// keepWatching watches o until ctx ends, and starts again whenever the watch
// does. It calls changed whenever o may have changed, with the reason if o
// cannot be watched. A resource that is still missing or forbidden is no news.
func (o objectRef) keepWatching(ctx context.Context, api dynamic.Interface, changed func(error)) {
	var missing, forbidden bool
	delay := firstRetry
	notDenied := time.Now() // when the last attempt that was not denied ended
	nextDelay := wait.DelayFunc(func() time.Duration { return delay })
	_ = nextDelay.Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		began := time.Now()
		// The server ends the watch; this limit is for a connection that died in silence.
		ctx, cancel := context.WithTimeout(ctx, watchLifetime+readTimeout)
		defer cancel()
		events, err := o.watch(ctx, api)
		same := missing && apierrors.IsNotFound(err) || forbidden && apierrors.IsForbidden(err)
		if !same {
			changed(err)
		}
		missing, forbidden = apierrors.IsNotFound(err), apierrors.IsForbidden(err)
		if err == nil {
			defer events.Stop()
			for event := range events.ResultChan() {
				if event.Type != watch.Error {
					changed(nil)
				}
			}
		}
		if !isDenied(err) {
			notDenied = time.Now()
		}
		switch {
		case missing, time.Since(notDenied) > maxDenialGrace:
			delay = missingRetry
		case time.Since(began) > missingRetry: // the watch was healthy
			delay = firstRetry
		default:
			delay = min(2*delay, slowestRetry)
		}
		return false, nil
	})
}
