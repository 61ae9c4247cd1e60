package cluster

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/proxy"
)

const (
	retryDelay    = time.Second
	missingDelay  = 5 * time.Second  // between looks for a resource that the cluster lacks
	denialGrace   = 10 * time.Second // a starting API server denies everyone until it has loaded its roles
	readTimeout   = 30 * time.Second
	watchLifetime = 5 * time.Minute
)

// A Follower keeps the result of [Read] current.
type Follower struct {
	client  *client
	onError func(error)
	rules   atomic.Pointer[proxy.Rules]

	reading   sync.Mutex // held for a Sync, so that an older read cannot win
	reporting sync.Mutex // held for a call of onError
}

// NewFollower returns a Follower that has contacted nothing yet. While it runs,
// onError, which may be nil, hears once of each new failure. Calls never overlap.
func NewFollower(config *rest.Config, onError func(error)) (*Follower, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would cut the watches
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &Follower{client: c, onError: onError}, nil
}

// Rules returns the last good rules, or nil until a read has succeeded. The
// pointer changes only when the settings do.
func (f *Follower) Rules() *proxy.Rules { return f.rules.Load() }

// Sync reads the settings once, and does not retry.
func (f *Follower) Sync(ctx context.Context) error { return f.sync(ctx, nil) }

func (f *Follower) sync(ctx context.Context, warn func(error)) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rules, err := f.client.readRules(ctx, warn)
	if err != nil {
		return err
	}
	if old := f.Rules(); old == nil || !reflect.DeepEqual(old.Config(), rules.Config()) {
		f.rules.Store(rules)
	}
	return nil
}

// Start follows the cluster until ctx ends, and then returns nil. It needs no
// Sync before it. A failure goes to onError, and the last good rules stay.
func (f *Follower) Start(ctx context.Context) error {
	// Events only say when to read everything again, so none can be missed or misordered.
	changed := make(chan struct{}, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, o := range followed() {
		wg.Go(func() {
			f.keepWatching(ctx, o, func() {
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		})
	}
	report := f.newReporter(ctx)
	for {
		var problem error
		var retry <-chan time.Time
		if err := f.sync(ctx, func(warning error) { problem = warning }); err != nil {
			problem = err
			retry = time.After(retryDelay)
		}
		report(problem)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-retry:
		}
	}
}

// keepWatching calls changed whenever o may have changed, until ctx ends. While
// o cannot be watched, it calls it at each attempt, so the settings still follow.
func (f *Follower) keepWatching(ctx context.Context, o object, changed func()) {
	report := f.newReporter(ctx)
	missing := false
	notDenied := time.Now() // when the last attempt that was not forbidden ended
	delay := wait.DelayFunc(func() time.Duration {
		if missing {
			return missingDelay
		}
		return retryDelay
	})
	const immediate, sliding = true, false // a watch that lasted is renewed at once
	_ = delay.Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		err := f.watch(ctx, o, changed)
		wasMissing := missing
		missing = apierrors.IsNotFound(err)
		if err != nil && (!missing || !wasMissing) {
			changed()
		}
		switch {
		case !apierrors.IsForbidden(err): // any other failure shows in the read too
			notDenied = time.Now()
			report(nil)
		case time.Since(notDenied) > denialGrace:
			report(err)
		}
		return false, nil
	})
}

// watch follows o until the server ends the watch.
func (f *Follower) watch(ctx context.Context, o object, changed func()) error {
	// This limit is for a connection that died in silence.
	ctx, cancel := context.WithTimeout(ctx, watchLifetime+readTimeout)
	defer cancel()
	options := o.listOptions()
	options.TimeoutSeconds = ptr.To(int64(watchLifetime.Seconds()))
	events, err := f.client.dynamic.Resource(o.resource).Namespace(o.namespace).Watch(ctx, options)
	if err != nil {
		return fmt.Errorf("watching %v: %w", o, err)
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

// newReporter returns a function that takes the result of each attempt at one
// task, and gives onError those that are new failures.
func (f *Follower) newReporter(ctx context.Context) func(error) {
	var last error
	return func(err error) {
		if err != nil && !fault.Same(last, err) && ctx.Err() == nil && f.onError != nil {
			f.reporting.Lock()
			defer f.reporting.Unlock()
			f.onError(err)
		}
		last = err
	}
}

// followed lists every object that [Read] depends on.
func followed() []object {
	objects := []object{settingsSecret, openShiftProxy, openShiftBundle}
	for _, s := range lastingSources {
		objects = append(objects, s.object)
	}
	return objects
}

// FollowerRules returns the least rights that a [Follower] needs: rules for a
// ClusterRole, and for a Role in each of some namespaces. Those are [Namespace]
// and ones that every cluster has. OpenShift's bundle is in a namespace that
// other clusters lack, so the ClusterRole allows it by name.
func FollowerRules() (cluster []rbacv1.PolicyRule, namespaced map[string][]rbacv1.PolicyRule) {
	namespaced = map[string][]rbacv1.PolicyRule{}
	for _, o := range followed() {
		rule := rbacv1.PolicyRule{APIGroups: []string{o.resource.Group}, Resources: []string{o.resource.Resource}, Verbs: []string{"list", "watch"}}
		if o.name != "" {
			rule.ResourceNames, rule.Verbs = []string{o.name}, []string{"get", "watch"}
		}
		if o.namespace == "" || o == openShiftBundle {
			cluster = append(cluster, rule)
		} else {
			namespaced[o.namespace] = append(namespaced[o.namespace], rule)
		}
	}
	return cluster, namespaced
}
