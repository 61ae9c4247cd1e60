package kube

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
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

	// PreferEnvironment lets the start-up rules outrank the cluster's if they
	// name a proxy, or come from an environment that has HTTP_PROXY, HTTPS_PROXY
	// or NO_PROXY, so a variable that is set but empty means no proxy. The
	// cluster's CAs are trusted either way.
	PreferEnvironment bool

	// Client is for the watcher's own connection to the API server.
	Client Options

	// OnChange is called after new rules are stored. OnError is called once
	// for each new failure, during which the last good rules stay, and for CAs
	// under a key that is not read. Calls never overlap, and must not block or
	// call Sync.
	OnChange func(*proxy.Rules)
	OnError  func(error)
}

// A Watcher keeps a Router current from the cluster's settings.
//
// While the cluster names a proxy, its settings replace the start-up rules,
// which are those that the router had when the Watcher was made. While it names
// none, or the object or its CRD is missing, the start-up rules apply. The API
// server keeps its start-up route throughout, for every client of the router.
//
// It is a Runnable for controller-runtime's manager, on every replica.
type Watcher struct {
	options WatcherOptions
	router  *proxy.Router
	startup *proxy.Rules
	server  *url.URL // the API server
	cluster *clusterReader
	lastErr atomic.Pointer[error]
	synced  atomic.Bool // a refresh has succeeded

	// optional lets the first Sync do without a Proxy/cluster that it may not read.
	// A later denial is a failure all the same, so that it cannot drop a proxy in use.
	optional bool

	mu      sync.Mutex // held for a refresh
	denials denialTimer
}

// NewWatcher returns a Watcher that has contacted nothing yet. Its own
// connection keeps the start-up rules, so that a wrong proxy in the cluster
// cannot block its own correction.
func NewWatcher(config *rest.Config, router *proxy.Router, options WatcherOptions) (*Watcher, error) {
	if router == nil || router.Load() == nil {
		return nil, fault.Errorf("the watcher needs a router that has its start-up rules")
	}
	startup := router.Load()
	cluster, err := newClusterReader(startup, options)
	if err != nil {
		return nil, err
	}
	own, err := Configure(config, proxy.NewRouter(startup), options.Client)
	if err != nil {
		return nil, err
	}
	own.Timeout = 0 // it would cut the watches
	own.RateLimiter = nil
	own.QPS, own.Burst = 20, 50
	server, _, err := rest.DefaultServerUrlFor(own)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(own)
	if err != nil {
		return nil, err
	}
	if err := cluster.connect(own, client); err != nil {
		return nil, err
	}
	return &Watcher{
		options: options, router: router, startup: startup, server: server, cluster: cluster,
		denials: denialTimer{client: client, server: server},
	}, nil
}

// NeedLeaderElection returns false, since every replica has clients to route.
func (*Watcher) NeedLeaderElection() bool { return false }

// Err returns why the last attempt to read the settings failed or left CAs
// out, or nil.
func (w *Watcher) Err() error {
	if err := w.lastErr.Load(); err != nil {
		return *err
	}
	return nil
}

// Sync stores the cluster's settings once, for use before anything else starts.
// It waits for an API server that is out of reach until ctx ends. It fails at
// once on invalid settings. Forbidden access fails it, naming the RBAC rule,
// after about two seconds, or ten if the server seems to be starting.
func (w *Watcher) Sync(ctx context.Context) error {
	var last error
	backoff := wait.Backoff{Duration: firstRetry, Factor: 2, Cap: slowestRetry, Steps: math.MaxInt}
	gaveUp := backoff.DelayFunc().Until(ctx, immediate, sliding, func(ctx context.Context) (bool, error) {
		err := w.refresh(ctx, w.checkWatches)
		done := err == nil || isDenied(err) || isInvalid(err)
		if brief := (briefDenial{}); errors.As(err, &brief) {
			done, err = false, brief.error
		}
		// An attempt that ctx cut short says less than the one before it.
		if done || ctx.Err() == nil || last == nil {
			last = err
		}
		return done, nil
	})
	if gaveUp != nil {
		return fault.Errorf("%w; giving up: %w", errors.Unwrap(last), gaveUp) // last has the prefix too
	}
	return last
}

