package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/proxylogin"
)

// maxChallengeBody limits the page that is read past to keep a connection after a 407.
const maxChallengeBody = 1 << 20

// quietTime is the silence that ends a page of no stated length.
const quietTime = 250 * time.Millisecond

// A tunnelLogin carries the steps of a [Login] as CONNECT requests.
type tunnelLogin struct {
	*dialer
	conn  net.Conn       // to the proxy; nil if none is open
	resp  *http.Response // the head of the latest reply on conn
	early []byte         // what was read with it

	sentLogin bool // the latest request had one
	answered  bool // it ended a handshake, and Squid starts no other on that connection
}

// tunnelWithLogin opens a tunnel through an HTTP proxy.
func (d *dialer) tunnelWithLogin(ctx context.Context) (net.Conn, error) {
	l := &tunnelLogin{dialer: d}
	err := d.logIn(ctx, d.route, func(step proxylogin.Step) (proxylogin.Reply, error) { return l.send(ctx, step) })
	switch {
	case err != nil:
	case l.resp.StatusCode/100 != 2:
		refusal := d.route.refused(l.resp)
		if refusal.Status == http.StatusForbidden && d.route.user != nil && !l.sentLogin {
			refusal.Hint += "; it asked for no login and got none, so if it wants one unasked, set the login to basic"
		}
		err = refusal
	default:
		return withPrefix(l.conn, l.early), nil
	}
	l.close()
	return nil, err
}

// send sends one step, on the connection of the last one if that is still open.
func (l *tunnelLogin) send(ctx context.Context, step proxylogin.Step) (proxylogin.Reply, error) {
	if l.answered {
		l.close()
	}
	reused := l.conn != nil && l.runStage(ctx, StageConnect, l.options.ConnectTimeout, l.conn, func(ctx context.Context) error {
		err := l.skipBody(ctx)
		if errors.Is(err, errNoLength) && step.Kind == proxylogin.Answer {
			return l.skipUntilQuiet()
		}
		return err
	}) == nil
	l.sentLogin, l.answered = step.Authorization != "", step.Kind == proxylogin.Answer
	if !reused {
		l.close()
		if step.Kind == proxylogin.Answer && ctx.Err() == nil {
			return proxylogin.Reply{}, proxylogin.ErrChallengeLost
		}
		conn, err := l.dialProxy(ctx, l.route.proxyURL())
		if err != nil {
			return proxylogin.Reply{}, err
		}
		l.conn = conn
	}
	err := l.runStage(ctx, StageConnect, l.options.ConnectTimeout, l.conn, func(ctx context.Context) (err error) {
		l.resp, l.early, err = l.sendConnect(ctx, l.conn, step.Authorization)
		return err
	})
	if err != nil {
		l.close()
		if reused && step.Kind != proxylogin.Answer && fault.IsHangUp(err) {
			return l.send(ctx, step) // Some proxies close after a 407 without saying that they will.
		}
		return proxylogin.Reply{}, err
	}
	if l.resp.StatusCode == http.StatusProxyAuthRequired {
		l.enter(StageProxyAuth)
	}
	return loginReply(l.resp), nil
}

func (l *tunnelLogin) close() {
	if l.conn != nil {
		l.conn.Close()
	}
	l.conn, l.resp, l.early = nil, nil, nil
}

var (
	errNotReusable = errors.New("the connection ends with this reply")
	errNoLength    = errors.New("the reply does not say where it ends")
)

// skipBody reads past the body of the latest reply. It fails if the connection
// cannot carry another request.
func (l *tunnelLogin) skipBody(context.Context) error {
	header := l.resp.Header
	connection := slices.Concat(header["Connection"], header["Proxy-Connection"])
	persistent := l.resp.ProtoAtLeast(1, 1) || httpguts.HeaderValuesContainsToken(connection, "keep-alive")
	if !persistent || httpguts.HeaderValuesContainsToken(connection, "close") {
		return errNotReusable
	}
	body := bufio.NewReader(io.LimitReader(io.MultiReader(bytes.NewReader(l.early), l.conn), maxChallengeBody))
	if httpguts.HeaderValuesContainsToken(header["Transfer-Encoding"], "chunked") {
		if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(body)); err != nil {
			return err
		}
		_, err := textproto.NewReader(body).ReadMIMEHeader() // the trailer
		return err
	}
	if header["Content-Length"] == nil {
		return errNoLength
	}
	length, err := strconv.Atoi(header.Get("Content-Length"))
	if err != nil || length > maxChallengeBody {
		return errNotReusable
	}
	_, err = body.Discard(length)
	return err
}

// skipUntilQuiet reads past a page of no stated length. By HTTP's rule that ends the
// connection, but a proxy that has sent a challenge and leaves it open is waiting for the answer.
func (l *tunnelLogin) skipUntilQuiet() error {
	page, buffer := io.LimitReader(l.conn, maxChallengeBody), make([]byte, 4096)
	for {
		if err := l.conn.SetReadDeadline(time.Now().Add(quietTime)); err != nil {
			return err
		}
		_, err := page.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return l.conn.SetReadDeadline(time.Time{})
		}
		if err != nil {
			return err
		}
	}
}
