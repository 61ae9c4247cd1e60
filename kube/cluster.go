package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
)

var (
	openShiftProxy  = object{proxies, types.NamespacedName{Name: "cluster"}}
	openShiftBundle = object{configMaps, types.NamespacedName{Namespace: "openshift-config-managed", Name: "trusted-ca-bundle"}}
)

// variables maps the fields of OpenShift's Proxy, which also serve as keys, to their variables.
var variables = map[string]string{"httpProxy": "HTTP_PROXY", "httpsProxy": "HTTPS_PROXY", "noProxy": "NO_PROXY"}

// A cluster reads proxy settings from the objects that hold them.
type cluster struct {
	client  dynamic.Interface
	startup proxy.Config

	settings, bundle, auth      object // the last two have no name if unused
	networks, preferEnvironment bool

	notOpenShift atomic.Bool // the last read found no Proxy/cluster
}

func (c *cluster) init(startup proxy.Config, o WatcherOptions) error {
	var none types.NamespacedName
	for option, name := range map[string]types.NamespacedName{"ConfigMap": o.ConfigMap, "Secret": o.Secret, "CABundle": o.CABundle, "ProxyAuth": o.ProxyAuth} {
		if err := checkName(option, name); err != nil && name != none {
			return err
		}
	}
	*c = cluster{
		startup: startup, bundle: object{configMaps, o.CABundle}, auth: object{secrets, o.ProxyAuth},
		networks: o.ClusterNetworks, preferEnvironment: o.PreferEnvironment,
	}
	switch {
	case o.ConfigMap != none && o.Secret != none:
		return errors.New("wayout: both ConfigMap and Secret are set; choose one")
	case o.ConfigMap != none:
		c.settings = object{configMaps, o.ConfigMap}
	case o.Secret != none:
		c.settings = object{secrets, o.Secret}
	default:
		if c.settings = openShiftProxy; o.CABundle == none {
			c.bundle = openShiftBundle
		}
	}
	return nil
}

func (c *cluster) objects() []object {
	objects := slices.DeleteFunc([]object{c.settings, c.bundle, c.auth}, func(o object) bool { return o.Name == "" })
	if c.networks {
		objects = append(objects, allServiceCIDRs, kubeadmConfig)
	}
	return objects
}

// excuse drops a refusal to show OpenShift's bundle on another kind of cluster,
// which lacks the namespace that the Role would have to be in.
func (c *cluster) excuse(o object, err error) error {
	if o == openShiftBundle && c.notOpenShift.Load() && apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func hasProxy(c proxy.Config) bool {
	return strings.TrimSpace(c.HTTPProxy+c.HTTPSProxy+c.AllProxy) != ""
}

func (c *cluster) read(ctx context.Context) (proxy.Config, error) {
	config := c.startup
	data, err := c.readSettings(ctx)
	if err != nil {
		return config, err
	}
	found, err := c.parse(data)
	if err != nil {
		return config, invalidError{err}
	}
	if hasProxy(found) && (!c.preferEnvironment || !hasProxy(config)) {
		found.APIServer, found.Strict, found.TrustedCA = config.APIServer, config.Strict, config.TrustedCA
		config = found
	}

	holder := c.settings
	if c.bundle.Name != "" {
		holder = c.bundle
		if data, err = c.bundle.data(ctx, c.client); c.excuse(c.bundle, err) != nil {
			return config, err
		}
	}
	if bundle := cmp.Or(data["ca-bundle.crt"], data["ca.crt"]); strings.TrimSpace(bundle) != "" {
		// Checked alone, so that the start-up CAs cannot make a broken bundle pass.
		text, err := files.Decode([]byte(bundle))
		if err == nil {
			_, err = trust.Parse(text)
		}
		if err != nil {
			return config, invalidError{fmt.Errorf("the CA bundle in %v: %w", holder, err)}
		}
		if len(config.TrustedCA) > 0 {
			text = slices.Concat(config.TrustedCA, []byte("\n"), text)
		}
		config.TrustedCA = text
	}

	if !hasProxy(config) {
		return config, nil
	}
	if c.networks {
		entries, err := readNetworks(ctx, c.client)
		if err != nil {
			return config, err
		}
		config.NoProxy = prependEntries(entries, config.NoProxy)
	}
	if c.auth.Name == "" {
		return config, nil
	}
	err = c.addCredentials(ctx, &config)
	return config, err
}

func (c *cluster) readSettings(ctx context.Context) (map[string]string, error) {
	if c.settings != openShiftProxy {
		return c.settings.data(ctx, c.client)
	}
	got, err := c.settings.get(ctx, c.client)
	if err != nil {
		return nil, err
	}
	if c.notOpenShift.Store(got == nil); got == nil {
		return nil, nil
	}
	// The status has what OpenShift has validated, and its own additions to the list.
	data := map[string]string{}
	for field := range variables {
		if data[field], _, err = unstructured.NestedString(got.Object, "status", field); err != nil {
			return nil, invalidError{fmt.Errorf("status.%s of %v is not a string", field, c.settings)}
		}
	}
	return data, nil
}

func (c *cluster) parse(data map[string]string) (proxy.Config, error) {
	var environ []string
	known := len(data) == 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := cmp.Or(variables[key], key)
		switch {
		case name != key && cmp.Or(data[name], data[key]) != data[key]:
			return proxy.Config{}, fmt.Errorf("%v has both %s and %s, and they differ", c.settings, key, name)
		case slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}, name):
			known, environ = true, append(environ, name+"="+data[key])
		case key == "ca-bundle.crt" || key == "ca.crt":
			known = true
		case strings.HasSuffix(strings.ToLower(key), "proxy"): // a slip here would send traffic direct
			return proxy.Config{}, fmt.Errorf("%v has the key %s; expected httpProxy, httpsProxy or noProxy", c.settings, key)
		}
	}
	if !known {
		return proxy.Config{}, fmt.Errorf("%v has none of the keys httpProxy, httpsProxy, noProxy and ca-bundle.crt", c.settings)
	}
	config := proxy.FromEnviron(environ)
	config.Source = c.settings.String()
	return config, nil
}

// addCredentials puts the Secret's credentials in the URLs, where pods get them too.
func (c *cluster) addCredentials(ctx context.Context, config *proxy.Config) error {
	data, err := c.auth.data(ctx, c.client)
	if err != nil {
		return err
	}
	value := func(key string) string { return strings.TrimSuffix(strings.TrimSuffix(data[key], "\n"), "\r") }
	if value("password") == "" {
		return invalidError{fmt.Errorf("%v is missing, or has no key password", c.auth)}
	}
	for _, text := range []*string{&config.HTTPProxy, &config.HTTPSProxy, &config.AllProxy} {
		rules, _ := proxy.Config{HTTPSProxy: *text}.Compile()
		u := rules.Route(&url.URL{Scheme: "https"}).ProxyURL()
		if u == nil {
			continue // unset, or for the final Compile to refuse by its name
		}
		user := cmp.Or(value("username"), u.User.Username())
		if user == "" {
			return invalidError{fmt.Errorf("%v has no key username, and the proxy's URL has no user", c.auth)}
		}
		u.User = url.UserPassword(user, value("password"))
		*text = u.String()
	}
	return nil
}
