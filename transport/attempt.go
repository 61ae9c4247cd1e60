package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync/atomic"
)

// net/http detaches a dial from the request that caused it. When the request
// ends first, the dial runs on, and the error does not say how far it got.
//
// An attempt ties the two together again, through a context value. That costs
// allocations, so a request first goes without one. If it finds no open
// connection, the dial fails at once with errNoConnection, and the request is
// sent again with an attempt. Nothing has then been sent that net/http would
// not itself have sent twice.
type attempt struct {
	route     route
	abandoned context.Context
	progress  progress
	connected atomic.Bool
}

var errNoConnection = errors.New("wayout: no open connection")

func (p *pool) attempt(req *http.Request, r route) (*http.Response, error) {
	abandoned, abandon := context.WithCancel(context.Background())
	a := &attempt{route: r, abandoned: abandoned}
	a.progress.watch, _ = req.Context().Value(stopwatchKey{}).(*stopwatch)
	ctx := httptrace.WithClientTrace(context.WithValue(req.Context(), p, a), &httptrace.ClientTrace{
		GetConn: func(string) { a.connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { a.connected.Store(true) },
	})
	resp, err := p.RoundTrip(req.WithContext(ctx))
	if err == nil {
		_ = abandon // a spare dial may finish, and serve the next request
		resp.Request = req
		return resp, nil
	}
	stage := a.progress.current()
	abandon()
	if stage == "" || a.connected.Load() {
		stage = StageRequest
	}
	return nil, r.fail(stage, err)
}

// dial makes a connection for the pool. secure is nil for plain http.
func (p *pool) dial(ctx context.Context, g *generation, secure *tls.Config) (net.Conn, error) {
	a, ok := ctx.Value(p).(*attempt)
	if !ok {
		return nil, errNoConnection
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.abandoned, cancel)()

	g.open.Add(1)
	d := dialing{generation: g, route: a.route, progress: &a.progress}
	raw, err := d.reach(ctx, p.mode == forward)
	if err != nil {
		g.open.Add(-1)
		return nil, err
	}
	conn := &pooledConn{Conn: raw, route: a.route, open: &g.open}
	if secure == nil {
		if p.Protocols.HTTP1() {
			conn.limitIdle(g.options.IdleReadTimeout)
		}
		conn.ready.Store(true)
		return conn, nil
	}
	tlsConn, err := d.handshake(ctx, StageTargetTLS, conn, secure, a.route.url.Hostname())
	if err != nil {
		return nil, err
	}
	if tlsConn.ConnectionState().NegotiatedProtocol != "h2" {
		conn.limitIdle(g.options.IdleReadTimeout)
	}
	conn.ready.Store(true)
	return tlsConn, nil
}

// The types of body that [http.NewRequest] makes from a buffer. Closing them is harmless.
var (
	nopCloser         = reflect.TypeOf(io.NopCloser(nil))
	nopCloserWriterTo = reflect.TypeOf(io.NopCloser(new(strings.Reader)))
)

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func canRewind(req *http.Request) bool {
	if !hasBody(req) {
		return true
	}
	body := reflect.TypeOf(req.Body)
	return req.GetBody != nil && (body == nopCloser || body == nopCloserWriterTo)
}

func rewound(req *http.Request) (_ *http.Request, err error) {
	if hasBody(req) {
		req = req.WithContext(req.Context())
		req.Body, err = req.GetBody()
	}
	return req, err
}
