package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// A clusterReader reads proxy settings from the objects that hold them. It
// serves one goroutine at a time.
type clusterReader struct {
	rest     rest.Interface
	api      dynamic.Interface
	options  WatcherOptions
	startup  proxy.Config // applies while the cluster names no proxy
	declared bool         // startup's environment has a proxy variable, if only an empty one

	settings, bundle, auth objectRef // the last two have no name if unused

	skipDenied   bool  // do without Proxy/cluster while it is forbidden, until it has been read once
	notOpenShift bool  // the last read found no Proxy/cluster
	skipped      bool  // that was because it is forbidden
	skipWarning  error // and the cluster may well have one
}

// newClusterReader checks the options and chooses the objects. The caller then calls connect.
func newClusterReader(startup *proxy.Rules, o WatcherOptions) (*clusterReader, error) {
	var none types.NamespacedName
	for option, name := range map[string]types.NamespacedName{"ConfigMap": o.ConfigMap, "Secret": o.Secret, "CABundle": o.CABundle, "ProxyAuth": o.ProxyAuth} {
		if err := checkName(option, name); err != nil && name != none {
			return nil, err
		}
	}
	c := &clusterReader{
		options: o, startup: startup.Config(), declared: (*rules.Rules)(startup).Declared(),
		settings: openShiftProxy, bundle: objectRef{configMaps, o.CABundle}, auth: objectRef{secrets, o.ProxyAuth},
	}
	switch {
	case o.ConfigMap != none && o.Secret != none:
		return nil, fault.Errorf("both ConfigMap and Secret are set; choose one")
	case o.ConfigMap != none:
		c.settings = objectRef{configMaps, o.ConfigMap}
	case o.Secret != none:
		c.settings = objectRef{secrets, o.Secret}
	case o.CABundle == none:
		c.bundle = openShiftBundle
	}
	return c, nil
}

// connect makes the reader's clients.
func (c *clusterReader) connect(config *rest.Config, client *http.Client) (err error) {
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), client)
	c.api = dynamic.New(c.rest)
	return err
}

// objects lists everything that read depends on.
func (c *clusterReader) objects() []objectRef {
	objects := slices.DeleteFunc([]objectRef{c.settings, c.bundle, c.auth}, func(o objectRef) bool { return o.Name == "" })
	if c.options.ClusterNetworks {
		objects = append(objects, allServiceCIDRs, kubeadmConfig)
	}
	return objects
}

func hasProxy(c proxy.Config) bool {
	return strings.TrimSpace(c.HTTPProxy+c.HTTPSProxy+c.AllProxy) != ""
}

// prefersStartup reports whether the start-up settings outrank the cluster's. As
// in the Operator Lifecycle Manager, any one variable does, even an empty one.
func (c *clusterReader) prefersStartup() bool {
	return c.options.PreferEnvironment && (hasProxy(c.startup) || c.declared)
}

// read returns the settings that should apply: the cluster's or the start-up
// ones, with the cluster's CAs, networks and proxy credentials added. The warning
// is about something that the objects hold and the settings leave out.
func (c *clusterReader) read(ctx context.Context) (config proxy.Config, warning, err error) {
	data, err := c.readSettings(ctx)
	if err != nil {
		return proxy.Config{}, nil, err
	}
	config, warning, err = c.compose(ctx, data)
	return config, cmp.Or(c.skipWarning, warning), err
}

// compose is the rest of read, given the keys of the settings object.
func (c *clusterReader) compose(ctx context.Context, data map[string]string) (config proxy.Config, warning, err error) {
	environ, err := proxykeys.Environ(c.settings.String(), data)
	if err != nil {
		return proxy.Config{}, nil, invalidError{err}
	}
	config = proxy.FromEnviron(environ)
	config.Source = c.settings.String()
	config.APIServer, config.Strict, config.TrustedCA = c.startup.APIServer, c.startup.Strict, c.startup.TrustedCA
	if !hasProxy(config) || c.prefersStartup() {
		config = c.startup
	}
	bundle, warning, err := c.readCABundle(ctx, data)
	switch {
	case err != nil:
		return proxy.Config{}, nil, err
	case len(config.TrustedCA) == 0:
		config.TrustedCA = bundle
	case len(bundle) > 0:
		config.TrustedCA = slices.Concat(config.TrustedCA, []byte("\n"), bundle)
	}
	if c.options.ClusterNetworks && hasProxy(config) {
		entries, err := readNetworks(ctx, c.api)
		if err != nil {
			return proxy.Config{}, nil, err
		}
		config.NoProxy = rules.Prepend(entries, config.NoProxy)
	}
	if c.auth.Name != "" && hasProxy(config) {
		err = c.addCredentials(ctx, &config)
	}
	return config, warning, err
}

// readSettings returns the keys of the settings object, or nil if it does not exist.
func (c *clusterReader) readSettings(ctx context.Context) (map[string]string, error) {
	if c.settings != openShiftProxy {
		return c.settings.data(ctx, c.api)
	}
	return c.readOpenShift(ctx)
}

// addCredentials puts the Secret's credentials in the URLs, where pods get them too.
func (c *clusterReader) addCredentials(ctx context.Context, config *proxy.Config) error {
	data, err := c.auth.data(ctx, c.api)
	if err != nil {
		return err
	}
	password := files.TrimLineEnd(data["password"])
	if password == "" {
		return invalidError{fmt.Errorf("%v is missing, or has no key password", c.auth)}
	}
	for _, text := range []*string{&config.HTTPProxy, &config.HTTPSProxy, &config.AllProxy} {
		// Compiling it alone reads the URL as the router would, in any spelling.
		rules, _ := proxy.Config{HTTPSProxy: *text}.Compile()
		u := rules.Route(&url.URL{Scheme: "https"}).ProxyURL()
		if u == nil {
			continue // it is unset, or the final Compile refuses it by its name
		}
		user := cmp.Or(files.TrimLineEnd(data["username"]), u.User.Username())
		if user == "" {
			return invalidError{fmt.Errorf("%v has no key username, and the proxy's URL has no user", c.auth)}
		}
		u.User = url.UserPassword(user, password)
		*text = u.String()
	}
	return nil
}
