package podroute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A Transport is the part of a [transport.Transport] that carries traffic.
type Transport interface {
	http.RoundTripper
	DialTCP(ctx context.Context, addr string) (net.Conn, error)
	DialPlain(ctx context.Context, addr string) (net.Conn, error)
	CloseIdleConnections()
}

// Wrap is [transport.Wrap] with the pod's verdicts before the rules' proxies; for a nil Pod it is just that.
// base must have a DialContext. A request's body must outlast its Close, as a failed dial may be tried another way.
func (p *Pod) Wrap(base *http.Transport, router *proxy.Router, options transport.Options) (Transport, error) {
	if p == nil {
		return transport.Wrap(base, router, options)
	}
	t := &podTransport{pod: p, router: router, hasScript: options.PAC != nil, dial: base.DialContext}
	base = base.Clone()
	base.DialContext = t.dialRouted
	var err error
	if t.routed, err = transport.Wrap(base, router, options); err != nil {
		return nil, err
	}
	base.DialContext = t.dialDirect
	options.Override = func(*http.Request) (*url.URL, error) { return nil, nil }
	if t.direct, err = transport.Wrap(base, router, options); err != nil {
		return nil, err
	}
	if t.cluster = t.direct; p.caFile != "" {
		options.CAFiles = append(slices.Clip(options.CAFiles), p.caFile)
		if t.cluster, err = transport.Wrap(base, router, options); err != nil {
			return nil, err
		}
	}
	for _, via := range t.namedProxies() {
		go p.proxies.get(context.Background(), via.Hostname()) //nolint:errcheck // DNS may be down by the first request.
	}
	return t, nil
}

// A podTransport picks a transport for each request.
type podTransport struct {
	pod            *Pod
	router         *proxy.Router
	hasScript      bool
	routed, direct *transport.Transport
	cluster        *transport.Transport // direct, and trusts the cluster's CA too
	dial           func(ctx context.Context, network, addr string) (net.Conn, error)
}

// verdictKey is the context key of the Verdict of a direct request.
type verdictKey struct{}

// send makes a request or a connection by the route for u. try gets the URL to ask for.
func send[T any](
	ctx context.Context, t *podTransport, u *url.URL, try func(context.Context, *transport.Transport, *url.URL) (T, error),
) (T, error) {
	v := t.pod.Route(ctx, t.router.Load(), t.hasScript, u)
	if t.needsClusterCA(u, v) {
		result, err := try(context.WithValue(ctx, verdictKey{}, v), t.cluster, u)
		return result, t.explain(err, u, v)
	}
	if v.Direct {
		result, err := try(context.WithValue(ctx, verdictKey{}, v), t.direct, u)
		if e, ok := errors.AsType[*transport.Error](err); !ok || v.Alias == "" || e.Stage != transport.StageDial {
			return result, t.explain(err, u, v)
		}
		v.Direct, v.Why = false, v.Why+", which could not be reached directly"
	}
	target := u
	if v.Alias != "" {
		target = withHost(u, v.Alias)
	}
	result, err := try(ctx, t.routed, target)
	return result, t.explain(err, u, v)
}

// needsClusterCA reports whether u is a server of the cluster's that the cluster's CA may vouch for.
func (t *podTransport) needsClusterCA(u *url.URL, v Verdict) bool {
	if t.pod.caFile == "" || u.Scheme != "https" || v.Alias != "" {
		return false
	}
	host := canonical(u.Hostname())
	if v.inCluster || host == t.pod.apiServer || t.pod.dns.isClusterName(host) {
		return v.Direct || t.router.Load().Route(u).Direct()
	}
	return false
}

func (t *podTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := send(req.Context(), t, req.URL, func(ctx context.Context, by *transport.Transport, u *url.URL) (*http.Response, error) {
		out := req.WithContext(ctx)
		out.URL = u
		return by.RoundTrip(out)
	})
	if err == nil && (resp.StatusCode == http.StatusForbidden || resp.StatusCode >= http.StatusInternalServerError) {
		t.pod.names.expire(canonical(req.URL.Hostname())) // It may be the proxy's answer.
	}
	return resp, err
}

