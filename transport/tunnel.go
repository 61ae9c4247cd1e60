package transport

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	xproxy "golang.org/x/net/proxy"
)

const maxConnectReply = 64 << 10

// connect asks an HTTP proxy for a tunnel to the target.
func (d *dialing) connect(ctx context.Context, conn net.Conn, user *url.Userinfo) (net.Conn, error) {
	target := address(d.route.url)
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	inherited := d.base.ProxyConnectHeader
	if get := d.base.GetProxyConnectHeader; get != nil {
		var err error
		if inherited, err = get(ctx, d.route.proxyURL(), target); err != nil {
			return nil, err
		}
	}
	for _, header := range []http.Header{inherited, d.options.ConnectHeader} {
		for name, values := range header {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}

	resp, early, err := readReply(conn, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if seen := d.base.OnProxyConnectResponse; seen != nil {
		if err := seen(ctx, d.route.proxyURL(), req, resp); err != nil {
			return nil, err
		}
	}
	switch {
	case resp.StatusCode/100 != 2:
		return nil, d.route.refused(resp)
	case len(early) > 0:
		return &prefixedConn{conn, early}, nil
	}
	return conn, nil
}

var errNotHTTP = errors.New("the proxy's reply is not HTTP")

// isMalformedReply recognises net/http's untyped errors that quote a reply,
// which could echo the request's URL or the proxy's credentials.
func isMalformedReply(err error) bool {
	var e *Error
	if !errors.As(err, &e) || e.Stage != StageRequest {
		return false
	}
	text := e.Err.Error()
	return strings.Contains(text, "malformed HTTP") || strings.Contains(text, "malformed MIME")
}

// readReply reads the head of the answer to CONNECT, and returns the bytes
// that came after it. Its errors never quote the reply, which could echo the
// credentials.
func readReply(conn io.Reader, req *http.Request) (resp *http.Response, early []byte, err error) {
	source := &recordingReader{Reader: conn}
	limited := &io.LimitedReader{R: source, N: maxConnectReply}
	r := bufio.NewReader(limited)
	// Garbage need not hold a line end, so do not wait for one.
	if start, err := r.Peek(len("HTTP/")); string(start) != "HTTP/"[:len(start)] {
		return nil, nil, errNotHTTP
	} else if err != nil {
		return nil, nil, err
	}
	for resp == nil || resp.StatusCode/100 == 1 {
		switch resp, err = http.ReadResponse(r, req); {
		case err == nil:
		case limited.N == 0:
			return nil, nil, errors.New("the proxy's reply has more than 64 KiB of headers")
		case source.err != nil:
			return nil, nil, source.err
		default:
			return nil, nil, errNotHTTP
		}
	}
	resp.Body = http.NoBody
	early, _ = r.Peek(r.Buffered())
	return resp, early, nil
}

// A recordingReader tells a failure to read from a failure to parse.
type recordingReader struct {
	io.Reader
	err error
}

func (r *recordingReader) Read(p []byte) (n int, err error) {
	n, r.err = r.Reader.Read(p)
	return n, r.err
}

// socks asks a SOCKS5 proxy for a tunnel. As in net/http, the proxy resolves
// the name under either scheme.
func (d *dialing) socks(ctx context.Context, conn net.Conn, user *url.Userinfo) error {
	var auth *xproxy.Auth
	if user != nil {
		auth = &xproxy.Auth{User: user.Username()}
		auth.Password, _ = user.Password()
	}
	dialer, err := xproxy.SOCKS5("tcp", address(d.route.proxyURL()), auth, dialled{conn})
	if err == nil {
		_, err = dialer.(xproxy.ContextDialer).DialContext(ctx, "tcp", address(d.route.url))
	}
	if op := (*net.OpError)(nil); errors.As(err, &op) {
		err = op.Err // the rest repeats the route
	}
	// The package has no typed errors.
	if err != nil && (strings.Contains(err.Error(), "authentication") || strings.Contains(err.Error(), "username/password")) {
		return d.route.fail(StageProxyAuth, err)
	}
	return err
}

// dialled is a dialer for a connection that is already open.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (d dialled) DialContext(context.Context, string, string) (net.Conn, error) { return d.conn, nil }
