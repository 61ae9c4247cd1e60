package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

const companionSuffix = "driver-injected"

type reconciler struct {
	options

	client client.Client // reads from the cache
	live   client.Reader // reads from the API server
	egress *kube.Egress
	owned  *operand.Client
	relay  *operand.RelayOptions

	checks sync.Map // a *cloudCheck for each ShareDriver's key
}

// checkOf returns a ShareDriver's check. That needs no lock, as one key is never reconciled twice at once.
func (r *reconciler) checkOf(shares *ShareDriver) *cloudCheck {
	check, _ := r.checks.LoadOrStore(client.ObjectKeyFromObject(shares), &cloudCheck{})
	return check.(*cloudCheck)
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var shares ShareDriver
	err := r.client.Get(ctx, request.NamespacedName, &shares)
	if apierrors.IsNotFound(err) || shares.DeletionTimestamp != nil {
		r.checks.Delete(request.NamespacedName)
		return ctrl.Result{}, nil // the garbage collector removes the rest
	} else if err != nil {
		return ctrl.Result{}, err
	}

	// wayout: an optional feature that has never been reachable is Disabled, not Degraded.
	feature := operand.Feature{Name: "Shares", Err: r.sync(ctx, &shares)}
	timing := operand.ConditionOptions{Grace: r.grace, Generation: shares.Generation}
	changed, recheck, err := operand.SetConditions(&shares.Status.Conditions, timing, feature)
	if err == nil && changed {
		err = r.client.Status().Update(ctx, &shares)
	}
	if err != nil && !apierrors.IsConflict(err) { // after a conflict, the newer version is on its way
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: min(cmp.Or(recheck, afterFailure), afterFailure)}, nil
}

// sync returns why file shares do not work, or nil.
func (r *reconciler) sync(ctx context.Context, shares *ShareDriver) error {
	via, err := r.routeFor(ctx, shares)
	if err != nil {
		return fmt.Errorf("proxySecret %s: %w", shares.Spec.ProxySecret, err)
	}
	account, err := r.lastGoodAccount(ctx, shares, via)
	if account == nil {
		return err
	}
	if failedAs(err, verify.Absent) {
		return errors.Join(err, r.remove(ctx, shares, account))
	}
	if err != nil {
		err = fmt.Errorf("%w; the driver keeps the last good credentials", err)
	}
	// A driver that has worked is looked after through an outage or a bad edit too.
	return errors.Join(err, r.deploy(ctx, shares, via.rules, account))
}

func (r *reconciler) deploy(ctx context.Context, shares *ShareDriver, rules *proxy.Rules, account *corev1.Secret) error {
	deployment := r.driverDeployment(shares)
	// wayout: add the relay, the CAs, and the init container that merges the credentials.
	// What is secret goes into a companion Secret, which this call keeps.
	injection, _, err := r.owned.Inject(ctx, &deployment.Spec.Template, shares.child(companionSuffix), rules, operand.InjectOptions{
		Relay:      r.relay,
		Containers: []string{"driver"},
		Runtime:    dialect.Go, // the small form, since the driver runs nothing else
		Merge:      &operand.MergeOptions{Image: r.wayoutImage, Cloud: "openstack", ConfigSecret: account, Credentials: account},
	})
	if err != nil {
		return err
	}
	for _, omission := range injection.Omissions {
		ctrl.LoggerFrom(ctx).Info("the driver cannot be told a setting", "entry", omission.Entry, "why", omission.Why)
	}
	return r.apply(ctx, deployment)
}

// remove deletes the account last, so that a removal that fails is tried again.
func (r *reconciler) remove(ctx context.Context, shares *ShareDriver, account *corev1.Secret) error {
	companion := &corev1.Secret{ObjectMeta: shares.child(companionSuffix)}
	for _, object := range []client.Object{r.driverDeployment(shares), companion, account} {
		// wayout: an object of the same name that is not ours is left alone.
		if _, err := r.owned.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciler) apply(ctx context.Context, object client.Object) error {
	// wayout: Apply creates, updates, repairs and restores, and sends nothing if all is as it was.
	outcome, err := r.owned.Apply(ctx, object)
	if err == nil && outcome != operand.Unchanged {
		ctrl.LoggerFrom(ctx).Info("applied", "object", object.GetName(), "outcome", outcome)
	}
	return err
}
