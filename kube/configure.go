package kube

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"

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
	// Its KeepRoots is not used.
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
func Configure(config *rest.Config, router *proxy.Router, options Options) (*rest.Config, error) {
	if config == nil {
		return nil, errors.New("wayout: the rest.Config is nil")
	}
	out := rest.CopyConfig(config)
	var err error
	if out.UserAgent, err = userAgent(config.UserAgent, options); err != nil {
		return nil, fmt.Errorf("wayout: %w", err)
	}
	w := &wiring{router: router, options: options.Transport, dial: config.Dial}
	w.options.KeepRoots = !options.TrustExtraCAs
	switch {
	case w.options.Override != nil:
		out.Proxy = w.options.Override
	case config.Proxy == nil, sameCode(config.Proxy, http.ProxyFromEnvironment), sameCode(config.Proxy, router.Proxy):
		out.Proxy = router.Proxy
	default:
		w.options.Override = config.Proxy
	}
	w.proxy = out.Proxy

	// Fail now, where there is an error to return, on what would fail in wrap.
	var base http.RoundTripper = new(http.Transport)
	if config.Transport != nil {
		base = config.Transport
	}
	if _, err := transport.Wrap(base, router, w.options); err != nil {
		return nil, err
	}
	if config.CAFile != "" && len(config.CAData) == 0 {
		// If it cannot be read, client-go says so as it makes a client.
		w.caFile, _ = files.OpenLive(config.CAFile, trust.Pool, files.Reporter(w.options.OnReloadError, w.options.Logger))
	}
	// Innermost, since it replaces the transport.
	out.WrapTransport = clienttransport.Wrappers(w.wrap, config.WrapTransport)
	return out, nil
}

// A wiring is what one call of Configure leaves in a config.
type wiring struct {
	router  *proxy.Router
	options transport.Options
	proxy   proxyFunc
	dial    dialFunc
	caFile  *files.Live[*x509.CertPool]
	shared  sharedTransports
}

func (w *wiring) wrap(rt http.RoundTripper) http.RoundTripper {
	switch rt.(type) {
	case *client, *stream, failing:
		return rt // a later Configure came first
	}
	if s := w.wrapStream(rt); s != nil {
		return s
	}
	base := rt
	for isHolder(base) {
		base = base.(utilnet.RoundTripperWrapper).WrappedRoundTripper()
	}
	if t, ok := base.(*http.Transport); ok {
		return w.newClient(t, rt)
	}
	t, err := transport.Wrap(rt, w.router, w.options)
	if err != nil {
		return failing{err}
	}
	return t
}

// isHolder recognises what client-go, from v0.36, puts around its transport to
// rotate CAs and track its life. Its other wrappers add headers, and must stay.
func isHolder(rt http.RoundTripper) bool {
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

// failing reports an error that WrapTransport had no way to return.
type failing struct{ err error }

func (f failing) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, f.err
}
