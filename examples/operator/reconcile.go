package main

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

type reconciler struct {
	options

	api    client.Reader // not the cache, which lags behind our own writes
	status client.SubResourceWriter
	owned  *operand.Client
	router *proxy.Router
	cloud  cloudCheck
}

func newReconciler(o options, egress *kube.Egress, api client.Reader, status client.SubResourceWriter, owned *operand.Client) *reconciler {
	return &reconciler{
		options: o, api: api, status: status, owned: owned,
		router: egress.Router(),
		cloud:  cloudCheck{client: egress.HTTPClient()},
	}
}

func (r *reconciler) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: name}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var shares ShareDriver
	if err := r.api.Get(ctx, request.NamespacedName, &shares); err != nil || shares.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err) // the garbage collector removes the driver
	}

	// wayout: an optional feature that has never been reachable is Disabled, not Degraded.
	feature := operand.Feature{Name: "Shares", Err: r.sync(ctx, &shares)}
	timing := operand.ConditionOptions{Grace: r.grace, Generation: shares.Generation}
	changed, recheck, err := operand.SetConditions(&shares.Status.Conditions, timing, feature)
	if err == nil && changed {
		err = r.status.Update(ctx, &shares)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: min(cmp.Or(recheck, checkInterval), checkInterval)}, nil
}

// sync returns why file shares do not work, or nil.
func (r *reconciler) sync(ctx context.Context, shares *ShareDriver) error {
	var config corev1.ConfigMap
	if err := r.api.Get(ctx, r.key(shares.Spec.ConfigMap), &config); err != nil {
		return err
	}
	var credentials corev1.Secret
	if err := r.api.Get(ctx, r.key(shares.Spec.CredentialsSecret), &credentials); err != nil {
		return err
	}
	err := r.cloud.run(ctx, r.router.Load(), config.Data["cloud.conf"], credentials.Data)
	// A driver that has worked is looked after through an outage too.
	if err == nil || meta.IsStatusConditionTrue(shares.Status.Conditions, "SharesEstablished") {
		return errors.Join(err, r.deploy(ctx, shares, &config, &credentials))
	}
	// wayout: a Deployment of this name that is not ours is left alone.
	_, deleteErr := r.owned.Delete(ctx, r.driverDeployment())
	return errors.Join(err, deleteErr)
}

func (r *reconciler) deploy(ctx context.Context, shares *ShareDriver, config *corev1.ConfigMap, credentials *corev1.Secret) error {
	// wayout: the companion Secret keeps the proxy's password out of the Deployment.
	// Never read it from a cache: a miss makes a new key, which restarts the pods.
	companion := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: driverName + "-injected"}}
	if err := r.api.Get(ctx, r.key(companion.Name), &companion); client.IgnoreNotFound(err) != nil {
		return err
	}

	// wayout: add the proxy, the CAs, and the init container that merges the credentials.
	deployment := r.driverDeployment()
	injection, err := operand.Inject(&deployment.Spec.Template, &companion, r.router.Load(), operand.InjectOptions{
		Containers: []string{"driver"},
		Runtime:    dialect.Go, // the small form, since the driver runs nothing else
		Merge:      &operand.MergeOptions{Image: r.wayoutImage, Cloud: "openstack", ConfigMap: config, Credentials: credentials},
	})
	if err != nil {
		return err
	}
	log := ctrl.LoggerFrom(ctx)
	for _, omission := range injection.Omissions {
		log.Info("the driver cannot be told a setting", "entry", omission.Entry, "why", omission.Why)
	}

	// wayout: apply the Secret first. Apply creates, updates, repairs and restores.
	for _, object := range []client.Object{injection.Secret, deployment} {
		if err := controllerutil.SetOwnerReference(shares, object, scheme.Scheme); err != nil {
			return err
		}
		outcome, err := r.owned.Apply(ctx, object)
		if err != nil {
			return err
		}
		if outcome != operand.Unchanged {
			log.Info("applied", "object", object.GetName(), "outcome", outcome)
		}
	}
	return nil
}
