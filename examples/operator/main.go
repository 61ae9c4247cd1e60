package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/transport/negotiate"
)

const program = "share-operator"

// options are the operator's flags.
type options struct {
	namespace    string
	clusterProxy string
	grace        time.Duration

	driverImage, provisionerImage, wayoutImage string
}

func main() {
	var o options
	flag.StringVar(&o.namespace, "namespace", program, "the namespace of the ShareDrivers and their drivers")
	flag.StringVar(&o.clusterProxy, "cluster-proxy", "", "a Secret in that namespace with the proxy to follow, in place of OpenShift's")
	flag.DurationVar(&o.grace, "grace", 2*time.Minute, "how long a failure lasts before it is Degraded")
	flag.StringVar(&o.driverImage, "driver-image", "wayout-csi-driver:latest", "the image of the example CSI driver")
	flag.StringVar(&o.provisionerImage, "provisioner-image", "csi-provisioner:latest", "the image of Kubernetes' external-provisioner")
	flag.StringVar(&o.wayoutImage, "wayout-image", "wayout:latest", "the image of the driver's relay and init container")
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

	// wayout: load the cluster's proxy and CAs, for every client. The login adds NTLM to Basic.
	login, err := negotiate.New(negotiate.Options{})
	if err != nil {
		return err
	}
	watch := kube.WatcherOptions{ClusterNetworks: true}
	if o.clusterProxy != "" {
		watch.Secret = client.ObjectKey{Namespace: o.namespace, Name: o.clusterProxy}
	}
	egress, err := kube.NewEgress(ctx, ctrl.GetConfigOrDie(), kube.EgressOptions{
		Watch:  watch,
		Client: kube.Options{Program: program, Transport: transport.Options{Login: login, Logger: slog.Default()}},
	})
	if err != nil {
		return err
	}
	// wayout: the manager's clients take its routes, and the manager has it follow later changes.
	manager, err := ctrl.NewManager(egress.Config(), managerOptions)
	if err != nil {
		return err
	}
	if err := manager.Add(egress); err != nil {
		return err
	}
	// wayout: this client never changes an object of another owner, or of none.
	// With the manager's cache, an apply that has nothing to do sends no request.
	owned, err := operand.NewClient(egress.Config(), o.owner(), operand.ClientOptions{
		Cache: func(ctx context.Context, key client.ObjectKey, into operand.Object) error {
			return manager.GetCache().Get(ctx, key, into, client.UnsafeDisableDeepCopy)
		},
	})
	if err != nil {
		return err
	}
	// wayout: the sidecar that logs in for the driver, or nil on a cluster too old for one.
	relay, err := operand.RelayFor(ctx, egress.Config(), o.wayoutImage)
	if err != nil {
		return err
	}

	r := &reconciler{options: o, client: manager.GetClient(), live: manager.GetAPIReader(), egress: egress, owned: owned, relay: relay}
	if err := r.watch(ctx, manager); err != nil {
		return err
	}
	return manager.Start(ctx)
}

// owner names this operator on the objects that it makes.
func (o options) owner() operand.Owner {
	return operand.Owner{Program: program, Instance: o.namespace, Component: "driver"}
}
