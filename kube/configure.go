package kube

import (
	"cmp"
	"crypto/x509"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
	"k8s.io/client-go/transport/websocket"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// Options adjust [Configure]. The zero value works.
type Options struct {
	// Program, Version and Component make up the User-Agent, by which an
	// audit log tells two writers apart:
	//
	//	program/version (linux/amd64) component/name
	//
	// Program and Version default to the executable's name and its module's
	// version. If both are empty, a User-Agent that the config already has is
	// kept, and the component is added to it.
	Program, Version, Component string

	// TrustExtraCAs lets the extra CAs vouch for an API server although the
	// config has a CA of its own. Whoever can edit them can then pose as that
	// server, so set it only behind a proxy that intercepts its TLS.
	TrustExtraCAs bool

	// Transport holds extra CAs, proxy credentials, time limits and hooks.
	// Its KeepRoots and TrustExtraCAs are not used.
	Transport transport.Options
}

// Configure returns a copy of config whose clients follow router.
//
// TLS settings, auth plug-ins and wrappers stay as they are. A Proxy that
// config already has, such as a kubeconfig's proxy-url, outranks the router.
// The in-cluster API address is direct without being listed, provided that the
// rules came from [proxy.FromEnvironment] or have APIServer set.
//
// Clients made from the result, or from copies of it, share connections when
// their TLS identity is the same. Set Proxy and Dial before the call. It is
// safe to configure the result again, say for another component.
//
// Configuring again replaces the earlier CAs, credentials and hooks, so keep
// the other options the same. Changes to the config's CAFile or client certificate
// apply within about a second. If the certificate or key file breaks, the last good
// pair stays, and the Transport's OnReloadError and Logger hear of it once. The API
// server has at most 60 seconds to accept a stream.
//
// Limits: the config's wrappers receive wayout's round tripper, not an *http.Transport.
// [rest.AnonymousClientConfig] drops wrappers, so configure its result again. client-go's
// SPDY negotiation keeps only an error's text. With CertFile and KeyFile, client-go v0.35
// leaks goroutines for each clientset; make those once, or share one [rest.HTTPClientFor].
func Configure(config *rest.Config, router *proxy.Router, options Options) (*rest.Config, error) {
	return configure(config, router, options, nil)
}

// configure is [Configure], with a resource's settings over the router's unless that is nil.
func configure(config *rest.Config, router *proxy.Router, options Options, resource *resource) (*rest.Config, error) {
	if config == nil {
		return nil, fault.Errorf("the rest.Config is nil")
	}
	agent, err := userAgent(config.UserAgent, options)
	if err != nil {
		return nil, err
	}
	out := rest.CopyConfig(config)
	out.UserAgent = agent
	f := &transportFactory{router: router, options: options.Transport, dial: config.Dial, certFile: config.CertFile}
	f.report = files.Reporter(f.options.OnReloadError, f.options.Logger)
	f.options.KeepRoots, f.options.TrustExtraCAs = true, options.TrustExtraCAs
	f.cache = new(transportCache)
	ownProxy := false
	switch {
	case f.options.Override != nil:
		out.Proxy = f.options.Override
	case config.Proxy == nil, sameCode(config.Proxy, http.ProxyFromEnvironment), sameCode(config.Proxy, router.Proxy):
		out.Proxy = router.Proxy
	default:
		f.options.Override, ownProxy = config.Proxy, true
	}
	if resource != nil {
		f.resource = resource.routerFor(ownProxy)
		out.Proxy = resource.proxyFunc(f.options.Override)
		if !ownProxy && config.Dial == nil {
			f.cache = &resource.clusters
		}
	}
	f.proxy = out.Proxy

	// Fail now, where there is an error to return, on what would fail in wrap.
	base := cmp.Or[http.RoundTripper](config.Transport, new(http.Transport))
	if _, err := transport.Wrap(base, router, f.options); err != nil {
		return nil, err
	}
	if config.CAFile != "" && len(config.CAData) == 0 {
		// If it cannot be read, client-go says so as it makes a client.
		f.caFile, _ = files.OpenLive(config.CAFile, trust.Pool, f.report)
	}
	// Ours is the innermost wrapper, since it replaces the transport.
	out.WrapTransport = clienttransport.Wrappers(f.wrap, config.WrapTransport)
	return out, nil
}

// A transportFactory makes the transports of every client that comes from one
// call of [Configure].
type transportFactory struct {
	router   *proxy.Router
	options  transport.Options
	proxy    proxyFunc                   // the config's Proxy, as Configure left it
	dial     dialFunc                    // the config's Dial
	caFile   *files.Live[*x509.CertPool] // the config's CAFile, or nil
	resource *proxy.Router               // follows router; nil unless the config is from ConfigFor
	cache    *transportCache
	latest   atomic.Pointer[clientTransport] // the last one that [transportFactory.reuse] kept

	report        func(error) // tells OnReloadError and Logger
	certFile      string      // the config's CertFile, for messages
	sharedCertErr lastError   // the failure to load it that was last reported
}

// wrap is the config's WrapTransport. It replaces the round tripper that
// client-go made with one that follows the router.
func (f *transportFactory) wrap(rt http.RoundTripper) http.RoundTripper {
	switch rt := rt.(type) {
	case *clientTransport, *pooledTransport, *streamTransport, errorTransport:
		return rt // the config was configured twice, and the later call has wrapped it
	case *websocket.RoundTripper:
		return f.newStreamTransport(rt.TLSConfig, webSocketUpgrader{rt}.upgrade)
	case *spdy.SpdyRoundTripper:
		return f.wrapSPDY(rt)
	}
	base, size := rt, 1
	for isRotationWrapper(base) {
		size = max(size, poolSize(base))
		base = base.(utilnet.RoundTripperWrapper).WrappedRoundTripper()
	}
	if t, ok := base.(*http.Transport); ok {
		if size > 1 {
			return f.newPooledTransport(t, rt, size)
		}
		return f.reuse(f.newClientTransport(t, rt))
	}
	t, err := f.route(rt)
	if err != nil {
		return errorTransport{err}
	}
	return t
}

// route returns a Transport with the settings of base.
func (f *transportFactory) route(base http.RoundTripper) (*transport.Transport, error) {
	t, err := transport.Wrap(base, f.router, f.options)
	if err != nil || f.resource == nil {
		return t, err
	}
	return transport.Wrap(t, f.resource, f.options)
}

// isRotationWrapper reports whether rt is what client-go, from v0.36, puts
// around its transport to rotate CAs, pool connections and track its life. Those
// types are not exported, so they are known by name. The other wrappers add
// headers, and must stay.
func isRotationWrapper(rt http.RoundTripper) bool {
	if _, ok := rt.(utilnet.RoundTripperWrapper); !ok {
		return false
	}
	t := reflect.Indirect(reflect.ValueOf(rt)).Type()
	return t.PkgPath() == "k8s.io/client-go/transport" &&
		!strings.HasSuffix(t.Name(), "RoundTripper") && t.Name() != "tokenSourceTransport"
}

// sameCode reports whether two functions have the same body. Closures and
// method values may still differ in what they have captured.
func sameCode[F proxyFunc | dialFunc](a, b F) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

// An errorTransport fails every request, with an error that WrapTransport had
// no way to return.
type errorTransport struct{ err error }

func (t errorTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, t.err
}
