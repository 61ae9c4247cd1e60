package kube

import (
	"context"
	"net/url"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/wayout/wayout/internal/cluster"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// WatcherOptions adjust a [Watcher]. The zero value follows OpenShift's
// Proxy/cluster and its CA bundle.
type WatcherOptions struct {
	// ConfigMap or Secret names the object to follow on any other cluster.
	// Its keys are httpProxy, httpsProxy and noProxy, or the variables' names
	// in either case, or address for both proxies; username and password; and
	// ca-bundle.crt or ca.crt.
	ConfigMap, Secret types.NamespacedName

	// CABundle names a ConfigMap whose ca-bundle.crt or ca.crt holds the
	// trusted CAs, in place of the one that goes with the settings.
	CABundle types.NamespacedName

	// ProxyAuth names a Secret with the keys password and, unless the proxy's
	// URL has one, username. It outranks a login that goes with the settings.
	ProxyAuth types.NamespacedName

	// ClusterNetworks lists the cluster's own ranges, API address and DNS suffixes as
	// direct, as the webhook does. It needs the rights to ServiceCIDRs and kubeadm's
	// ConfigMap, and does without any other object that its role has never allowed,
	// asking again about every five minutes.
	ClusterNetworks bool

	// PreferEnvironment lets the start-up rules outrank the cluster's if they
	// name a proxy, or come from an environment that has HTTP_PROXY, HTTPS_PROXY
	// or NO_PROXY, so a variable that is set but empty means no proxy. The
	// cluster's CAs are trusted either way. Set it under the Operator Lifecycle
	// Manager, which treats a Subscription's variables alike, and on a laptop that
	// cannot reach the cluster's proxy. Injected pods get the same settings.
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

// forCluster checks the options, and chooses the objects to read.
func (o WatcherOptions) forCluster(startup *proxy.Rules) (cluster.Options, error) {
	var none types.NamespacedName
	names := map[string]types.NamespacedName{"ConfigMap": o.ConfigMap, "Secret": o.Secret, "CABundle": o.CABundle, "ProxyAuth": o.ProxyAuth}
	for option, name := range names {
		if err := checkName(option, name); err != nil && name != none {
			return cluster.Options{}, err
		}
	}
	source := cluster.FromOpenShift()
	switch {
	case o.ConfigMap != none && o.Secret != none:
		return cluster.Options{}, fault.Errorf("both ConfigMap and Secret are set; choose one")
	case o.ConfigMap != none:
		source = cluster.FromKeys(cluster.ConfigMap(o.ConfigMap.Namespace, o.ConfigMap.Name))
	case o.Secret != none:
		source = cluster.FromKeys(cluster.Secret(o.Secret.Namespace, o.Secret.Name))
	}
	options := cluster.Options{
		Sources:   []cluster.Source{source},
		CABundle:  cluster.ConfigMap(o.CABundle.Namespace, o.CABundle.Name),
		ProxyAuth: cluster.Secret(o.ProxyAuth.Namespace, o.ProxyAuth.Name),
		Startup:   startup.Config(),
		// As in the Operator Lifecycle Manager, any one variable outranks the cluster, even an empty one.
		PreferStartup: o.PreferEnvironment && (cluster.HasProxy(startup.Config()) || (*rules.Rules)(startup).Declared()),
	}
	if o.ClusterNetworks {
		options.Networks = cluster.AllowedNetworks
	}
	return options, nil
}

// checkName refuses an option that lacks a namespace or a name.
func checkName(option string, name types.NamespacedName) error {
	if name.Namespace == "" || name.Name == "" {
		return fault.Errorf("%s needs both a namespace and a name", option)
	}
	return nil
}

// A Watcher keeps a Router current from the cluster's settings.
//
// While the cluster names a proxy, its settings replace the start-up rules,
// which are those that the router had when the Watcher was made. While it names
// none, or the object or its CRD is missing, the start-up rules apply. The API
// server keeps its start-up route throughout, for every client of the router.
// That covers one host and port, and is not passed on to pods. If the cluster names
// the same proxy with a login, the cluster's login is used.
//
// The cluster's CAs are added to the start-up ones. OpenShift's bundle is read only if
// there is a Proxy/cluster, and its public roots count as no CA while that names no
// trustedCA. CAs under an unknown key, or in the settings when CABundle names another
// object, are not trusted: the rest applies, and OnError and Err name the key. They also
// report an empty bundle when Proxy/cluster names a trustedCA.
//
// An invalid edit, a missing ProxyAuth Secret, a lost right or an unreachable API
// server keeps the last good rules. It shows in OnError and [Watcher.Err], and in each
// failure of the router's clients. The Watcher retries every second, looks for a missing
// CRD every five, and reads an object that it may get but not watch once a minute.
//
// A starting API server denies everyone for a moment, so a denial counts only after
// two seconds, or up to ten while the server's /readyz fails. A cluster that is not
// OpenShift needs no role for the zero options, since discovery is asked first.
//
// It is a Runnable for controller-runtime's manager, on every replica.
type Watcher struct {
	router   *proxy.Router
	startup  *proxy.Rules
	server   *url.URL // the API server
	onChange func(*proxy.Rules)
	follower *cluster.Follower
	synced   atomic.Bool // a Sync has succeeded
}

// NewWatcher returns a Watcher that has contacted nothing yet. Its own
// connection keeps the start-up rules, so that a wrong proxy in the cluster
// cannot block its own correction.
func NewWatcher(config *rest.Config, router *proxy.Router, options WatcherOptions) (*Watcher, error) {
	if router == nil || router.Load() == nil {
		return nil, fault.Errorf("the watcher needs a router that has its start-up rules")
	}
	read, err := options.forCluster(router.Load())
	if err != nil {
		return nil, err
	}
	return newWatcher(config, router, options, read)
}

// newWatcher takes what to read from read, and the client and hooks from options.
func newWatcher(config *rest.Config, router *proxy.Router, options WatcherOptions, read cluster.Options) (*Watcher, error) {
	w := &Watcher{router: router, startup: router.Load(), onChange: options.OnChange}
	own, err := Configure(config, proxy.NewRouter(w.startup), options.Client)
	if err != nil {
		return nil, err
	}
	own.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(20, 50)
	if w.server, _, err = rest.DefaultServerUrlFor(own); err != nil {
		return nil, err
	}
	if w.follower, err = cluster.NewFollower(own, read, w.store, options.OnError); err != nil {
		return nil, err
	}
	(*rules.Router)(router).SetDoubt(w.follower.Doubt)
	return w, nil
}

// NeedLeaderElection returns false, since every replica has clients to route.
func (*Watcher) NeedLeaderElection() bool { return false }

// Err returns why the last attempt to read the settings failed or left CAs
// out, or nil.
func (w *Watcher) Err() error { return w.follower.Err() }

// Sync stores the cluster's settings once, for use before anything else starts.
// It waits for an API server that is out of reach until ctx ends. It fails at
// once on invalid settings. Forbidden access fails it, naming the RBAC rule,
// after about two seconds, or ten if the server seems to be starting.
func (w *Watcher) Sync(ctx context.Context) error {
	err := w.follower.WaitForSync(ctx)
	if err == nil {
		w.synced.Store(true)
	}
	return err
}

// Start follows the cluster until ctx ends, and then returns nil. It fails
// only if access is denied before a first success. Later failures, such as an
// invalid edit or an API server restart, go to OnError and Err.
func (w *Watcher) Start(ctx context.Context) error {
	if !w.synced.Load() {
		if err := w.Sync(ctx); cluster.IsDenied(err) && ctx.Err() == nil {
			return err
		}
	}
	return w.follower.Start(ctx)
}

// store gives the router new settings, in which the API server keeps its route.
func (w *Watcher) store(next *proxy.Rules) {
	if cluster.SameSettings(next, w.router.Load()) {
		return
	}
	if mayReplace(w.startup.Route(w.server), next.Route(w.server)) {
		w.router.Store(next)
	} else {
		(*rules.Router)(w.router).SetTable(rules.Pin((*rules.Rules)(next), w.server, (*rules.Rules)(w.startup)))
	}
	if w.onChange != nil {
		w.onChange(next)
	}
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
