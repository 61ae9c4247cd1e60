package transport

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	xproxy "golang.org/x/net/proxy"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/proxylogin"
)

// tunnelBySOCKS opens a tunnel through a SOCKS5 proxy.
func (d *dialer) tunnelBySOCKS(ctx context.Context) (net.Conn, error) {
	conn := new(socksConn)
	connect := func(offerPassword bool) (err error) {
		conn.Conn, err = d.dialProxy(ctx, d.route.proxyURL())
		if err != nil {
			return err
		}
		err = d.runStage(ctx, StageConnect, d.options.ConnectTimeout, conn.Conn, func(ctx context.Context) error {
			if !offerPassword || d.route.user == nil {
				return d.connectSOCKS(ctx, conn, nil)
			}
			conn.beginTry = func() (endFunc, error) { return d.guardFor(ctx, d.route, d.route.user).Begin(ctx, "SOCKS5") }
			return d.connectSOCKS(ctx, conn, d.route.user)
		})
		conn.endTry(conn.verdict(err), err)
		if heldBack, ok := errors.AsType[*proxylogin.Error](err); ok {
			return heldBack
		}
		if err != nil && !offerPassword && conn.loginPending() {
			return proxylogin.ErrNeedsPassword
		}
		return err
	}
	if err := d.runLogin(ctx, d.route, proxylogin.Session{SOCKS: connect}); err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

// connectSOCKS asks a SOCKS5 proxy for a tunnel. As in net/http, the proxy
// resolves the name under either scheme.
func (d *dialer) connectSOCKS(ctx context.Context, conn *socksConn, user *url.Userinfo) error {
	var auth *xproxy.Auth
	if user != nil {
		auth = &xproxy.Auth{User: user.Username()}
		auth.Password, _ = user.Password()
	}
	client, err := xproxy.SOCKS5("tcp", hostport.FromURL(d.route.proxyURL()), auth, conn)
	if err == nil {
		_, err = client.(xproxy.ContextDialer).DialContext(ctx, "tcp", hostport.FromURL(d.route.url))
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // The rest repeats the route.
	}
	if err != nil && !isEOF(err) && !errors.As(err, new(net.Error)) && conn.loginPending() {
		return d.route.fail(StageProxyAuth, err)
	}
	return err
}

// A socksConn is an open connection to a proxy, which x/net's SOCKS5 client
// "dials". That client has no typed errors, so the connection keeps the
// proxy's replies to tell how far the exchange got.
type socksConn struct {
	net.Conn
	replies string

	// The password's try lasts from the proxy's asking to its verdict, so a slow target holds nobody up.
	beginTry func() (endFunc, error) // nil if there is no password
	end      endFunc                 // nil unless a try is under way
}

// An endFunc tells the guard what came of a try.
type endFunc = func(proxylogin.Verdict, error)

func (c *socksConn) endTry(verdict proxylogin.Verdict, err error) {
	if c.end != nil {
		c.end(verdict, err)
		c.end = nil
	}
}

func (c *socksConn) Write(p []byte) (_ int, err error) {
	if c.replies == socksAsks && c.beginTry != nil {
		if c.end, err = c.beginTry(); err != nil {
			return 0, err
		}
	}
	return c.Conn.Write(p)
}

func (c *socksConn) Dial(_, _ string) (net.Conn, error) { return c, nil }

func (c *socksConn) DialContext(context.Context, string, string) (net.Conn, error) { return c, nil }

func (c *socksConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.replies += string(p[:n])
	if c.replies == socksAccepted {
		c.endTry(proxylogin.Accepted, nil)
	}
	return n, err
}

// The starts of a proxy's replies, from RFC 1928 and RFC 1929.
const (
	socksVersion  = "\x05"
	socksNoLogin  = "\x05\x00"
	socksAsks     = "\x05\x02"
	socksAccepted = "\x05\x02\x01\x00"
)

// loginPending reports whether the proxy speaks SOCKS5 and has not let us in.
func (c *socksConn) loginPending() bool {
	return strings.HasPrefix(c.replies, socksVersion) &&
		!strings.HasPrefix(c.replies, socksNoLogin) && !strings.HasPrefix(c.replies, socksAccepted)
}

// verdict is that on a password which was not accepted.
func (c *socksConn) verdict(err error) proxylogin.Verdict {
	switch {
	case c.replies != socksAsks:
		return proxylogin.Rejected
	case fault.IsHangUp(err):
		return proxylogin.HungUp
	}
	return proxylogin.Unanswered
}
