package webhook

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// A watcher has in memory what a review reads of the cluster. It lags by a moment.
type watcher interface {
	// watch follows the cluster until ctx ends. It tells of each change to a
	// namespace that opted in, or to one of the webhook's Secrets.
	watch(ctx context.Context, changed func(namespace string, deleted bool)) error

	// These return nil for a namespace that has not opted in, and a Secret that is not the webhook's.
	watchedNamespace(name string) metav1.Object
	watchedSecret(secretID) metav1.Object

	// watchedServices returns those of all namespaces in the order of [inject.CompareServices], and false until they have been listed.
	watchedServices() ([]inject.Service, bool)
}

// An apiWatcher is a cluster's watcher. Of namespaces and Secrets it holds the metadata alone.
type apiWatcher struct {
	informers map[string]cache.SharedInformer // by the Secrets' name, and for namespaces by ""
	services  *cluster.ServiceWatcher
	onError   func(error)
}

func newAPIWatcher(secrets, namespaces metadata.Getter, core corev1client.ServicesGetter, onError func(error)) *apiWatcher {
	informers := map[string]cache.SharedInformer{
		"": newInformer(namespaces, metav1.ListOptions{LabelSelector: cluster.InjectLabel + "=" + cluster.Enabled}),
	}
	for _, name := range secretNames {
		informers[name] = newInformer(secrets, ownSecrets(name))
	}
	return &apiWatcher{informers, cluster.NewServiceWatcher(core, "", onError), onError}
}

func newInformer(client metadata.Getter, selection metav1.ListOptions) cache.SharedInformer {
	selected := func(options metav1.ListOptions) metav1.ListOptions {
		options.FieldSelector, options.LabelSelector = selection.FieldSelector, selection.LabelSelector
		return options
	}
	return cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, selected(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, selected(options))
		},
	}, &metav1.PartialObjectMetadata{}, 0)
}

func (a *apiWatcher) watch(ctx context.Context, changed func(namespace string, deleted bool)) error {
	tell := func(object any, deleted bool) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			changed(cmp.Or(name.Namespace, name.Name), deleted)
		}
	}
	for name, informer := range a.informers {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { tell(object, false) },
			UpdateFunc: func(_, object any) { tell(object, false) },
			DeleteFunc: func(object any) { tell(object, true) },
		})
		err = cmp.Or(err, informer.SetTransform(dropBulk), informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
				a.onError(fmt.Errorf("watching %s: %w", cmp.Or(name, "namespaces"), err))
			}
		}))
		if err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	for _, informer := range a.informers {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	return a.services.Start(ctx)
}

// dropBulk takes from an object's metadata what may be large, and is not read.
func dropBulk(object any) (any, error) {
	if m, ok := object.(*metav1.PartialObjectMetadata); ok {
		m.ManagedFields, m.Annotations = nil, nil
	}
	return object, nil
}

func (a *apiWatcher) find(informer, key string) metav1.Object {
	item, _, _ := a.informers[informer].GetStore().GetByKey(key) // it never fails
	object, _ := item.(metav1.Object)
	return object
}

func (a *apiWatcher) watchedNamespace(name string) metav1.Object { return a.find("", name) }
func (a *apiWatcher) watchedSecret(id secretID) metav1.Object    { return a.find(id.Name, id.String()) }

func (a *apiWatcher) watchedServices() ([]inject.Service, bool) {
	return a.services.Services(), a.services.Synced()
}
