package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/proxylogin"
)

// A pinnedConn is a connection of a forwarding pool that a request can ask for by
// name. net/http gives a request any connection that it likes, but a login belongs
// to one. It pools by the proxy's whole URL, though, so the name is added to that.
// It serves one request at a time.
type pinnedConn struct {
	name   string
	target string // the host whose requests may use it
	conn   net.Conn
	proven bool // the proxy has let a request through on the strength of an earlier one's login
}

// maxIdlePinned limits the logged-in connections that a pool keeps, for all targets.
const maxIdlePinned = 100

// idlePinned holds a pool's logged-in connections that no request is using, oldest first.
type idlePinned struct {
	made  atomic.Uint64
	mu    sync.Mutex
	conns []*pinnedConn
}

// take removes and returns the target's latest pinned connection, or returns nil.
func (s *idlePinned) take(target string) *pinnedConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range slices.Backward(s.conns) {
		if l.target == target {
			s.conns = slices.Delete(s.conns, i, i+1)
			return l
		}
	}
	return nil
}

func (s *idlePinned) put(l *pinnedConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, l)
	if len(s.conns) > maxIdlePinned {
		go s.conns[0].conn.Close() // Closing a TLS connection can block.
		s.conns = slices.Delete(s.conns, 0, 1)
	}
}

// A forwardStep tells a pool's hooks how to send one request. It travels in the
// request's context.
type forwardStep struct {
	connName string // the pinned connection's name; empty for a step that needs none
	noDial   bool   // only the pinned connection will do
}

type forwardStepKey struct{}

// forwardStepOf returns the step that ctx holds, or the zero step.
func forwardStepOf(ctx context.Context) forwardStep {
	step, _ := ctx.Value(forwardStepKey{}).(forwardStep)
	return step
}

// setUpForwarding makes p hand requests to a proxy. To net/http that is always plain, and DialContext adds its TLS.
func (p *pool) setUpForwarding(proxyHost string) {
	p.pinned = new(idlePinned)
	if p.generation.options.Login != nil {
		p.DisableKeepAlives = false // A handshake needs them; forwardLogin.request closes afterwards.
		p.ExpectContinueTimeout = cmp.Or(p.ExpectContinueTimeout, time.Second)
	}
	// A connection's errors name the target it was made for, so the fragment keeps targets apart too.
	p.Proxy = func(req *http.Request) (*url.URL, error) {
		return &url.URL{Scheme: "http", Host: proxyHost, Fragment: req.URL.Host + "/" + forwardStepOf(req.Context()).connName}, nil
	}
	p.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		if forwardStepOf(ctx).noDial {
			return nil, proxylogin.ErrChallengeLost
		}
		return p.dial(ctx, false)
	}
}

// A forwardLogin carries the steps of a [Login] as copies of a plain http
// request. The proxy passes on only the one that it does not answer with 407.
type forwardLogin struct {
	pool   *pool
	route  route
	req    *http.Request
	body   *replayBody    // nil if the request has none
	pinned *pinnedConn    // of the latest step; nil if it needed none
	resp   *http.Response // to the latest step

	begun    bool        // resp is the challenge to a request with no header, which the login has yet to see
	noExpect bool        // the request was refused for the Expect header that it was given
	written  atomic.Bool // the latest request on a pinned connection was sent
}

var errNoExpect = errors.New("the proxy or the target does not support Expect")

// roundTripWithLogin sends a plain http request with a login.
func (p *pool) roundTripWithLogin(req *http.Request, r route) (*http.Response, error) {
	var first *http.Response
	body := newReplayBody(req)
	if body == nil && r.user == nil && p.unasked.Load() { // The login would begin like this, and most likely end.
		resp, err := p.roundTripOnce(req, r)
		if err != nil || resp.StatusCode != http.StatusProxyAuthRequired {
			return resp, err
		}
		p.unasked.Store(false)
		resp.Body.Close()
		first = resp
	}
	l := &forwardLogin{pool: p, route: r, req: req, body: body, resp: first, begun: first != nil}
	defer l.body.finish()
	err := l.run()
	if errors.Is(err, errNoExpect) {
		l.noExpect = true
		l.discardResponse()
		err = l.run() // from the start, since a login's last step works only once
	}
	if err != nil {
		l.discardResponse()
		l.dropConn()
		return nil, r.fail(StageProxyAuth, err)
	}
	l.resp.Request = req
	return l.resp, nil
}

// run tries a connection that is logged in already, and otherwise logs in.
func (l *forwardLogin) run() error {
	if l.pinned = l.pool.pinned.take(l.req.URL.Host); l.pinned != nil {
		l.begun = false
		// A few proxies want a login with each request, so the first reuse is a guess.
		guess := !l.pinned.proven
		l.pinned.proven = true
		// Like an answer, the request is good on the pinned connection and no other.
		err := l.sendRequest(proxylogin.Step{Kind: proxylogin.Answer}, guess)
		if !errors.Is(err, proxylogin.ErrChallengeLost) && (err != nil || !l.challenged()) {
			return err
		}
		l.discardResponse()
		l.dropConn()
	}
	return l.pool.generation.logIn(l.req.Context(), l.route, l.send)
}

func (l *forwardLogin) challenged() bool {
	return l.resp != nil && l.resp.StatusCode == http.StatusProxyAuthRequired
}

