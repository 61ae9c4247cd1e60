package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/noproxy"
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

func (t *Transport) dial(ctx context.Context, network string, target *url.URL) (conn net.Conn, err error) {
	start, g, addr := t.startClock(), t.current(true), target.Host
	d := dialing{generation: g, network: network, progress: new(progress)}
	if d.route, err = g.route((&http.Request{Method: http.MethodConnect, URL: target, Host: addr}).WithContext(ctx)); err == nil {
		_, _, err = net.SplitHostPort(addr)
	}
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		err = fmt.Errorf("the network is %q, and only TCP can be routed", network)
	} else if err == nil && !noproxy.ValidPort(target.Port()) {
		err = errors.New("the port is not a number from 1 to 65535")
	}
	if err != nil {
		err = d.route.fail(StageRoute, err)
	} else {
		conn, err = d.reach(ctx, false)
	}
	if !start.IsZero() {
		t.observe(ctx, d.route, start, nil, err)
	}
	return conn, err
}

// DialTCP is [Transport.DialContext] in the form that grpc.WithContextDialer
// takes. Give gRPC a "passthrough:///host:port" target, or it resolves the
// name itself and the rules see only an address.
func (t *Transport) DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return t.DialContext(ctx, "tcp", addr)
}

// progress is the stage that a dial has reached, for other goroutines to read.
type progress struct {
	mu    sync.Mutex
	stage Stage
	watch *stopwatch // a probe's, or nil
}

func (p *progress) enter(s Stage) {
	if p.watch != nil {
		p.watch.enter(s)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage = s
}

func (p *progress) current() Stage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stage
}

// A dialing is one connection on its way through the stages.
type dialing struct {
	*generation
	route    route
	network  string // for a direct dial; empty is "tcp"
	progress *progress
}

// reach returns a connection to the target or, if toProxy, to the proxy itself.
func (d *dialing) reach(ctx context.Context, toProxy bool) (net.Conn, error) {
	if d.route.direct() {
		return d.tcp(ctx, d.route.url)
	}
	via := d.route.proxyURL()
	socks := via.Scheme == "socks5" || via.Scheme == "socks5h"
	switch {
	case !socks && via.Scheme != "http" && via.Scheme != "https", !noproxy.ValidPort(via.Port()) && via.Port() != "", via.Hostname() == "":
		return nil, d.route.fail(StageRoute, errors.New("the proxy's URL is not http, https, socks5 or socks5h with a host"))
	case !httpguts.ValidHostHeader(address(d.route.url)):
		return nil, d.route.fail(StageRoute, errors.New("the target is not a valid host"))
	}
	var user *url.Userinfo
	if !toProxy {
		d.progress.enter(StageProxyAuth)
		var err error
		if user, err = d.credentials(ctx, d.route); err != nil {
			return nil, d.route.fail(StageProxyAuth, err)
		}
	}
	d.network = ""
	conn, err := d.tcp(ctx, via)
	if err == nil && via.Scheme == "https" {
		conn, err = d.handshake(ctx, StageProxyTLS, conn, d.trust.proxy, via.Hostname())
	}
	switch {
	case err != nil:
		return nil, err
	case toProxy:
		return conn, nil
	}
	raw := conn
	err = d.stage(ctx, StageConnect, d.options.ConnectTimeout, raw, func(ctx context.Context) (err error) {
		if socks {
			return d.socks(ctx, raw, user)
		}
		conn, err = d.connect(ctx, raw, user)
		return err
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// stage runs one step under its time limit. If the step fails or runs out of
// time, conn (if any) is closed, which also unblocks it.
func (d *dialing) stage(ctx context.Context, s Stage, limit time.Duration, conn net.Conn, step func(context.Context) error) error {
	d.progress.enter(s)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v: %w", limit.Round(time.Millisecond), context.DeadlineExceeded))
	defer cancel()
	intact := func() bool { return true }
	if conn != nil {
		intact = context.AfterFunc(ctx, func() { conn.Close() })
	}
	err := step(ctx)
	if intact() && err == nil {
		return nil
	}
	if conn != nil {
		conn.Close()
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done() // a socket's own deadline can fire first
	}
	if ctx.Err() != nil {
		err = contextError(ctx)
	}
	return d.route.fail(d.progress.current(), err)
}

// contextError returns an error that is both ctx's cause and its Err.
func contextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}

func (d *dialing) tcp(ctx context.Context, to *url.URL) (conn net.Conn, err error) {
	addrs := []string{address(to)}
	if d.route.addrs != nil {
		_, port, _ := net.SplitHostPort(addrs[0])
		addrs = nil
		for _, addr := range d.route.addrs {
			addrs = append(addrs, net.JoinHostPort(addr.String(), port))
		}
	}
	network := d.network
	if network == "" {
		network = "tcp"
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart: func(httptrace.DNSStartInfo) { d.progress.enter(StageResolve) },
		DNSDone: func(info httptrace.DNSDoneInfo) {
			if info.Err == nil {
				d.progress.enter(StageDial)
			}
		},
	})
	err = d.stage(ctx, StageDial, d.options.DialTimeout, nil, func(ctx context.Context) (err error) {
		for i, addr := range addrs {
			// Each address gets an even share of the time that is left.
			deadline, _ := ctx.Deadline()
			share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(addrs)-i))
			conn, err = d.base.DialContext(share, network, addr)
			cancel()
			if err == nil {
				break
			}
		}
		return err
	})
	return conn, err
}

func (d *dialing) handshake(ctx context.Context, s Stage, conn net.Conn, config *tls.Config, host string) (*tls.Conn, error) {
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _ = noproxy.ASCIIName(host)
	}
	secured := tls.Client(conn, config)
	err := d.stage(ctx, s, d.options.HandshakeTimeout, conn, secured.HandshakeContext)
	if failure := (*Error)(nil); errors.As(err, &failure) {
		if s == StageTargetTLS && d.keepsRoots() && errors.As(err, new(x509.UnknownAuthorityError)) {
			failure.addNote(errRootsKept)
		}
		for _, file := range d.caFiles {
			failure.addNote(file.Err())
		}
		return nil, failure
	}
	return secured, nil
}
