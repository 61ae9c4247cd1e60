package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Options adjust a [Transport]. The zero value works.
type Options struct {
	// CA and CAFiles hold extra roots, as PEM, DER or PKCS #7. They are added to
	// the system's roots, or to a wrapped transport's own. The files are read
	// again for each new connection, and otherwise at most once a second; a
	// broken one keeps its last good content.
	CA      []byte
	CAFiles []string

	// TrustExtraCAs lets every extra root vouch for targets, even if a wrapped
	// transport has RootCAs of its own. Otherwise the rules' TrustedCA is kept
	// from those, since a cluster's bundle may hold every public root.
	TrustExtraCAs bool

	// KeepRoots keeps CA and CAFiles from a wrapped transport's own RootCAs too,
	// unless TrustExtraCAs is set. They then serve the proxy alone.
	KeepRoots bool

	// ProxyTLS configures TLS to an https:// proxy: its roots, name and
	// client certificate. With no RootCAs, the system's and the extra roots
	// apply. Nothing meant for the target is ever shown to the proxy.
	ProxyTLS *tls.Config

	// ProxyAuth gives the credentials for a proxy, whose URL it gets without
	// any. It is called for each request or dial by a proxy, so it should be
	// quick, and two logins never share a connection. A nil result means those
	// in the proxy's URL. Its context has the request's values, but not its
	// httptrace hooks.
	ProxyAuth func(ctx context.Context, proxy *url.URL) (*url.Userinfo, error)

	// ProxyAuthFile names a file with one line, "user:password", not
	// percent-encoded. It is read for each request or dial by a proxy, and
	// outranks those in the rules. Set at most one of it and ProxyAuth.
	ProxyAuthFile string

	// Login, if set, logs in to HTTP proxies with those credentials, which are
	// otherwise sent as Basic. Package negotiate has one for NTLM and Kerberos.
	Login Login

	// ObserveLogin is called at the end of each login at an HTTP proxy, even a
	// probe's. It must be safe for concurrent use.
	ObserveLogin func(LoginEvent)

	// ConnectHeader is added to each CONNECT request.
	ConnectHeader http.Header

	// Override, if set, chooses the proxy in place of the router, as
	// [http.Transport.Proxy] does, even for loopback. The router still
	// supplies TrustedCA. ProxyAuthFile is not sent to such a proxy.
	Override func(*http.Request) (*url.URL, error)

	// PAC, if set, gives the proxies to try for a URL, in order, with nil for
	// direct; the Proxies method of a pac.Script fits. It takes the place of the
	// rules' proxies. Listed hosts, loopback and the API server still go direct,
	// and Override outranks it.
	//
	// The next route is tried only if one cannot be reached, and that proxy is
	// then tried last for 30 seconds. ProxyAuth and ProxyAuthFile serve each of
	// these proxies. A login in the rules serves those on its own proxy's host.
	PAC func(ctx context.Context, target *url.URL) ([]*url.URL, error)

	// Resolver, if set, lets address entries in NO_PROXY cover host names;
	// [net.DefaultResolver] fits. A name goes direct only if the list covers
	// all its addresses, and then only those are dialled. Answers are kept
	// for 10 seconds. A name that does not resolve within half of DialTimeout
	// goes to the proxy.
	Resolver Resolver

	// Time limits for a look-up and TCP dial (10 s by default), the proxy's
	// answer to CONNECT or SOCKS5 (20 s), and each TLS handshake (10 s, or a
	// wrapped transport's own).
	DialTimeout, ConnectTimeout, HandshakeTimeout time.Duration

	// IdleReadTimeout, if set, ends an HTTP/1.1 connection on which nothing
	// arrives for this long. Choose more than the longest quiet spell of a
	// watch. HTTP/2 needs none: its pings notice a dead tunnel within 45 s,
	// unless a wrapped transport's HTTP2 field sets other times.
	IdleReadTimeout time.Duration

	// Observe is called once for each request or dial, when its response
	// headers arrive or it fails. It must be safe for concurrent use, and
	// delays the request while it runs.
	Observe func(Event)

	// ObserveContext is the same, with the context of the request or dial, so
	// that an event can join its trace.
	ObserveContext func(context.Context, Event)

	// OnReloadError is called once for each new failure to read a file again.
	OnReloadError func(error)

	// Logger gets each Event at debug level, and reload errors as warnings.
	Logger *slog.Logger
}

// A Resolver looks up a host's addresses, as [net.Resolver] does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// applyDefaults checks the options, fills in defaults, and copies what the caller could change.
func (o *Options) applyDefaults(base *http.Transport) error {
	if min(o.DialTimeout, o.ConnectTimeout, o.HandshakeTimeout, o.IdleReadTimeout) < 0 {
		return errors.New("a time limit in Options is negative")
	}
	if o.ProxyAuth != nil && o.ProxyAuthFile != "" {
		return errors.New("both ProxyAuth and ProxyAuthFile are set; choose one")
	}
	if o.PAC != nil && o.Resolver != nil {
		return errors.New("both PAC and Resolver are set; a script does its own look-ups")
	}
	for name, values := range o.ConnectHeader {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a name in ConnectHeader is not a valid header name")
		}
		if slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }) {
			return fmt.Errorf("the value of %s in ConnectHeader has a control character", name)
		}
	}
	o.ConnectHeader = o.ConnectHeader.Clone()
	o.ProxyTLS = o.ProxyTLS.Clone()
	o.DialTimeout = cmp.Or(o.DialTimeout, 10*time.Second)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, 20*time.Second)
	o.HandshakeTimeout = cmp.Or(o.HandshakeTimeout, max(base.TLSHandshakeTimeout, 0), 10*time.Second)
	return nil
}
