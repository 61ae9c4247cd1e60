package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/inline"
)

// A requestState links a request to the dials that net/http starts for it.
//
// net/http detaches a dial from the request that caused it: when the request
// ends first, the dial runs on, and the error does not say how far it got. The
// dial's context keeps the request's values, so the state travels as one.
type requestState struct {
	context.Context // the request's
	route           route
	callerTrace     *httptrace.ClientTrace // nil if the caller has none
	trace           httptrace.ClientTrace  // the hooks that net/http calls

	mu     sync.Mutex
	failed bool                 // its dials are to end; otherwise a spare one may finish for the next request
	dials  []context.CancelFunc // end them

	dialer  atomic.Pointer[dialer] // of the latest dial; nil if there was none
	gotConn atomic.Bool            // the request has a connection, from its own dial or not
}

// requestStateKey is the context key of a request's *requestState.
type requestStateKey struct{}

// roundTripOnce hands a request to net/http, and gives a failure its route and stage.
func (p *pool) roundTripOnce(req *http.Request, r route) (*http.Response, error) {
	if p.inline != nil && inline.Fits(req) && forwardStepOf(req.Context()) == (forwardStep{}) {
		return p.roundTripInline(req, r)
	}
	state := &requestState{route: r}
	resp, err := p.RoundTrip(p.spelledOut(req).WithContext(state.attach(req.Context())))
	if err == nil {
		resp.Request = req
		return resp, nil
	}
	stage := StageRequest
	if d := state.dialer.Load(); d != nil && !state.gotConn.Load() {
		stage = d.currentStage()
	}
	state.fail()
	return nil, r.fail(stage, err)
}

// roundTripInline is roundTripOnce on the caller's goroutine, for a request that needs no pinned connection.
func (p *pool) roundTripInline(req *http.Request, r route) (*http.Response, error) {
	resp, err := p.inline.RoundTrip(p.spelledOut(req), func() (net.Conn, error) {
		d := p.generation.newDialer(r, "tcp")
		conn, err := p.open(req.Context(), d, false, nil)
		if err != nil {
			return nil, r.fail(d.currentStage(), err)
		}
		return conn, nil
	})
	if err != nil {
		return nil, r.fail(StageRequest, err)
	}
	resp.Request = req
	return resp, nil
}

// spelledOut returns req in a form that net/http gives a proxy as it stands. Otherwise it
// asks for the host of the Host header, which no rule has seen and no other route would reach.
func (p *pool) spelledOut(req *http.Request) *http.Request {
	if p.mode != forward || req.Host == "" || req.Host == req.URL.Host || req.URL.Opaque != "" {
		return req
	}
	out, whole := *req, *req.URL
	whole.Opaque = "//" + strings.TrimSuffix(hostport.FromURL(req.URL), ":80") + cmp.Or(req.URL.EscapedPath(), "/")
	out.URL = &whole
	return &out
}

// attach returns ctx with the state and its trace.
//
// The caller's two TLS hooks are kept from net/http, which would call them
// only after pool.dial has finished the handshake. pool.dial calls them.
func (s *requestState) attach(ctx context.Context) context.Context {
	s.trace.GetConn = func(string) { s.gotConn.Store(false) } // net/http may retry on another connection
	s.trace.GotConn = func(httptrace.GotConnInfo) { s.gotConn.Store(true) }
	s.callerTrace = httptrace.ContextClientTrace(ctx)
	if s.callerTrace != nil {
		rest := *s.callerTrace
		rest.TLSHandshakeStart, rest.TLSHandshakeDone = nil, nil
		ctx = httptrace.WithClientTrace(withoutTrace{ctx}, &rest)
	}
	s.Context = ctx
	return httptrace.WithClientTrace(s, &s.trace)
}

func (s *requestState) Value(key any) any {
	if key == (requestStateKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// onFailure has cancel called if the request fails, or has failed.
func (s *requestState) onFailure(cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dials = append(s.dials, cancel); s.failed {
		cancel()
	}
}

// fail ends the request's dials.
func (s *requestState) fail() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = true
	for _, cancel := range s.dials {
		cancel()
	}
}

// withoutTrace is a context with its ClientTrace hidden. Package httptrace can
// add hooks to a context, but has no way to take one out.
type withoutTrace struct{ context.Context }

func (c withoutTrace) Value(key any) any {
	value := c.Context.Value(key)
	if _, isTrace := value.(*httptrace.ClientTrace); isTrace {
		return nil
	}
	return value
}

// untraced returns ctx with none of a request's hooks, for a callback that may
// send requests of its own.
func untraced(ctx context.Context) context.Context { return untracedContext{ctx} }

type untracedContext struct{ context.Context }

// noHooks has a value for each key that holds hooks. Package net keeps the DNS and
// connect hooks under one of its own, which only a trace that has one of them sets.
var noHooks = httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})

func (c untracedContext) Value(key any) any {
	if value := noHooks.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

// dial opens a connection for the request whose state ctx holds.
func (p *pool) dial(ctx context.Context, useTLS bool) (net.Conn, error) {
	state := ctx.Value(requestStateKey{}).(*requestState)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	state.onFailure(cancel)

	d := p.generation.newDialer(state.route, "tcp")
	state.dialer.Store(d)
	return p.open(ctx, d, useTLS, state.callerTrace)
}

// open makes a connection for the pool. With useTLS it also does the handshake
// with the target, under that stage's time limit and between the hooks of trace.
func (p *pool) open(ctx context.Context, d *dialer, useTLS bool, trace *httptrace.ClientTrace) (net.Conn, error) {
	g := p.generation
	g.open.Add(1)
	raw, err := d.dialRoute(ctx, p.mode == forward)
	if err != nil {
		g.open.Add(-1)
		return nil, err
	}
	pooled := &pooledConn{Conn: raw, route: d.route, open: &g.open}
	conn := net.Conn(pooled)
	isHTTP1 := p.Protocols.HTTP1()
	if useTLS {
		tlsConn, err := d.handshakeTarget(ctx, pooled, p.Protocols, trace)
		if err != nil {
			return nil, err
		}
		conn = tlsConn
		isHTTP1 = tlsConn.ConnectionState().NegotiatedProtocol != "h2"
	}
	if isHTTP1 {
		pooled.idleTimeout = g.options.IdleReadTimeout
	}
	pooled.ready.Store(true)
	return conn, nil
}

// handshakeTarget does the TLS handshake with the target, between the TLS
// hooks of trace, which may be nil.
func (d *dialer) handshakeTarget(
	ctx context.Context, conn net.Conn, protocols *http.Protocols, trace *httptrace.ClientTrace,
) (*tls.Conn, error) {
	if trace != nil && trace.TLSHandshakeStart != nil {
		trace.TLSHandshakeStart()
	}
	tlsConn, err := d.handshake(ctx, StageTargetTLS, conn, d.tls.targetFor(protocols), d.route.url.Hostname())
	if trace != nil && trace.TLSHandshakeDone != nil {
		var state tls.ConnectionState
		if err == nil {
			state = tlsConn.ConnectionState()
		}
		trace.TLSHandshakeDone(state, err)
	}
	return tlsConn, err
}