// Start follows the cluster until ctx ends, and then returns nil. It fails
// only if access is denied before a first success. Later failures, such as an
// invalid edit or an API server restart, go to OnError and Err.
func (w *Watcher) Start(ctx context.Context) error {
	if !w.synced.Load() {
		if err := w.Sync(ctx); isDenied(err) && ctx.Err() == nil {
			return err
		}
	}

	// Events only say when to read everything again, so none can be missed or misordered.
	changed := make(chan struct{}, 1)
	objects := w.cluster.objects()
	watchErrs := make([]atomic.Pointer[error], len(objects))
	var wg sync.WaitGroup
	defer wg.Wait()
	for i, o := range objects {
		wg.Go(func() {
			o.keepWatching(ctx, w.cluster.api, func(err error) {
				watchErrs[i].Store(&err)
				select {
				case changed <- struct{}{}:
				default:
				}
			})
		})
	}
	deniedWatch := func(context.Context) error {
		for i := range watchErrs {
			if err := watchErrs[i].Load(); err != nil && isDenied(*err) && !w.cluster.canIgnore(objects[i], *err) {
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
		if err := w.refresh(ctx, deniedWatch); err != nil && !isInvalid(err) {
			retry = time.After(slowestRetry)
		}
	}
}

// checkWatches opens and closes a watch on each object. That finds a role that
// allows get but not watch, while there is still a caller to tell.
func (w *Watcher) checkWatches(ctx context.Context) error {
	for _, o := range w.cluster.objects() {
		events, err := o.watch(ctx, w.cluster.api)
		if err == nil {
			events.Stop()
		} else if !apierrors.IsNotFound(err) && !w.cluster.canIgnore(o, err) {
			return err
		}
	}
	return nil
}

// refresh updates the router and, if that works, runs check. It records the
// result for Err and OnError, unless ctx has ended or it is a [briefDenial].
func (w *Watcher) refresh(ctx context.Context, check func(context.Context) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	limited, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	warning, err := w.updateRouter(limited)
	if err == nil {
		err = check(limited)
	}
	err = wrapWatcherError(err)
	switch {
	case w.denials.isBrief(limited, err):
		return briefDenial{err}
	case w.optional && !w.synced.Load() && errors.As(err, new(deniedProxy)):
		w.cluster.skipDenied = true
		return briefDenial{err} // the next attempt does without it
	case ctx.Err() != nil:
		return err
	case err != nil:
		w.record(err)
		return err
	}
	w.synced.Store(true)
	w.record(wrapWatcherError(warning))
	return nil
}

// wrapWatcherError says what was being done. It returns nil for nil.
func wrapWatcherError(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("following the cluster's proxy: %w", err)
}

// record keeps a result for Err, and gives it to OnError if it is a new fault.
func (w *Watcher) record(err error) {
	previous := w.Err()
	w.lastErr.Store(&err)
	same := fault.Same(previous, err) || isDropped(previous) && isDropped(err)
	if err != nil && !same && w.options.OnError != nil {
		w.options.OnError(err)
	}
}

// isDropped reports whether the peer ended the connection. Whether that shows as
// a reset, a broken pipe or an EOF, and at which stage, is a matter of timing.
func isDropped(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// updateRouter reads the cluster's settings, and stores them if they are new.
func (w *Watcher) updateRouter(ctx context.Context) (warning, err error) {
	config, warning, err := w.cluster.read(ctx)
	if err != nil {
		return nil, err
	}
	next, err := config.Compile()
	if err != nil {
		return nil, invalidError{err}
	}
	if sameSettings(next.Config(), w.router.Load().Config()) {
		return warning, nil
	}
	if mayReplace(w.startup.Route(w.server), next.Route(w.server)) {
		w.router.Store(next)
	} else {
		(*rules.Router)(w.router).SetTable(rules.Pin((*rules.Rules)(next), w.server, (*rules.Rules)(w.startup)))
	}
	if w.options.OnChange != nil {
		w.options.OnChange(next)
	}
	return warning, nil
}

// mayReplace reports whether a later decision may take the place of an earlier
// one: both are direct, or it brings a new login for the same proxy, so that a
// password can be rotated.
func mayReplace(earlier, later proxy.Decision) bool {
	a, b := earlier.ProxyURL(), later.ProxyURL()
	if a == nil || b == nil {
		return earlier.Direct() && later.Direct()
	}
	return a.Scheme == b.Scheme && a.Host == b.Host && b.User != nil && b.User.String() != a.User.String()
}

// sameSettings compares the fields that a cluster can set. It keeps an
// irrelevant edit from replacing every connection.
func sameSettings(a, b proxy.Config) bool {
	return a.HTTPProxy == b.HTTPProxy && a.HTTPSProxy == b.HTTPSProxy && a.AllProxy == b.AllProxy &&
		a.NoProxy == b.NoProxy && a.Source == b.Source && bytes.Equal(a.TrustedCA, b.TrustedCA)
}

// An invalidError is in the settings themselves, so trying again is no use.
type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }

func isInvalid(err error) bool { return errors.As(err, new(invalidError)) }
