package cluster

import (
	"context"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// These objects hold the settings. Package kube reads them.
var (
	settingsSecret  = object{"Secret", schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, Namespace, SettingsSecret}
	openShiftProxy  = object{"Proxy", openShiftConfig.WithResource("proxies"), "", "cluster"}
	openShiftBundle = configMap("openshift-config-managed", "trusted-ca-bundle")
)

var openShiftConfig = schema.GroupVersion{Group: "config.openshift.io", Version: "v1"}

// Read returns the cluster's settings: those of [SettingsSecret] if it exists,
// or else OpenShift's, or else rules with no proxy. This process's environment
// plays no part.
//
// If there is a proxy, the list starts with the cluster's own addresses, apart
// from those that change as nodes come and go, which would make every pod stale.
//
// It tells warn, if that is not nil, of CAs that it left out because they are
// under a key that is not read.
//
// It needs only get and list. If either is refused, [apierrors.IsForbidden] is
// true of the error.
func Read(ctx context.Context, config *rest.Config, warn func(error)) (*proxy.Rules, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return c.readRules(ctx, warn)
}

// readRules is [Read], with a client that is made already.
func (c *client) readRules(ctx context.Context, warn func(error)) (*proxy.Rules, error) {
	secret := types.NamespacedName{Namespace: Namespace, Name: SettingsSecret}
	read, err := kube.ReadRules(ctx, c.config, kube.WatcherOptions{Secret: secret, OnError: warn})
	if apierrors.IsNotFound(err) {
		read, err = kube.ReadRules(ctx, c.config, kube.WatcherOptions{OnError: warn})
		if c.isMissing(ctx, openShiftProxy, err) {
			return proxy.Config{}.Compile()
		}
	}
	if err != nil {
		return nil, err
	}
	settings := read.Config()
	if strings.TrimSpace(settings.HTTPProxy+settings.HTTPSProxy+settings.AllProxy) == "" {
		return read, nil
	}

	found, failures := c.readEntries(ctx, lastingSources)
	if len(failures) > 0 {
		return nil, failures[0]
	}
	entries := tidy(withDefaults(found))
	settings.NoProxy = rules.Prepend(Texts(entries), settings.NoProxy)
	// The first address of the kubernetes Service is the one that pods are given.
	if i := slices.IndexFunc(found, func(e Entry) bool { return e.Kind == APIServer }); i >= 0 {
		settings.APIServer = net.JoinHostPort(found[i].Text, "443")
	}
	return settings.Compile()
}
