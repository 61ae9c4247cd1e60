package transport

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"

	xproxy "golang.org/x/net/proxy"

	"github.com/wayout/wayout/internal/hostport"
)

// connectSOCKS asks a SOCKS5 proxy for a tunnel. As in net/http, the proxy
// resolves the name under either scheme.
func (d *dialer) connectSOCKS(ctx context.Context, conn net.Conn, user *url.Userinfo) error {
	var auth *xproxy.Auth
	if user != nil {
		auth = &xproxy.Auth{User: user.Username()}
		auth.Password, _ = user.Password()
	}
	recorded := &socksConn{Conn: conn}
	client, err := xproxy.SOCKS5("tcp", hostport.FromURL(d.route.proxyURL()), auth, recorded)
	if err == nil {
		_, err = client.(xproxy.ContextDialer).DialContext(ctx, "tcp", hostport.FromURL(d.route.url))
	}
	if op := (*net.OpError)(nil); errors.As(err, &op) {
		err = op.Err // The rest repeats the route.
	}
	if err != nil && !isEOF(err) && !errors.As(err, new(net.Error)) && recorded.loginPending() {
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

// loginPending reports whether the proxy speaks SOCKS5 and has not let us in.
// The replies are those of RFC 1928 and RFC 1929.
func (c *socksConn) loginPending() bool {
	const version, noLoginNeeded, passwordAccepted = "\x05", "\x05\x00", "\x05\x02\x01\x00"
	return strings.HasPrefix(c.replies, version) && !strings.HasPrefix(c.replies, noLoginNeeded) && !strings.HasPrefix(c.replies, passwordAccepted)
}
