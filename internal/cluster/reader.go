package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

// Options say what to read. An [Object] with no name is not read.
type Options struct {
	Sources   []Source // the first that exists applies
	CABundle  Object   // a ConfigMap with the CAs, in place of the source's
	ProxyAuth Object   // a Secret with the proxy's login
	Networks  Networks
	Kerberos  bool // read a login for relays from the source too

	// Startup applies while the cluster names no proxy, or always if PreferStartup is set.
	Startup       proxy.Config
	PreferStartup bool
}

// Networks says which of the cluster's own addresses go before the list, if there is a
// proxy. Those that change as nodes come and go never do: they would make every pod stale.
type Networks int

// The choices of [Networks].
const (
	NoNetworks      Networks = iota
	AllowedNetworks          // those of the essential sources, and of any other that the role allows
	AllNetworks
)

// Objects lists everything that a read may depend on.
func (o Options) Objects() []Object {
	var objects []Object
	for _, s := range o.Sources {
		objects = append(objects, s.Object, s.bundle)
	}
	objects = slices.DeleteFunc(append(objects, o.CABundle, o.ProxyAuth), func(o Object) bool { return o.Name == "" })
	for _, s := range networkSources {
		if o.Networks != NoNetworks && !s.perNode {
			objects = append(objects, s.object)
		}
	}
	return objects
}

// Read returns the settings that should apply, and whether any source exists. It needs
// only get and list, and does not retry. Warn, if not nil, hears of what the settings leave out.
func Read(ctx context.Context, config *rest.Config, options Options, warn func(error)) (_ *Settings, found bool, _ error) {
	r, err := newReader(config, options)
	if err != nil {
		return nil, false, err
	}
	got, err := r.read(ctx)
	if err != nil {
		return nil, false, fault.Errorf("%w", err)
	}
	if got.warning != nil && warn != nil {
		warn(fault.Errorf("%w", got.warning))
	}
	settings, err := got.settings()
	return settings, got.keys != nil, err
}

// A reader puts the settings together from their objects. It serves one goroutine at a time.
type reader struct {
	options Options
	access  access
}

func newReader(config *rest.Config, options Options) (*reader, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	return &reader{options, access{client: client, allowed: map[Object]bool{}, deniedAt: map[Object]time.Time{}}}, nil
}

// A reading is the result of one read.
type reading struct {
	source   Source            // zero if none exists
	keys     map[string]string // the source's; nil if it was not read
	config   proxy.Config
	networks []Entry
	kerberos map[string][]byte
	warning  error    // about something that config leaves out
	missing  []Object // named in the options, and not in the cluster
}

func (r reading) settings() (*Settings, error) {
	compiled, err := r.config.Compile()
	if err != nil {
		return nil, err
	}
	return &Settings{Rules: compiled, Networks: r.networks, Kerberos: r.kerberos}, nil
}

// read returns the cluster's settings or the start-up ones, with the cluster's CAs, networks and login added.
func (r *reader) read(ctx context.Context) (reading, error) {
	r.access.used = map[Object]need{}
	got, err := r.findSource(ctx)
	if err == nil {
		got.config, err = r.chooseSettings(got)
	}
	if err == nil {
		err = r.addCAs(ctx, &got)
	}
	if err == nil && HasProxy(got.config) && r.options.Networks != NoNetworks {
		err = r.addNetworks(ctx, &got)
	}
	if err == nil && HasProxy(got.config) && r.options.Kerberos {
		got.kerberos, err = proxykeys.Kerberos(got.source.Object.String(), got.keys, hasPassword(got.config))
	}
	if err == nil && HasProxy(got.config) && r.options.ProxyAuth.Name != "" {
		err = r.addCredentials(ctx, &got.config)
	}
	got.warning = cmp.Or(got.warning, checkUnreadKeys(got.source, got.keys))
	return got, err
}

// findSource returns the first source that exists, with its keys.
func (r *reader) findSource(ctx context.Context) (reading, error) {
	var missing []Object
	for _, s := range r.options.Sources {
		items, err := r.access.read(ctx, s.Object)
		switch {
		case s.Optional && r.access.neverAllowed(s.Object, err):
			r.access.used[s.Object] = awaited
			return reading{source: s, warning: fmt.Errorf("the start-up settings apply, because of a failure in %w", err)}, nil
		case err != nil:
			return reading{}, err
		case len(items) > 0:
			keys, err := s.keys(items[0])
			return reading{source: s, keys: keys}, err
		case s.named:
			missing = append(missing, s.Object)
		}
	}
	return reading{missing: missing}, nil
}

