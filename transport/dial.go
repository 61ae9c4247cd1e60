package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/wayout/wayout/internal/hostport"
)

// DialContext opens a TCP connection to addr by the route for an https URL,
// through a tunnel if that is a proxy. TLS to the target is left to the
// caller. Errors are of type [*Error].
func (t *Transport) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return t.dial(ctx, network, &url.URL{Scheme: "https", Host: addr})
}

// DialPlain is [Transport.DialTCP] by the route for an http URL, for a
// connection that will carry plain HTTP or a ws:// WebSocket.
func (t *Transport) DialPlain(ctx context.Context, addr string) (net.Conn, error) {
	return t.dial(ctx, "tcp", &url.URL{Scheme: "http", Host: addr})
}

// dial routes, opens and reports one connection that belongs to no pool.
func (t *Transport) dial(ctx context.Context, network string, target *url.URL) (conn net.Conn, err error) {
	start := time.Now()
	g := t.currentGeneration()
	r, err := g.route((&http.Request{Method: http.MethodConnect, URL: target, Host: target.Host}).WithContext(ctx))
	if err == nil {
		_, _, err = net.SplitHostPort(target.Host)
	}
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		err = fmt.Errorf("the network is %q, and only TCP can be routed", network)
	} else if err == nil && !hostport.ValidPort(target.Port()) {
		err = errors.New("the port is not a number from 1 to 65535")
	}
	open := func(r route) (err error) {
		if r, err = t.withCredentials(ctx, r); err == nil {
			conn, err = g.newDialer(r, network).dialRoute(ctx, false)
		}
		return err
	}
	switch {
	case err != nil:
		err = r.fail(StageRoute, err)
	case r.script != nil:
		r, err = g.failOver(ctx, r, open, func() bool { return true })
	default:
		err = open(r)
	}
	err = t.withDoubt(err)
	t.observe(ctx, r, start, nil, err)
	return conn, err
}

// DialTCP is [Transport.DialContext] in the form that grpc.WithContextDialer
// takes. Give gRPC a "passthrough:///host:port" target, or it resolves the
// name itself and the rules see only an address.
func (t *Transport) DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return t.DialContext(ctx, "tcp", addr)
}
