package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/proxy"
)

// ReadRules reads a cluster's settings once, for a program that reports on them
// or writes them into pods. It reads the objects that a [Watcher] with the same
// options would, but needs no right to watch, does not retry, and has no start-up
// rules to fall back on. If the object with the settings does not exist,
// [apierrors.IsNotFound] is true of the error.
//
// It connects by config as it is. The options PreferEnvironment, Client and
// OnChange are not used, and OnError hears only of CAs under a key that is not read.
func ReadRules(ctx context.Context, config *rest.Config, options WatcherOptions) (*proxy.Rules, error) {
	if config == nil {
		return nil, fault.Errorf("the rest.Config is nil")
	}
	none, err := proxy.Config{}.Compile()
	if err != nil {
		return nil, err
	}
	cluster, err := newClusterReader(none, options)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	if err := cluster.connect(config, client); err != nil {
		return nil, err
	}
	data, err := cluster.readSettings(ctx)
	if err != nil {
		return nil, fault.Errorf("%w", err)
	}
	if data == nil {
		return nil, apierrors.NewNotFound(cluster.settings.resource.GroupResource(), cluster.settings.Name)
	}
	settings, warning, err := cluster.compose(ctx, data)
	if err != nil {
		return nil, fault.Errorf("%w", err)
	}
	if warning != nil && options.OnError != nil {
		options.OnError(fault.Errorf("%w", warning))
	}
	return settings.Compile()
}
