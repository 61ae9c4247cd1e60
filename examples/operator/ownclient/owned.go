package ownclient

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// NewOwned returns wayout's client, which looks in cache before it asks the API server. Make it once.
func NewOwned(config *rest.Config, cache client.Reader) (*operand.Client, error) {
	return operand.NewClient(config, operand.Owner{Program: "my-operator"}, operand.ClientOptions{
		Cache: func(ctx context.Context, key client.ObjectKey, into operand.Object) error {
			return cache.Get(ctx, key, into, client.UnsafeDisableDeepCopy)
		},
	})
}

// Deploy writes the Deployment and its companion with wayout's client.
func Deploy(
	ctx context.Context, owned *operand.Client, deployment *appsv1.Deployment, rules *proxy.Rules, options operand.InjectOptions,
) error {
	companion := metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name + "-proxy"}
	companion.OwnerReferences = deployment.OwnerReferences
	injection, _, err := owned.Inject(ctx, &deployment.Spec.Template, companion, rules, options)
	if err != nil {
		return err
	}
	logOmissions(ctx, injection)
	_, err = owned.Apply(ctx, deployment)
	return err
}
