package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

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
	"github.com/wayout/wayout/internal/inject"
)

// A store is the cluster's objects, apart from the settings. Its errors are an API server's.
type store interface {
	watcher

	get(context.Context, secretID) (*corev1.Secret, error)
	getMetadata(context.Context, secretID) (metav1.Object, error)

	// listMetadata returns the webhook's own Secrets of one name, in all namespaces.
	listMetadata(ctx context.Context, name string) ([]metav1.PartialObjectMetadata, error)

	// create makes the Secret, and fails with a conflict if it exists.
	create(ctx context.Context, id secretID, data map[string][]byte) (metav1.Object, error)

	// patch sets some keys and annotations, and removes those whose value is nil.
	// Like delete, it fails with a conflict if the Secret has changed.
	patch(ctx context.Context, secret *corev1.Secret, data map[string][]byte, annotations map[string]*string) (metav1.Object, error)
	delete(context.Context, *corev1.Secret) error

	getNamespace(ctx context.Context, name string) (metav1.Object, error)
	listServices(ctx context.Context, namespace string) ([]inject.Service, error)

	// eachPod visits the pods that may yet start a container.
	eachPod(ctx context.Context, namespace string, visit func(*corev1.Pod)) error

	// configMapKeys returns the keys that envFrom takes from a ConfigMap, unless they are blank.
	configMapKeys(ctx context.Context, namespace, name string) ([]string, error)
}

// An apiStore is a cluster's store. Each request for Secrets names one, since
// the webhook's role allows no others.
type apiStore struct {
	*apiWatcher
	core    corev1client.CoreV1Interface
	secrets metadata.Getter // its answers leave out the data
}

func newAPIStore(config *rest.Config, onError func(error)) (apiStore, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1    // the API server already paces the pods that cause these requests
	config.Timeout = 0 // it would cut the watches, and each request has a deadline
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return apiStore{}, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return apiStore{}, err
	}
	secrets := client.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	namespaces := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	return apiStore{newAPIWatcher(secrets, namespaces, core, onError), core, secrets}, nil
}

func (a apiStore) get(ctx context.Context, id secretID) (*corev1.Secret, error) {
	return a.core.Secrets(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
}

func (a apiStore) getMetadata(ctx context.Context, id secretID) (metav1.Object, error) {
	return a.secrets.Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
}

// ownSecrets selects the webhook's Secrets of one name.
func ownSecrets(name string) metav1.ListOptions {
	return metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
		LabelSelector: cluster.ManagedByLabel + "=" + cluster.WebhookName,
	}
}

func (a apiStore) listMetadata(ctx context.Context, name string) ([]metav1.PartialObjectMetadata, error) {
	list, err := a.secrets.List(ctx, ownSecrets(name))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// create is an apply, since a role cannot limit a POST to one name. The API
// server ignores the resource version of a new object, and no existing Secret
// has the version 1.
func (a apiStore) create(ctx context.Context, id secretID, data map[string][]byte) (metav1.Object, error) {
	return a.send(ctx, id, types.ApplyPatchType, corev1apply.Secret(id.Name, id.Namespace).
		WithResourceVersion("1").
		WithLabels(map[string]string{cluster.ManagedByLabel: cluster.WebhookName}).
		WithData(data))
}

func (a apiStore) patch(
	ctx context.Context, secret *corev1.Secret, data map[string][]byte, annotations map[string]*string,
) (metav1.Object, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Data map[string][]byte `json:"data,omitempty"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations, patch.Data = secret.ResourceVersion, annotations, data
	return a.send(ctx, secretID{Namespace: secret.Namespace, Name: secret.Name}, types.MergePatchType, patch)
}

func (a apiStore) send(ctx context.Context, id secretID, kind types.PatchType, patch any) (metav1.Object, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return a.secrets.Namespace(id.Namespace).Patch(ctx, id.Name, kind, body, metav1.PatchOptions{FieldManager: cluster.WebhookName})
}

func (a apiStore) delete(ctx context.Context, secret *corev1.Secret) error {
	return a.core.Secrets(secret.Namespace).Delete(ctx, secret.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion},
	})
}

func (a apiStore) getNamespace(ctx context.Context, name string) (metav1.Object, error) {
	return a.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
}

func (a apiStore) listServices(ctx context.Context, namespace string) ([]inject.Service, error) {
	return cluster.ListServices(ctx, a.core, namespace)
}

func (a apiStore) eachPod(ctx context.Context, namespace string, visit func(*corev1.Pod)) error {
	options := metav1.ListOptions{
		Limit:         50, // a pod can have a megabyte
		FieldSelector: fmt.Sprintf("status.phase!=%s,status.phase!=%s", corev1.PodSucceeded, corev1.PodFailed),
	}
	for {
		page, err := a.core.Pods(namespace).List(ctx, options)
		if err != nil {
			return err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nil
		}
	}
}

// configMapKeys leaves out those of binaryData, as the kubelet does.
func (a apiStore) configMapKeys(ctx context.Context, namespace, name string) (keys []string, _ error) {
	configMap, err := a.core.ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	for key, value := range configMap.Data {
		if strings.TrimSpace(value) != "" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
