package kube

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// firstSyncTimeout limits NewEgress under a context with no deadline. A program
// that cannot reach its API server should end with the cause, and not hang.
const firstSyncTimeout = 30 * time.Second

// EgressOptions adjust an [Egress]. The zero value follows OpenShift's
// Proxy/cluster where there is one, and the environment elsewhere.
type EgressOptions struct {
	// Watch says where the cluster keeps its settings, and who hears of changes.
	Watch WatcherOptions

	// Client is for every client: Kubernetes', the cloud's and, unless
	// Watch.Client is set, the watcher's. Its Transport.Logger also gets each
	// change of settings, and each failure to follow them. Its CAs are not
	// passed on to pods, as the cluster's and those of Rules are.
	Client Options

	// Rules apply while the cluster names no proxy. Nil means those of
	// [proxy.FromEnvironment].
	Rules *proxy.Rules
}

// An Egress is a program's way out: a config for Kubernetes clients and an HTTP
// client for all others, which share one router that follows the cluster.
//
// It is a Runnable for controller-runtime's manager, on every replica.
type Egress struct {
	options   EgressOptions
	router    *proxy.Router
	config    *rest.Config
	transport *transport.Transport
	watcher   *Watcher
	resources *resourceCache

	hooks sync.Mutex // keeps the calls of OnChange and OnError from overlapping

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change
}

// NewEgress returns once the cluster's settings are loaded. It waits for an API
// server that is out of reach until ctx's deadline, or 30 seconds if it has none.
// ctx is not used after that: [Egress.Start] follows later changes.
//
// It fails, with the missing RBAC rule, if it may not read an object that it needs.
// It does without OpenShift's Proxy/cluster only if the settings come another way:
// from Rules, the proxy variables or the Operator Lifecycle Manager. [Egress.Err]
// then gives the rule.
func NewEgress(ctx context.Context, config *rest.Config, options EgressOptions) (*Egress, error) {
	e := &Egress{options: options, changed: make(chan struct{})}
	if err := e.init(config); err != nil {
		return nil, err
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, firstSyncTimeout)
		defer cancel()
	}
	if err := e.watcher.Sync(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

// init makes the router and its three users, and contacts nothing.
func (e *Egress) init(config *rest.Config) (err error) {
	rules := e.options.Rules
	if rules == nil {
		rules, err = proxy.FromEnvironment().Compile()
		if err != nil {
			return err
		}
	}
	e.router, e.resources = proxy.NewRouter(rules), newResourceCache()
	e.config, err = Configure(config, e.router, e.options.Client)
	if err != nil {
		return err
	}
	e.transport, err = transport.New(e.router, e.options.Client.Transport)
	if err != nil {
		return err
	}

	watch := e.options.Watch
	watch.OnChange, watch.OnError = e.onChange, e.onError
	if reflect.ValueOf(watch.Client).IsZero() {
		watch.Client = e.options.Client
	}
	read, err := watch.forCluster(rules)
	if err != nil {
		return err
	}
	// Nobody asked for OpenShift's settings by name, so the role may lack them.
	read.Sources[0].Optional = watch.ConfigMap.Name == "" && watch.Secret.Name == "" && supplied(rules)
	e.watcher, err = newWatcher(config, e.router, watch, read)
	return err
}

// supplied reports whether anyone chose these rules. An environment that is silent about
// proxies says nothing of the cluster's, unless the Operator Lifecycle Manager made it.
func supplied(startup *proxy.Rules) bool {
	origin := (*rules.Rules)(startup).Settings().Origin
	return origin == nil || origin.Declared || origin.OLM || cluster.HasProxy(startup.Config())
}

// Config returns a config for the manager and every other Kubernetes client, as
// [Configure] does. It is the caller's own copy.
func (e *Egress) Config() *rest.Config { return rest.CopyConfig(e.config) }

// HTTPClient returns a client for clouds and everything else. It is the caller's
// own, to give a Timeout or a wrapper, and shares its connections with the others.
func (e *Egress) HTTPClient() *http.Client { return &http.Client{Transport: e.transport} }

// Transport returns what [Egress.HTTPClient] sends through, for a library that
// takes a dialer, an *http.Transport or a *tls.Config.
func (e *Egress) Transport() *transport.Transport { return e.transport }

// Router returns the router. Its Load gives the current settings.
func (e *Egress) Router() *proxy.Router { return e.router }

// Start follows the cluster until ctx ends, and then returns nil. A failure
// keeps the last good settings, and goes to Watch.OnError and [Egress.Err].
func (e *Egress) Start(ctx context.Context) error { return e.watcher.Start(ctx) }

// NeedLeaderElection returns false, since every replica has clients to route.
func (*Egress) NeedLeaderElection() bool { return false }

// Err returns why the router may lack some of the cluster's settings, or nil.
func (e *Egress) Err() error { return e.watcher.Err() }

// String returns the current settings, without any password.
func (e *Egress) String() string { return e.router.String() }

// nextChange returns a channel that is closed when the settings next change.
func (e *Egress) nextChange() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.changed
}

func (e *Egress) onChange(rules *proxy.Rules) {
	e.mu.Lock()
	close(e.changed)
	e.changed = make(chan struct{})
	e.mu.Unlock()

	if log := e.options.Client.Transport.Logger; log != nil {
		log.Info("wayout: new proxy settings", slog.String("settings", rules.String()))
	}
	if hook := e.options.Watch.OnChange; hook != nil {
		e.hooks.Lock()
		defer e.hooks.Unlock()
		hook(rules)
	}
}

func (e *Egress) onError(err error) {
	if log := e.options.Client.Transport.Logger; log != nil {
		log.Warn(err.Error())
	}
	if hook := e.options.Watch.OnError; hook != nil {
		e.hooks.Lock()
		defer e.hooks.Unlock()
		hook(err)
	}
}