func (t *podTransport) DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	u := &url.URL{Scheme: "https", Host: addr}
	return send(ctx, t, u, func(ctx context.Context, by *transport.Transport, u *url.URL) (net.Conn, error) {
		return by.DialTCP(ctx, u.Host)
	})
}

func (t *podTransport) DialPlain(ctx context.Context, addr string) (net.Conn, error) {
	u := &url.URL{Scheme: "http", Host: addr}
	return send(ctx, t, u, func(ctx context.Context, by *transport.Transport, u *url.URL) (net.Conn, error) {
		return by.DialPlain(ctx, u.Host)
	})
}

func (t *podTransport) CloseIdleConnections() {
	t.routed.CloseIdleConnections()
	t.direct.CloseIdleConnections()
	t.cluster.CloseIdleConnections()
}

// explain adds a verdict's reason to a failure. The next request asks again, since the Service may be new or have moved.
func (t *podTransport) explain(err error, u *url.URL, v Verdict) error {
	e, ok := errors.AsType[*transport.Error](err)
	if !ok || v.Why == "" {
		return err
	}
	t.pod.names.expire(canonical(u.Hostname()))
	return explained{e, v}
}

// An explained is a transport's error, with the verdict that led to its route.
type explained struct {
	err     *transport.Error
	verdict Verdict
}

func (e explained) Error() string { return fault.Prefix + e.Message() }
func (e explained) Unwrap() error { return e.err }

// Message is Error without the leading "wayout: ".
func (e explained) Message() string {
	text := e.err.Message() + "; it went to the proxy because " + e.verdict.Why
	if e.verdict.Direct {
		text = fmt.Sprintf("%s direct (%s): %s: %v", e.err.Target, e.verdict.Why, e.err.Stage, e.err.Err)
		if e.err.Hint != "" {
			text += "; " + e.err.Hint
		}
	}
	return redact.Line(text, 2500)
}

// aliasDialTime is how long the private address of an alias has to answer, before the proxy is asked.
const aliasDialTime = 2 * time.Second

// dialDirect connects to the addresses of the request's verdict.
func (t *podTransport) dialDirect(ctx context.Context, network, addr string) (net.Conn, error) {
	v, _ := ctx.Value(verdictKey{}).(Verdict)
	if v.Alias != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, aliasDialTime)
		defer cancel()
	}
	return t.dialFirst(ctx, network, addr, v.Addrs)
}

// dialRouted connects by the rules, and to a proxy at its last known addresses.
func (t *podTransport) dialRouted(ctx context.Context, network, addr string) (net.Conn, error) {
	for _, via := range t.namedProxies() {
		if hostport.FromURL(via) == addr {
			r, _ := t.pod.proxies.get(ctx, via.Hostname()) // With no addresses, the dial reports why.
			return t.dialFirst(ctx, network, addr, r.addrs)
		}
	}
	return t.dial(ctx, network, addr)
}

// namedProxies returns the rules' proxies that have a name and not an address.
func (t *podTransport) namedProxies() (named []*url.URL) {
	for _, scheme := range []string{"https", "http"} {
		if via := t.router.Load().Route(&url.URL{Scheme: scheme}).ProxyURL(); via != nil {
			if _, err := netip.ParseAddr(via.Hostname()); err != nil {
				named = append(named, via)
			}
		}
	}
	return named
}

// nextAddressTime is how long an address that is not the last has to answer.
const nextAddressTime = 3 * time.Second

// dialFirst connects to addr's port at the first of addrs that answers, or with none to addr itself.
func (t *podTransport) dialFirst(ctx context.Context, network, addr string, addrs []netip.Addr) (_ net.Conn, first error) {
	_, port, err := net.SplitHostPort(addr)
	if err != nil || len(addrs) == 0 {
		return t.dial(ctx, network, addr)
	}
	for i, ip := range addrs {
		share, cancel := ctx, func() {}
		if i < len(addrs)-1 {
			share, cancel = context.WithTimeout(ctx, nextAddressTime)
		}
		conn, err := t.dial(share, network, net.JoinHostPort(ip.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}