// send sends one step of the login.
func (l *forwardLogin) send(step proxylogin.Step) (proxylogin.Reply, error) {
	begun := l.begun
	if l.begun = false; begun && step.Authorization == "" {
		return loginReply(l.resp), nil
	}
	l.discardResponse()
	if step.Kind != proxylogin.Answer {
		l.dropConn()
	}
	if step.Kind == proxylogin.Open || step.Kind == proxylogin.Token {
		l.pinned = &pinnedConn{name: strconv.FormatUint(l.pool.pinned.made.Add(1), 10), target: l.req.URL.Host}
	}
	var err error
	if step.Kind == proxylogin.Open && l.body != nil {
		// Sent without its body, the request could reach the origin as an empty one.
		head := l.request(step)
		head.Method, head.Body, head.GetBody, head.ContentLength = http.MethodHead, nil, nil, 0
		head.TransferEncoding, head.Trailer = nil, nil
		head.Header.Del("Expect")
		err = l.roundTrip(head, step, false)
	}
	if err == nil && !l.challenged() {
		err = l.sendRequest(step, step.Kind != proxylogin.Known && step.Kind != proxylogin.Open)
	}
	if errors.Is(err, proxylogin.ErrChallengeLost) && l.written.Load() {
		// net/http tried to send it again, which hides that the proxy got it and hung up.
		err = l.route.fail(StageRequest, io.EOF)
	}
	if err != nil {
		return proxylogin.Reply{}, err
	}
	options := l.pool.generation.options
	l.pool.unasked.Store(step == proxylogin.Step{Kind: proxylogin.Known} && !l.challenged() &&
		options.ObserveLogin == nil && !l.pool.generation.base.DisableKeepAlives)
	return loginReply(l.resp), nil
}

// sendRequest sends the request itself. If the step may be challenged, a large body
// waits for "100 Continue", so that a 407 neither uses it up nor is lost in a failed write.
func (l *forwardLogin) sendRequest(step proxylogin.Step, guess bool) (err error) {
	l.discardResponse()
	req := l.request(step)
	if l.body == nil {
		return l.roundTrip(req, step, true)
	}
	req.GetBody = nil
	if l.req.GetBody != nil {
		req.GetBody = l.body.open
	}
	req.Body, err = l.body.open()
	if err != nil {
		return l.route.fail(StageRequest, err)
	}
	if !guess || !l.body.large() || l.noExpect {
		return l.roundTrip(req, step, true)
	}
	ours := req.Header.Get("Expect") == ""
	if ours {
		req.Header.Set("Expect", "100-continue")
	}
	req, gate := gateBody(req)
	err = l.roundTrip(req, step, true)
	again := ours && err == nil && l.resp.StatusCode == http.StatusExpectationFailed
	gate.decide(again || l.challenged())
	if !again {
		return err
	}
	return errNoExpect
}

// request returns a copy of the request with the step's header.
func (l *forwardLogin) request(step proxylogin.Step) *http.Request {
	req := l.req.WithContext(l.req.Context())
	req.Header = maps.Clone(req.Header)
	if req.Header == nil {
		req.Header = http.Header{}
	}
	if step.Authorization != "" {
		req.Header.Set("Proxy-Authorization", step.Authorization)
	}
	req.Close = req.Close || l.pool.generation.base.DisableKeepAlives
	if step.Kind == proxylogin.Open {
		req.Close = false
		req.Header.Set("Connection", "keep-alive") // An HTTP/1.0 proxy closes unless it is told, in one way or the other.
		req.Header.Set("Proxy-Connection", "keep-alive")
	}
	return req
}

// roundTrip sends req on the current pinned connection, if there is one. With last, a connection
// whose request gets through is free for others once the response has been read.
func (l *forwardLogin) roundTrip(req *http.Request, step proxylogin.Step, last bool) (err error) {
	ctx, current := req.Context(), l.pinned
	via := forwardStep{noDial: step.Kind == proxylogin.Answer}
	if current == nil && forwardStepOf(ctx) == via {
		l.resp, err = l.pool.roundTripOnce(req, l.route)
		return err
	}
	// The connection is free once it is idle and the proxy has passed the
	// request, which can happen in either order.
	var idle, passed atomic.Bool
	free := sync.OnceFunc(func() { l.pool.pinned.put(current) })
	if current != nil {
		via.connName = current.name
		l.written.Store(false)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			GotConn:      func(info httptrace.GotConnInfo) { current.conn = info.Conn },
			WroteHeaders: func() { l.written.Store(true) },
			PutIdleConn: func(err error) {
				idle.Store(err == nil)
				if idle.Load() && passed.Load() {
					free()
				}
			},
		})
	}
	l.resp, err = l.pool.roundTripOnce(req.WithContext(context.WithValue(ctx, forwardStepKey{}, via)), l.route)
	if err != nil || current == nil || !last || l.challenged() {
		return err
	}
	l.pinned = nil
	passed.Store(true)
	if idle.Load() {
		free()
	}
	return nil
}

// discardResponse reads past the latest response, which keeps its connection open.
func (l *forwardLogin) discardResponse() {
	if l.resp == nil {
		return
	}
	body := l.resp.Body
	l.resp = nil
	if l.pinned != nil {
		conn := l.pinned.conn
		stalled := time.AfterFunc(l.pool.generation.options.ConnectTimeout, func() { conn.Close() })
		defer stalled.Stop()
		_, _ = io.CopyN(io.Discard, body, maxChallengeBody) // A failure closes the connection, which the next step finds.
	}
	body.Close()
}

// dropConn closes the connection of a login that came to nothing.
func (l *forwardLogin) dropConn() {
	if l.pinned != nil && l.pinned.conn != nil {
		l.pinned.conn.Close()
	}
	l.pinned = nil
}
