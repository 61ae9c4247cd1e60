// This file is the sample in docs/injection.md, so it imports only what the
// sample needs. ExampleInject_deployment runs it.

package operand_test

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func deployWithProxy(
	ctx context.Context, config *rest.Config, router *proxy.Router, relay *operand.RelayOptions, deployment *appsv1.Deployment,
) error {
	// In an operator, make these two clients once and keep them.
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	owned, err := operand.NewClient(config, operand.Owner{Program: "my-operator"}, operand.ClientOptions{})
	if err != nil {
		return err
	}

	name := deployment.Name + "-proxy"
	companion, err := api.CoreV1().Secrets(deployment.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		companion = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: name}}
	} else if err != nil {
		return err
	}
	injection, err := operand.Inject(&deployment.Spec.Template, companion, router.Load(), operand.InjectOptions{Relay: relay})
	if err != nil {
		return err
	}
	for _, omission := range injection.Omissions {
		log.Printf("omitted %s: %s", omission.Entry, omission.Why)
	}

	// The pods refer to the Secret, so apply it first.
	if _, err := owned.Apply(ctx, injection.Secret); err != nil {
		return err
	}
	_, err = owned.Apply(ctx, deployment)
	return err
}