// chooseSettings returns the source's settings or the start-up ones. The two are never merged.
func (r *reader) chooseSettings(got reading) (proxy.Config, error) {
	name, startup := got.source.Object.String(), r.options.Startup
	keys := maps.Clone(got.keys)
	if got.source.Object == r.options.ProxyAuth && HasProxy(startup) { // its login needs no proxy beside it
		delete(keys, proxykeys.Username)
		delete(keys, proxykeys.Password)
	}
	environ, err := proxykeys.Environ(name, keys)
	config := proxy.FromEnviron(environ)
	if !HasProxy(config) || r.options.PreferStartup {
		return startup, err
	}
	config.Source = name
	config.APIServer, config.Strict, config.TrustedCA = startup.APIServer, startup.Strict, startup.TrustedCA
	if proxykeys.HasLogin(got.keys) && r.options.ProxyAuth.Name == "" {
		err = r.setLogin(&config, got.source.Object, got.keys)
	}
	return config, err
}

// HasProxy reports whether the settings name any proxy.
func HasProxy(c proxy.Config) bool {
	return strings.TrimSpace(c.HTTPProxy+c.HTTPSProxy+c.AllProxy) != ""
}

// addNetworks puts the cluster's own addresses before the list.
func (r *reader) addNetworks(ctx context.Context, got *reading) error {
	var found collector
	for _, s := range networkSources {
		if s.perNode {
			continue
		}
		read := r.access.read
		if r.options.Networks == AllowedNetworks && !s.essential {
			read = r.access.readIfAllowed
		}
		items, err := read(ctx, s.object)
		found.collect(s, items)
		if err := cmp.Or(err, cmp.Or(found.failures...)); err != nil {
			return err
		}
	}
	found.collectDomain(r.access.client)
	config := &got.config
	got.networks = tidy(withDefaults(found.entries))
	config.NoProxy = rules.Prepend(Texts(got.networks), config.NoProxy)
	// The first address of the kubernetes Service is the one that pods are given.
	if i := slices.IndexFunc(found.entries, func(e Entry) bool { return e.Source == apiService.title() }); i >= 0 {
		config.APIServer = cmp.Or(config.APIServer, net.JoinHostPort(found.entries[i].Text, "443"))
	}
	return nil
}

// addCredentials gives the proxies the login in the Secret ProxyAuth.
func (r *reader) addCredentials(ctx context.Context, config *proxy.Config) error {
	secret := r.options.ProxyAuth
	data, err := readData(ctx, secret, r.access.read)
	if err != nil {
		return err
	}
	if data == nil {
		return fmt.Errorf("%v is missing", secret)
	}
	return r.setLogin(config, secret, data)
}

// setLogin puts the login from a Secret's data in the URLs, where pods get it too.
func (r *reader) setLogin(config *proxy.Config, secret Object, data map[string]string) error {
	hasKeytab := r.options.Kerberos && proxykeys.HasKeytab(data) // with which the user chooses a principal
	for _, text := range []*string{&config.HTTPProxy, &config.HTTPSProxy, &config.AllProxy} {
		u := parseProxy(*text)
		if u == nil {
			continue // it is unset, or the final Compile refuses it by its name
		}
		user, err := proxykeys.Login(secret.String(), data, u.User, hasKeytab)
		if err != nil {
			return err
		}
		u.User = user
		*text = u.String()
	}
	return nil
}

// parseProxy reads a proxy's URL as the router would, in any spelling. It returns nil for an empty or invalid one.
func parseProxy(text string) *url.URL {
	rules, _ := proxy.Config{HTTPSProxy: text}.Compile()
	return rules.Route(&url.URL{Scheme: "https"}).ProxyURL()
}

func hasPassword(c proxy.Config) bool {
	return slices.ContainsFunc([]string{c.HTTPProxy, c.HTTPSProxy, c.AllProxy}, func(text string) bool {
		u := parseProxy(text)
		if u == nil {
			return false
		}
		_, has := u.User.Password()
		return has
	})
}
