package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/wayout/wayout/kube"
)

// The cache finds ShareDrivers by the names of the objects that they read.
const bySecret, byConfigMap = "secrets", "configMap"

// watch has a change reconcile the ShareDrivers that it concerns, and no others.
func (r *reconciler) watch(ctx context.Context, manager ctrl.Manager) error {
	indexes := map[string]client.IndexerFunc{
		byConfigMap: func(o client.Object) []string { return []string{o.(*ShareDriver).Spec.ConfigMap} },
		bySecret: func(o client.Object) []string {
			spec := o.(*ShareDriver).Spec
			return []string{spec.CredentialsSecret, spec.ProxySecret}
		},
	}
	for name, values := range indexes {
		if err := manager.GetFieldIndexer().IndexField(ctx, &ShareDriver{}, name, values); err != nil {
			return err
		}
	}
	all := func(ctx context.Context) ([]ctrl.Request, error) { return r.list(ctx) }
	return ctrl.NewControllerManagedBy(manager).
		For(&ShareDriver{}).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Secret{}).
		Watches(&corev1.Secret{}, r.enqueueReaders(bySecret)).
		Watches(&corev1.ConfigMap{}, r.enqueueReaders(byConfigMap)).
		WatchesRawSource(kube.Requeue(r.egress, all)).               // wayout: the cluster's new settings reach the pods
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}). // one slow cloud holds up no other
		Complete(r)
}

// enqueueReaders queues the ShareDrivers that an index has under the changed object's name.
func (r *reconciler) enqueueReaders(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		requests, err := r.list(ctx, client.InNamespace(changed.GetNamespace()), client.MatchingFields{index: changed.GetName()})
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "listing ShareDrivers", index, changed.GetName())
		}
		return requests
	})
}

func (r *reconciler) list(ctx context.Context, options ...client.ListOption) ([]ctrl.Request, error) {
	var list ShareDriverList
	if err := r.client.List(ctx, &list, options...); err != nil {
		return nil, err
	}
	var requests []ctrl.Request
	for _, shares := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&shares)})
	}
	return requests, nil
}
