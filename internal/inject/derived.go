package inject

import (
	"encoding/json"
	"sync"

	"k8s.io/utils/lru"

	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
)

const (
	// maxBases bounds the base plans that one set of rules keeps. To make one again reads no certificate.
	maxBases = 64

	// maxKeys bounds the companions whose keys they remember.
	maxKeys = 4096
)

// derived is what is worked out once for a set of rules, and goes away with them.
type derived struct {
	settings proxy.Config // without TrustedCA
	hasCA    bool
	bundles  func() (bundles, error)
	bases    *lru.Cache // from a baseKey to a *Plan
	keys     *lru.Cache // see [Plan.keyFor]
}

func derivedFrom(r *proxy.Rules) *derived {
	return rules.Derived((*rules.Rules)(r), func() *derived {
		text := (*rules.Rules)(r).Settings().TrustedCA
		d := &derived{settings: r.Config(), hasCA: len(text) > 0, bases: lru.New(maxBases), keys: lru.New(maxKeys)}
		d.settings.TrustedCA = nil
		d.bundles = sync.OnceValues(func() (bundles, error) { return parseBundles(text) })
		if from := (*rules.Rules)(r).CAFrom(); from != nil { // Resources that add no CA share one set of trust files.
			d.bundles = derivedFrom((*proxy.Rules)(from)).bundles
		}
		return d
	})
}

type baseKey struct {
	options string
	port    int
}

// basePlan returns the route and the CAs of a plan, which workloads have in common.
// The result is shared, and must not be changed.
func basePlan(r *proxy.Rules, options Options, port int) (*Plan, error) {
	options.Containers, options.Merge = nil, nil
	if options.Relay != nil && (*rules.Rules)(r).ResourceLogin() {
		// The program's login is for its own proxy, and would outrank the resource's.
		options.Relay = new(*options.Relay)
		options.Relay.LoginSecret, options.Relay.Kerberos = "", nil
	}
	text, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	d, key := derivedFrom(r), baseKey{string(text), port}
	kept, _ := d.bases.Get(key)
	if p, ok := kept.(*Plan); ok {
		return p, nil
	}
	p := &Plan{
		rules: r, options: options, port: port,
		data: map[string][]byte{}, files: map[string]*trustFile{}, watched: map[string][]byte{},
	}
	if err := p.addProxy(d.settings); err != nil {
		return nil, err
	}
	if err := p.addCA(d); err != nil {
		return nil, err
	}
	d.bases.Add(key, p)
	return p, nil
}
