// Operator runs the example CSI driver on a cluster whose cloud may be behind a
// proxy. The lines to copy are marked "wayout".
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/transport"
)

const program = "share-operator"

// options are the operator's flags.
type options struct {
	namespace string
	grace     time.Duration

	driverImage, provisionerImage, wayoutImage string
}

func main() {
	var o options
	flag.StringVar(&o.namespace, "namespace", program, "the namespace of the ShareDriver and its driver")
	flag.DurationVar(&o.grace, "grace", 2*time.Minute, "how long a failure lasts before it is Degraded")
	flag.StringVar(&o.driverImage, "driver-image", "wayout-csi-driver:latest", "the image of the example CSI driver")
	flag.StringVar(&o.provisionerImage, "provisioner-image", "csi-provisioner:latest", "the image of Kubernetes' external-provisioner")
	flag.StringVar(&o.wayoutImage, "wayout-image", "wayout:latest", "the image of the driver's init container")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	addShareDriver(scheme.Scheme)
	if err := run(ctrl.SetupSignalHandler(), o); err != nil {
		ctrl.Log.Error(err, "stopping")
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	managerOptions := ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{o.namespace: {}}},
		Metrics: metrics.Options{BindAddress: "0"}, // off
	}

	// wayout (1 of 5): load the cluster's proxy and CAs, for every client.
	egress, err := kube.NewEgress(ctx, ctrl.GetConfigOrDie(), kube.EgressOptions{
		Client: kube.Options{Program: program, Transport: transport.Options{Logger: slog.Default()}},
	})
	if err != nil {
		return err
	}
	// wayout (2): the manager's clients take its routes.
	manager, err := ctrl.NewManager(egress.Config(), managerOptions)
	if err != nil {
		return err
	}
	// wayout (3): follow later changes.
	if err := manager.Add(egress); err != nil {
		return err
	}
	// wayout (4): this client never changes an object of another owner, or of none.
	owned, err := operand.NewClient(egress.Config(), o.owner(), operand.ClientOptions{})
	if err != nil {
		return err
	}

	// There is one ShareDriver, so every event is about it.
	r := newReconciler(o, egress, manager.GetAPIReader(), manager.GetClient().Status(), owned)
	requests := []ctrl.Request{{NamespacedName: r.key(shareDriverName)}}
	theOne := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return requests })
	everything := func(context.Context) ([]ctrl.Request, error) { return requests, nil }
	err = ctrl.NewControllerManagedBy(manager).
		For(&ShareDriver{}).
		WatchesMetadata(&appsv1.Deployment{}, theOne).
		WatchesMetadata(&corev1.Secret{}, theOne).
		WatchesMetadata(&corev1.ConfigMap{}, theOne).
		WatchesRawSource(kube.Requeue(egress, everything)). // wayout (5): new settings reach the pods
		Complete(r)
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

// owner names this operator on the objects that it makes.
func (o options) owner() operand.Owner {
	return operand.Owner{Program: program, Instance: o.namespace, Component: "driver"}
}
