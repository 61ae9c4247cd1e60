package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/cluster"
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
	read, err := options.forCluster(none)
	if err != nil {
		return nil, err
	}
	settings, found, err := cluster.Read(ctx, config, read, options.OnError)
	if err != nil {
		return nil, err
	}
	if object := read.Sources[0].Object; !found {
		return nil, apierrors.NewNotFound(object.Resource.GroupResource(), object.Name)
	}
	return settings.Rules, nil
}
