package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/hostport"
)

// A dialer takes one connection through the stages of its route.
type dialer struct {
	*generation
	route   route
	network string // for a direct connection; a proxy is always dialled by "tcp"
	tls     *tlsConfigs
	stage   atomic.Value // the Stage that it has reached, for the request's goroutine to read
}

// newDialer reads the CA files again, so that a new connection never goes by
// old roots. If they have changed, the next request replaces the generation.
func (g *generation) newDialer(r route, network string) *dialer {
	d := &dialer{generation: g, route: r, network: network, tls: g.tls}
	d.stage.Store(StageDial)
	for _, file := range g.caFiles {
		file.Fresh()
	}
	if g.caFilesChanged(d.tls) {
		d.tls = g.newTLSConfigs(g.table.Rules)
	}
	return d
}

func (d *dialer) enter(s Stage) {
	d.stage.Store(s)
	if d.stopwatch != nil && !d.route.isCheck {
		d.stopwatch.enter(s)
	}
}

func (d *dialer) currentStage() Stage { return d.stage.Load().(Stage) }

// dialRoute returns a connection to the target or, if stopAtProxy, to the proxy itself.
func (d *dialer) dialRoute(ctx context.Context, stopAtProxy bool) (net.Conn, error) {
	if d.route.direct() {
		return d.dialTCP(ctx, d.network, d.route.url)
	}
	via := d.route.proxyURL()
	isSOCKS := via.Scheme == "socks5" || via.Scheme == "socks5h"
	switch {
	case !isSOCKS && via.Scheme != "http" && via.Scheme != "https", !hostport.ValidPort(via.Port()) && via.Port() != "",
		via.Hostname() == "":
		return nil, d.route.fail(StageRoute, errors.New("the proxy's URL is not http, https, socks5 or socks5h with a host"))
	case !httpguts.ValidHostHeader(hostport.FromURL(d.route.url)):
		return nil, d.route.fail(StageRoute, errors.New("the target is not a valid host"))
	case stopAtProxy:
		return d.dialProxy(ctx, via)
	}
	d.enter(StageProxyAuth)
	if isSOCKS {
		return d.tunnelBySOCKS(ctx)
	}
	return d.tunnelWithLogin(ctx)
}

// dialProxy returns a connection to the proxy, with TLS if its scheme is https.
func (d *dialer) dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	conn, err := d.dialTCP(ctx, "tcp", via)
	if err != nil || via.Scheme != "https" {
		return conn, err
	}
	config := d.tls.proxy
	if d.route.foreign {
		config = d.tls.foreignProxy
	}
	return d.handshake(ctx, StageProxyTLS, conn, config, via.Hostname())
}

// runStage runs one step under its time limit. If the step fails or runs out
// of time, conn (if any) is closed, which also unblocks the step.
func (d *dialer) runStage(ctx context.Context, s Stage, limit time.Duration, conn net.Conn, step func(context.Context) error) error {
	d.enter(s)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, noAnswer(limit))
	defer cancel()
	keepOpen := func() bool { return true } // It reports false if conn is already being closed.
	if conn != nil {
		keepOpen = context.AfterFunc(ctx, func() { conn.Close() })
	}
	err := step(ctx)
	if keepOpen() && err == nil {
		return nil
	}
	if conn != nil {
		conn.Close()
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done() // A socket's own deadline can fire first.
	}
	if ctx.Err() != nil {
		err = contextError(ctx)
	}
	return d.route.fail(d.currentStage(), err)
}

// A noAnswer is the time limit that a stage ran into.
type noAnswer time.Duration

func (e noAnswer) Error() string {
	return fmt.Sprintf("no answer within %v: %v", time.Duration(e).Round(time.Millisecond), e.Unwrap())
}

func (noAnswer) Unwrap() error { return context.DeadlineExceeded }

// contextError returns an error that is both ctx's cause and its Err.
func contextError(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, ctx.Err()) {
		return cause
	}
	return fmt.Errorf("%w: %w", ctx.Err(), cause)
}

// dialTCP opens the socket to a URL's host, or to the first of the route's
// resolved addresses that answers. The look-up happens inside the base
// transport's dialer, so only a trace can tell that stage from the dial.
func (d *dialer) dialTCP(ctx context.Context, network string, to *url.URL) (conn net.Conn, err error) {
	addrs := []string{hostport.FromURL(to)}
	if d.route.addrs != nil {
		_, port, _ := net.SplitHostPort(addrs[0])
		addrs = nil
		for _, addr := range d.route.addrs {
			addrs = append(addrs, net.JoinHostPort(addr.String(), port))
		}
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSStart: func(httptrace.DNSStartInfo) { d.enter(StageResolve) },
		DNSDone: func(info httptrace.DNSDoneInfo) {
			if info.Err == nil {
				d.enter(StageDial)
			}
		},
	})
	err = d.runStage(ctx, StageDial, d.options.DialTimeout, nil, func(ctx context.Context) (err error) {
		for i, addr := range addrs {
			// Each address gets an even share of the time that is left.
			share, cancel := ctx, func() {}
			if left := len(addrs) - i; left > 1 {
				deadline, _ := ctx.Deadline()
				share, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(left))
			}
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

// handshake runs one of the two TLS stages. A failure's hint gets a note on
// each CA setting that may be to blame.
func (d *dialer) handshake(ctx context.Context, s Stage, conn net.Conn, config *tls.Config, host string) (*tls.Conn, error) {
	config = d.withResource(config, s).Clone()
	if config.ServerName == "" {
		config.ServerName, _ = hostport.ASCIIName(host)
	}
	tlsConn := tls.Client(conn, config)
	failure := asError(d.runStage(ctx, s, d.options.HandshakeTimeout, conn, tlsConn.HandshakeContext))
	if failure == nil {
		config.RootCAs = nil // A resource's are a copy of all the roots, which the connection would keep and never use.
		return tlsConn, nil
	}
	if s == StageTargetTLS && d.keepsRoots() && errors.As(failure, new(x509.UnknownAuthorityError)) {
		failure.HintCode = HintRootsKept
		failure.addNote("that this client has a CA of its own, so extra CAs count only with the option TrustExtraCAs")
	}
	for _, file := range d.caFiles {
		if err := file.Err(); err != nil {
			failure.HintCode = cmp.Or(failure.HintCode, "ca-file-broken")
			failure.addNote(err.Error())
		}
	}
	return nil, failure
}
