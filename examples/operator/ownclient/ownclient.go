// Package ownclient shows injection in an operator that writes its objects with
// controller-runtime's client, or with operand.Client beside its cache. Copy the
// function that matches your way of writing. Each gives the companion Secret the
// Deployment's owners, so that the proxy's password is deleted with them.
package ownclient

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// CreateOrUpdate writes a Deployment and its companion Secret. The function
// mutate is the one that the operator had before. It needs the verb update on both.
func CreateOrUpdate(
	ctx context.Context, c client.Client, deployment *appsv1.Deployment, mutate func(),
	rules *proxy.Rules, options operand.InjectOptions,
) (controllerutil.OperationResult, error) {
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name + "-proxy"}}
	return controllerutil.CreateOrUpdate(ctx, c, deployment, func() error {
		mutate()
		// The pods refer to the Secret, so it is written first.
		_, err := controllerutil.CreateOrUpdate(ctx, c, companion, func() error {
			injection, err := operand.Inject(&deployment.Spec.Template, companion, rules, options)
			if err != nil {
				return err
			}
			logOmissions(ctx, injection)
			injection.UpdateCompanion(companion)
			companion.OwnerReferences = deployment.OwnerReferences
			return nil
		})
		return err
	})
}

// Apply writes a Deployment and its companion Secret by server-side apply.
func Apply(
	ctx context.Context, c client.Client, deployment *appsv1ac.DeploymentApplyConfiguration,
	rules *proxy.Rules, options operand.InjectOptions,
) error {
	companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: *deployment.Namespace, Name: *deployment.Name + "-proxy"}}
	if err := c.Get(ctx, client.ObjectKeyFromObject(companion), companion); client.IgnoreNotFound(err) != nil {
		return err
	}
	injection, err := operand.InjectConfiguration(deployment.Spec.Template, companion, rules, options)
	if err != nil {
		return err
	}
	logOmissions(ctx, injection)
	secret := corev1ac.Secret(companion.Name, companion.Namespace).WithData(injection.Secret.Data)
	secret.OwnerReferences = deployment.OwnerReferences
	if err := c.Apply(ctx, secret, client.FieldOwner("my-operator"), client.ForceOwnership); err != nil {
		return err
	}
	return c.Apply(ctx, deployment, client.FieldOwner("my-operator"), client.ForceOwnership)
}

func logOmissions(ctx context.Context, injection operand.Injection) {
	for _, omission := range injection.Omissions {
		ctrl.LoggerFrom(ctx).Info("the pods cannot be told a setting", "entry", omission.Entry, "why", omission.Why)
	}
}
