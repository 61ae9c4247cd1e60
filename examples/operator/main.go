// Operator runs the example CSI driver on a cluster whose cloud may be behind a
// proxy. The lines to copy are marked "wayout:".
package main

import (
	"context"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

const program = "share-operator"

func main() {
	var r reconciler
	flag.StringVar(&r.namespace, "namespace", program, "the namespace of the ShareDriver and its driver")
	flag.DurationVar(&r.grace, "grace", 2*time.Minute, "how long a failure lasts before it is Degraded")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler(), &r); err != nil {
		ctrl.Log.Error(err, "stopping")
		os.Exit(1)
	}
}

func run(ctx context.Context, r *reconciler) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}

	// wayout: one router decides for the Kubernetes clients and the cloud's.
	if r.router, err = proxy.RouterFromEnvironment(); err != nil {
		return err
	}
	if config, err = kube.Configure(config, r.router, kube.Options{Program: program}); err != nil {
		return err
	}
	cloud, err := transport.New(r.router, transport.Options{})
	if err != nil {
		return err
	}
	r.cloud = cloudCheck{kubeConfig: config, router: r.router, client: &http.Client{Transport: cloud}}

	// wayout: follow the cluster's proxy, and know it before the first reconcile.
	proxyChanged := make(chan event.GenericEvent, 1)
	watcher, err := kube.NewWatcher(config, r.router, kube.WatcherOptions{
		OnChange: func(rules *proxy.Rules) {
			ctrl.Log.Info("the proxy settings changed", "settings", rules.String()) // without the password
			select {
			case proxyChanged <- event.GenericEvent{Object: &ShareDriver{}}:
			default: // OnChange must not block, and a reconcile is due already
			}
		},
		OnError: func(err error) { ctrl.Log.Error(err, "keeping the last good proxy settings") },
	})
	if err != nil {
		return err
	}
	if err := watcher.Sync(ctx); err != nil {
		return err
	}

	// wayout: this client never changes an object of another owner, or of none.
	owner := operand.Owner{Program: program, Instance: r.namespace, Component: "driver"}
	if r.owned, err = operand.NewClient(config, owner, operand.ClientOptions{}); err != nil {
		return err
	}

	addShareDriver(scheme.Scheme)
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{r.namespace: {}}},
		Metrics: metrics.Options{BindAddress: "0"}, // off
	})
	if err != nil {
		return err
	}
	// wayout: the watcher runs on every replica, leader or not.
	if err := manager.Add(watcher); err != nil {
		return err
	}
	r.api, r.status = manager.GetAPIReader(), manager.GetClient().Status()

	// There is one ShareDriver, so every event is about it.
	theOne := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: r.key(shareDriverName)}}
	})
	err = ctrl.NewControllerManagedBy(manager).
		For(&ShareDriver{}).
		WatchesMetadata(&appsv1.Deployment{}, theOne).
		WatchesMetadata(&corev1.Secret{}, theOne).
		WatchesMetadata(&corev1.ConfigMap{}, theOne).
		WatchesRawSource(source.Channel(proxyChanged, theOne)). // wayout: new settings reach the pods
		Complete(r)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
