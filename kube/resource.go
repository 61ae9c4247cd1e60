package kube

import (
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/rules"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// HTTPClientFor returns a client for one resource, given the data of the Secrets
// that it names. With none, it is [Egress.HTTPClient]. The keys are:
//
//   - address for both proxies, or httpProxy and httpsProxy, or the variables' names
//   - username and password, for the proxy that the same Secret names
//   - noProxy, in place of the Egress's list
//   - ca.crt, ca-bundle.crt or caFile, which add to the Egress's CAs
//   - tls.crt and tls.key, or certFile and keyFile, for servers and never for a proxy
//
// A later Secret wins, except that CAs add up. What they leave out comes from the
// Egress, and follows its changes. Its login, Kerberos ticket, ConnectHeader and ProxyTLS
// go only to a proxy with the scheme, host and port of its own.
//
// A Secret's proxy outranks the options Override and PAC. Its CAs serve an https:// proxy
// too, unless ProxyTLS sets that one's roots. Its login is sent by the Egress's schemes,
// NTLM and Kerberos included, and a wrong one holds back no other.
//
// It fails on a Secret that sets nothing, on half a login or certificate, and on a
// login with no proxy beside it, which may be a Git repository's. Errors quote no value.
//
// Call it in every reconcile. The client is the caller's own, and shares its connections
// with those that have equal settings, and no others. There is nothing to close:
// connections end after 90 idle seconds, and what no client uses is then collected.
func (e *Egress) HTTPClientFor(secrets ...map[string][]byte) (*http.Client, error) {
	if len(secrets) == 0 {
		return e.HTTPClient(), nil
	}
	r, err := e.resourceFor(secrets)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: r.transport}, nil
}

// ConfigFor returns a copy of another cluster's config, whose clients take the route
// that [Egress.HTTPClientFor] gives for these Secrets. See [Configure] for the rest.
//
// A config with a CA of its own trusts no other for its API server, unless the Egress has
// TrustExtraCAs, and one with a client certificate keeps it. A kubeconfig's proxy-url
// outranks the Egress's proxy, and a Secret's outranks both.
//
// Calls with equal Secrets and TLS settings share connections, unless config has a
// Proxy or Dial function, since those cannot be compared. Keep the result for such a one.
func (e *Egress) ConfigFor(config *rest.Config, secrets ...map[string][]byte) (*rest.Config, error) {
	r, err := e.resourceFor(secrets)
	if err != nil {
		return nil, err
	}
	return configure(config, e.router, e.options.Client, r)
}

// A resource is what all clients with one set of settings share.
type resource struct {
	// router is held by value, so that whatever points to it keeps the whole
	// resource: each of its transports does, and each open connection its transport.
	router    rules.Router
	transport *transport.Transport
	clusters  transportCache                // for ConfigFor
	compiled  atomic.Pointer[resourceRules] // for RulesFor
}

// routerFor returns the router for a config of ConfigFor, which may have a proxy of its own.
func (r *resource) routerFor(ownProxy bool) *proxy.Router {
	if !ownProxy {
		return (*proxy.Router)(&r.router)
	}
	parent, settings := r.router.Resource()
	own, router := *settings, new(rules.Router)
	own.OwnsOverride = true
	router.Follow(parent, &own)
	return (*proxy.Router)(router)
}

// proxyFunc returns a config's Proxy, for a library that calls it for itself.
func (r *resource) proxyFunc(override proxyFunc) proxyFunc {
	router := r.routerFor(false)
	if override == nil {
		return router.Proxy
	}
	return func(req *http.Request) (*url.URL, error) {
		if r.router.Table().Named(req.URL) != nil {
			return router.Proxy(req)
		}
		return override(req)
	}
}

// resourceFor parses the Secrets only if it does not know their bytes.
func (e *Egress) resourceFor(secrets []map[string][]byte) (*resource, error) {
	digest := proxykeys.DigestOfData(secrets)
	if r := e.resources.get(digest); r != nil {
		return r, nil
	}
	settings, err := proxykeys.Resource(secrets)
	if err != nil {
		return nil, fault.Errorf("%w", err)
	}
	r := new(resource)
	r.router.Follow((*rules.Router)(e.router), settings)
	r.transport, err = transport.Wrap(e.transport, r.routerFor(false), e.options.Client.Transport)
	if err != nil {
		return nil, err
	}
	return e.resources.add(digest, e.resources.add(proxykeys.DigestOf(settings), r)), nil
}

// A resourceCache finds the resources that a client or a connection still uses.
type resourceCache struct {
	mu      sync.Mutex
	entries map[proxykeys.Digest]weak.Pointer[resource]
}

func newResourceCache() *resourceCache {
	return &resourceCache{entries: map[proxykeys.Digest]weak.Pointer[resource]{}}
}

func (c *resourceCache) get(digest proxykeys.Digest) *resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[digest].Value()
}

// add returns the resource under digest, which becomes r if there is none.
func (c *resourceCache) add(digest proxykeys.Digest, r *resource) *resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.entries[digest].Value(); first != nil {
		return first
	}
	c.entries[digest] = weak.Make(r)
	runtime.AddCleanup(r, c.drop, digest)
	return r
}

// drop removes the entry of a collected resource, unless another has taken its place.
func (c *resourceCache) drop(digest proxykeys.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[digest].Value() == nil {
		delete(c.entries, digest)
	}
}
