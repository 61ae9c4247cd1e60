package webhook

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
)

// A secretStore is where the companion Secrets are. Its errors are an API server's.
type secretStore interface {
	get(ctx context.Context, namespace string) (*corev1.Secret, error)
	getMetadata(ctx context.Context, namespace string) (metav1.Object, error)

	// listMetadata returns the webhook's own companions, in all namespaces.
	listMetadata(ctx context.Context) ([]metav1.PartialObjectMetadata, error)

	// create makes the Secret, and fails with a conflict if it exists.
	create(ctx context.Context, namespace string, data map[string][]byte) (metav1.Object, error)

	// patch sets some keys, and removes those whose value is nil. It fails with
	// a conflict if the Secret has changed.
	patch(ctx context.Context, secret *corev1.Secret, data map[string][]byte) (metav1.Object, error)

	// checkOptedIn returns errNotOptedIn unless the namespace has the label.
	checkOptedIn(ctx context.Context, namespace string) error

	// configMapKeys returns the keys that envFrom takes from a ConfigMap.
	configMapKeys(ctx context.Context, namespace, name string) ([]string, error)
}

// An apiStore is a cluster's secretStore. Each request names the Secret, since
// the webhook's role allows no other.
type apiStore struct {
	core     corev1client.CoreV1Interface
	metadata metadata.Getter // of Secrets; its answers leave out the data
}

func newAPIStore(config *rest.Config) (apiStore, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the API server already paces the pods that cause these requests
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return apiStore{}, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return apiStore{}, err
	}
	return apiStore{core, client.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))}, nil
}

func (a apiStore) get(ctx context.Context, namespace string) (*corev1.Secret, error) {
	return a.core.Secrets(namespace).Get(ctx, cluster.CompanionSecret, metav1.GetOptions{})
}

func (a apiStore) getMetadata(ctx context.Context, namespace string) (metav1.Object, error) {
	return a.metadata.Namespace(namespace).Get(ctx, cluster.CompanionSecret, metav1.GetOptions{})
}

func (a apiStore) listMetadata(ctx context.Context) ([]metav1.PartialObjectMetadata, error) {
	list, err := a.metadata.List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, cluster.CompanionSecret).String(),
		LabelSelector: managedByLabel + "=" + cluster.WebhookName,
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// create is an apply, since a role cannot limit a POST to one name. The API
// server ignores the resource version of a new object, and no existing Secret
// has the version 1.
func (a apiStore) create(ctx context.Context, namespace string, data map[string][]byte) (metav1.Object, error) {
	return a.send(ctx, types.ApplyPatchType, corev1apply.Secret(cluster.CompanionSecret, namespace).
		WithResourceVersion("1").
		WithLabels(map[string]string{managedByLabel: cluster.WebhookName}).
		WithData(data))
}

func (a apiStore) patch(ctx context.Context, secret *corev1.Secret, data map[string][]byte) (metav1.Object, error) {
	return a.send(ctx, types.MergePatchType, corev1apply.Secret(secret.Name, secret.Namespace).
		WithResourceVersion(secret.ResourceVersion).
		WithData(data))
}

func (a apiStore) send(ctx context.Context, kind types.PatchType, secret *corev1apply.SecretApplyConfiguration) (metav1.Object, error) {
	body, err := json.Marshal(secret)
	if err != nil {
		return nil, err
	}
	return a.metadata.Namespace(*secret.Namespace).Patch(ctx, cluster.CompanionSecret, kind, body,
		metav1.PatchOptions{FieldManager: cluster.WebhookName})
}

func (a apiStore) checkOptedIn(ctx context.Context, name string) error {
	namespace, err := a.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if namespace.Labels[cluster.InjectLabel] != cluster.Enabled {
		return errNotOptedIn
	}
	return nil
}

// configMapKeys leaves out those of binaryData, as the kubelet does.
func (a apiStore) configMapKeys(ctx context.Context, namespace, name string) ([]string, error) {
	configMap, err := a.core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(configMap.Data)), nil
}
