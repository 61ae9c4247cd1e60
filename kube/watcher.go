package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/pause"
	"github.com/wayout/wayout/proxy"
)

const (
	firstRetry    = 100 * time.Millisecond
	slowestRetry  = time.Second // so that an edit just after an outage still applies within two
	missingRetry  = 5 * time.Second
	readTimeout   = 30 * time.Second
	watchLifetime = 5 * time.Minute
)

// WatcherOptions adjust a [Watcher]. The zero value follows OpenShift's
// Proxy/cluster and its CA bundle.
type WatcherOptions struct {
	// ConfigMap or Secret names the object to follow on any other cluster.
	// Its keys are httpProxy, httpsProxy and noProxy, or the variables' names
	// in either case, and ca-bundle.crt or ca.crt.
	ConfigMap, Secret types.NamespacedName

	// CABundle names a ConfigMap whose ca-bundle.crt or ca.crt holds the
	// trusted CAs, in place of the one that goes with the settings.
	CABundle types.NamespacedName

	// ProxyAuth names a Secret with the keys password and, unless the proxy's
	// URL has one, username.
	ProxyAuth types.NamespacedName

	// ClusterNetworks lists the cluster's own service ranges and DNS suffixes as direct.
	ClusterNetworks bool

	// PreferEnvironment lets start-up rules that name a proxy outrank the
	// cluster's. The cluster's CAs are trusted either way.
	PreferEnvironment bool

	// Client is for the watcher's own connection to the API server.
	Client Options

	// OnChange is called after new rules are stored. OnError is called once
	// for each new failure, during which the last good rules stay. Calls never
	// overlap, and must not block or call Sync.
	OnChange func(*proxy.Rules)
	OnError  func(error)
}

// A Watcher keeps a Router current from the cluster's settings.
//
// While the cluster names a proxy, its settings replace the start-up rules,
// which are those that the router had when the Watcher was made. While it names
// none, or the object or its CRD is missing, the start-up rules apply.
//
// It is a Runnable for controller-runtime's manager, on every replica.
type Watcher struct {
	options WatcherOptions
	router  *proxy.Router
	cluster cluster
	failure atomic.Pointer[error]

	mu     sync.Mutex // held for a refresh
	synced bool
}

// NewWatcher returns a Watcher that has contacted nothing yet. Its own
// connection keeps the start-up rules, so that a wrong proxy in the cluster
// cannot block its own correction.
func NewWatcher(config *rest.Config, router *proxy.Router, options WatcherOptions) (*Watcher, error) {
	if router == nil || router.Load() == nil {
		return nil, errors.New("wayout: the watcher needs a router that has its start-up rules")
	}
	w := &Watcher{options: options, router: router}
	if err := w.cluster.init(router.Load().Config(), options); err != nil {
		return nil, err
	}
	own, err := Configure(config, proxy.NewRouter(router.Load()), options.Client)
	if err != nil {
		return nil, err
	}
	own.Timeout = 0 // it would cut the watches
	own.RateLimiter, own.QPS, own.Burst = nil, 20, 50
	if w.cluster.client, err = dynamic.NewForConfig(own); err != nil {
		return nil, err
	}
	return w, nil
}

// NeedLeaderElection returns false, since every replica has clients to route.
func (*Watcher) NeedLeaderElection() bool { return false }

// Err returns why the last attempt to read the settings failed, or nil.
func (w *Watcher) Err() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Sync stores the cluster's settings once, for use before anything else starts.
// It waits for an API server that is out of reach until ctx ends. It fails at
// once on invalid settings, and on forbidden access, naming the RBAC rule.
func (w *Watcher) Sync(ctx context.Context) error {
	var last error
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		err := w.refresh(ctx, w.checkWatches)
		if err == nil || denied(err) || errors.As(err, new(invalidError)) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if !pause.For(ctx, delay) {
			return fmt.Errorf("%w; giving up: %w", last, ctx.Err())
		}
	}
}

func denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// Start follows the cluster until ctx ends, and then returns nil. It fails
// only if access is denied before a first success. Later failures, such as an
// invalid edit or an API server restart, go to OnError and Err.
func (w *Watcher) Start(ctx context.Context) error {
	w.mu.Lock()
	synced := w.synced
	w.mu.Unlock()
	if !synced {
		if err := w.Sync(ctx); denied(err) {
			return err
		}
	}

	// Events only say when to read everything again, so none can be missed or misordered.
	changed := make(chan struct{}, 1)
	objects := w.cluster.objects()
	broken := make([]atomic.Pointer[error], len(objects))
	var wg sync.WaitGroup
	defer wg.Wait()
	for i, o := range objects {
		wg.Go(func() {
			w.follow(ctx, o, func(err error) {
				broken[i].Store(&err)
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		})
	}
	watchErrors := func(context.Context) error {
		for i := range broken {
			if err := broken[i].Load(); err != nil && denied(w.cluster.excuse(objects[i], *err)) {
				return *err
			}
		}
		return nil
	}
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-retry:
		}
		retry = nil
		if err := w.refresh(ctx, watchErrors); err != nil && !errors.As(err, new(invalidError)) {
			retry = time.After(slowestRetry)
		}
	}
}

// follow calls changed whenever o may have changed, with the reason if it cannot be watched.
func (w *Watcher) follow(ctx context.Context, o object, changed func(error)) {
	missing := false
	for delay := firstRetry; ctx.Err() == nil; pause.For(ctx, delay) {
		began := time.Now()
		// The server ends the watch; this is for a connection that died in silence.
		limited, cancel := context.WithTimeout(ctx, watchLifetime+readTimeout)
		events, err := o.watch(limited, w.cluster.client)
		if !missing || !apierrors.IsNotFound(err) {
			changed(err)
		}
		if err == nil {
			for event := range events.ResultChan() {
				if event.Type != watch.Error {
					changed(nil)
				}
			}
			events.Stop()
		}
		cancel()
		switch missing = apierrors.IsNotFound(err); {
		case missing, denied(err) && delay >= slowestRetry:
			delay = missingRetry
		case time.Since(began) > missingRetry:
			delay = firstRetry
		default:
			delay = min(2*delay, slowestRetry)
		}
	}
}

// checkWatches finds a role that allows get but not watch, while there is still a caller to tell.
func (w *Watcher) checkWatches(ctx context.Context) error {
	for _, o := range w.cluster.objects() {
		events, err := o.watch(ctx, w.cluster.client)
		if err == nil {
			events.Stop()
		} else if !apierrors.IsNotFound(err) && w.cluster.excuse(o, err) != nil {
			return err
		}
	}
	return nil
}

// refresh reads the settings and stores them if they are new. check may add a failure of its own.
func (w *Watcher) refresh(ctx context.Context, check func(context.Context) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err := w.store(limited)
	if err == nil {
		err = check(limited)
	}
	if err != nil {
		err = fmt.Errorf("wayout: following the cluster's proxy: %w", err)
	}
	if ctx.Err() != nil {
		return err
	}
	w.synced = w.synced || err == nil
	previous := w.Err()
	w.failure.Store(&err)
	if err != nil && w.options.OnError != nil && (previous == nil || previous.Error() != err.Error()) {
		w.options.OnError(err)
	}
	return err
}

func (w *Watcher) store(ctx context.Context) error {
	config, err := w.cluster.read(ctx)
	if err != nil {
		return err
	}
	rules, err := config.Compile()
	if err != nil {
		return invalidError{err}
	}
	if !sameSettings(rules.Config(), w.router.Load().Config()) {
		if w.router.Store(rules); w.options.OnChange != nil {
			w.options.OnChange(rules)
		}
	}
	return nil
}

// sameSettings keeps an irrelevant edit from replacing every connection.
func sameSettings(a, b proxy.Config) bool {
	return a.HTTPProxy == b.HTTPProxy && a.HTTPSProxy == b.HTTPSProxy && a.AllProxy == b.AllProxy &&
		a.NoProxy == b.NoProxy && a.Source == b.Source && bytes.Equal(a.TrustedCA, b.TrustedCA)
}

// An invalidError is in the settings themselves, so trying again is no use.
type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }
