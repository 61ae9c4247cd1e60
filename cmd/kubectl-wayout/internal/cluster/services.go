package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

// ListServices returns what injection needs of a namespace's Services, or of all for "".
func ListServices(ctx context.Context, client corev1client.ServicesGetter, namespace string) ([]inject.Service, error) {
	w := NewServiceWatcher(client, namespace, nil)
	_, err := w.services.load(ctx)
	return w.Services(), err
}

// A ServiceWatcher keeps the result of [ListServices] current.
type ServiceWatcher struct {
	services mirror[inject.Service]
	onError  func(error)
}

// NewServiceWatcher returns a ServiceWatcher that has contacted nothing yet. A Timeout
// in the client cuts its watches. onError, if not nil, hears once of each new failure.
func NewServiceWatcher(client corev1client.ServicesGetter, namespace string, onError func(error)) *ServiceWatcher {
	api := client.Services(namespace)
	return &ServiceWatcher{onError: onError, services: mirror[inject.Service]{
		name:      "Services",
		list:      func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, o) },
		watch:     api.Watch,
		summarize: func(o runtime.Object) inject.Service { return inject.ServiceOf(o.(*corev1.Service)) },
		compare:   inject.CompareServices,
	}}
}

// Start follows the cluster until ctx ends, and then returns nil.
func (w *ServiceWatcher) Start(ctx context.Context) error {
	w.services.run(ctx, nil, w.onError)
	return nil
}

// Services returns the Services last seen, in the order of [inject.CompareServices]. The caller must not change the slice.
func (w *ServiceWatcher) Services() []inject.Service {
	services, _ := w.services.values()
	return services
}

// Synced reports whether the Services have been listed, or may not be.
func (w *ServiceWatcher) Synced() bool { return w.services.settled() }
