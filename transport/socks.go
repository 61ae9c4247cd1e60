package transport

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	xproxy "golang.org/x/net/proxy"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/proxylogin"
)

// tunnelBySOCKS opens a tunnel through a SOCKS5 proxy, under the guard if there is a password.
func (d *dialer) tunnelBySOCKS(ctx context.Context, user *url.Userinfo) (net.Conn, error) {
	conn := new(socksConn)
	connect := func() (_ proxylogin.Verdict, err error) {
		conn.Conn, err = d.dialProxy(ctx, d.route.proxyURL())
		if err != nil {
			return proxylogin.Unused, err
		}
		err = d.runStage(ctx, StageConnect, d.options.ConnectTimeout, conn.Conn, func(ctx context.Context) error {
			return d.connectSOCKS(ctx, conn, user)
		})
		return conn.verdict(), err
	}
	var err error
	if user == nil {
		_, err = connect()
	} else {
		err = d.guard.account(user).Try(ctx, "SOCKS5", connect)
	}
	if err != nil {
		return nil, d.route.loginFailure(err)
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
}

func (c *socksConn) Dial(_, _ string) (net.Conn, error) { return c, nil }

func (c *socksConn) DialContext(context.Context, string, string) (net.Conn, error) { return c, nil }

func (c *socksConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.replies += string(p[:n])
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
	return strings.HasPrefix(c.replies, socksVersion) && !strings.HasPrefix(c.replies, socksNoLogin) && c.verdict() != proxylogin.Accepted
}

func (c *socksConn) verdict() proxylogin.Verdict {
	switch {
	case strings.HasPrefix(c.replies, socksAccepted):
		return proxylogin.Accepted
	case strings.HasPrefix(c.replies, socksNoLogin):
		return proxylogin.Passed
	case c.replies == socksAsks:
		return proxylogin.HungUp
	case strings.HasPrefix(c.replies, socksAsks):
		return proxylogin.Rejected
	}
	return proxylogin.Unused
}
