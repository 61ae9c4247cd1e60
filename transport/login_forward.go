package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A lane is a part of a forwarding pool that holds one connection. net/http
// gives a request any connection that it likes, but a login belongs to one. It
// pools by the proxy's whole URL, though, so a lane adds its name to that, and
// serves one request at a time.
type lane struct {
	name   string
	owner  laneOwner
	conn   net.Conn
	proven bool // the proxy has let a request through on the strength of an earlier one's login
}

// A laneOwner says which requests may use a lane's login.
type laneOwner struct{ target, credentials string }

// maxIdleLanes limits the logged-in connections that a pool keeps, for all targets.
const maxIdleLanes = 100

// idleLanes holds a pool's logged-in lanes that no request is using, oldest first.
type idleLanes struct {
	made  atomic.Uint64
	mu    sync.Mutex
	lanes []*lane
}

// take removes and returns the owner's latest lane, or returns nil.
func (s *idleLanes) take(owner laneOwner) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range slices.Backward(s.lanes) {
		if l.owner == owner {
			s.lanes = slices.Delete(s.lanes, i, i+1)
			return l
		}
	}
	return nil
}

func (s *idleLanes) put(l *lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes = append(s.lanes, l)
	if len(s.lanes) > maxIdleLanes {
		go s.lanes[0].conn.Close() // Closing a TLS connection can block.
		s.lanes = slices.Delete(s.lanes, 0, 1)
	}
}

// A forwardStep tells a pool's hooks how to send one request. It travels in the
// request's context.
type forwardStep struct {
	lane   string // the lane's name, or the credentials of a step that needs no lane
	noDial bool   // only the lane's open connection will do
}

type forwardStepKey struct{}

// forwardStepOf returns the step that ctx holds, or the zero step.
func forwardStepOf(ctx context.Context) forwardStep {
	step, _ := ctx.Value(forwardStepKey{}).(forwardStep)
	return step
}

// useLanes sets up a forwarding pool for Options.Login.
func (p *pool) useLanes(proxyHost string) {
	p.lanes = new(idleLanes)
	p.DisableKeepAlives = false // A handshake needs them; forwardLogin.request closes afterwards.
	if p.ExpectContinueTimeout == 0 {
		p.ExpectContinueTimeout = time.Second
	}
	p.Proxy = func(req *http.Request) (*url.URL, error) {
		return &url.URL{Scheme: "http", Host: proxyHost, Fragment: req.URL.Host + "/" + forwardStepOf(req.Context()).lane}, nil
	}
	p.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		if forwardStepOf(ctx).noDial {
			return nil, ErrChallengeLost
		}
		return p.dial(ctx, false)
	}
}

// A forwardLogin carries the steps of a [Login] as copies of a plain http
// request. The proxy passes on only the one that it does not answer with 407.
type forwardLogin struct {
	pool  *pool
	route route
	req   *http.Request
	body  *replayBody // nil if the request has none
	owner laneOwner
	lane  *lane          // of the latest step; nil if it needed none
	resp  *http.Response // to the latest step

	noExpect bool        // the request was refused for the Expect header that it was given
	written  atomic.Bool // the latest request in a lane was sent
}

var errNoExpect = errors.New("the proxy or the target does not support Expect")

// roundTripWithLogin sends a plain http request by way of Options.Login.
func (p *pool) roundTripWithLogin(req *http.Request, r route) (*http.Response, error) {
	l := &forwardLogin{pool: p, route: r, req: req, body: newReplayBody(req)}
	defer l.body.finish()
	err := l.run()
	if errors.Is(err, errNoExpect) {
		l.noExpect = true
		l.discardResponse()
		err = l.run() // from the start, since a login's last step works only once
	}
	if err != nil {
		l.discardResponse()
		l.dropLane()
		return nil, r.fail(StageProxyAuth, err)
	}
	l.resp.Request = req
	return l.resp, nil
}

// run tries a connection that is logged in already, and otherwise logs in.
func (l *forwardLogin) run() error {
	ctx, g := l.req.Context(), l.pool.generation
	user, err := g.credentials(ctx, l.route)
	if err != nil {
		return err
	}
	l.owner = laneOwner{l.req.URL.Host, user.String()}
	if l.lane = l.pool.lanes.take(l.owner); l.lane != nil {
		// A few proxies want a login with each request, so the first reuse is a guess.
		guess := !l.lane.proven
		l.lane.proven = true
		// Like an answer, the request is good on the lane's open connection and no other.
		err := l.sendRequest(LoginStep{Kind: LoginAnswer}, guess)
		if !errors.Is(err, ErrChallengeLost) && (err != nil || !l.challenged()) {
			return err
		}
		l.discardResponse()
		l.dropLane()
	}
	err = g.logIn(ctx, l.route, user, l.send)
	if err == nil && l.resp == nil {
		return authError{errNoStep}
	}
	return err
}

func (l *forwardLogin) challenged() bool {
	return l.resp != nil && l.resp.StatusCode == http.StatusProxyAuthRequired
}

// send sends one step of the login.
func (l *forwardLogin) send(step LoginStep) (LoginReply, error) {
	l.discardResponse()
	if step.Kind != LoginAnswer {
		l.dropLane()
	}
	if step.Kind == LoginOpen || step.Kind == LoginToken {
		l.lane = &lane{name: strconv.FormatUint(l.pool.lanes.made.Add(1), 10), owner: l.owner}
	}
	var err error
	if step.Kind == LoginOpen && l.body != nil {
		// Sent without its body, the request could reach the origin as an empty one.
		head := l.request(step)
		head.Method, head.Body, head.GetBody, head.ContentLength = http.MethodHead, nil, nil, 0
		head.TransferEncoding, head.Trailer = nil, nil
		head.Header.Del("Expect")
		err = l.roundTrip(head, step, false)
	}
	if err == nil && !l.challenged() {
		err = l.sendRequest(step, step.Kind != LoginKnown && step.Kind != LoginOpen)
	}
	if errors.Is(err, ErrChallengeLost) && l.written.Load() {
		// net/http tried to send it again, which hides that the proxy got it and hung up.
		err = l.route.fail(StageRequest, io.EOF)
	}
	if err != nil {
		return LoginReply{}, err
	}
	return loginReply(l.resp), nil
}

// sendRequest sends the request itself. If the step may be challenged, a large body
// waits for "100 Continue", so that a 407 neither uses it up nor is lost in a failed write.
func (l *forwardLogin) sendRequest(step LoginStep, guess bool) (err error) {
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
func (l *forwardLogin) request(step LoginStep) *http.Request {
	req := l.req.Clone(l.req.Context())
	if req.Header == nil {
		req.Header = http.Header{}
	}
	if step.Authorization != "" {
		req.Header.Set("Proxy-Authorization", step.Authorization)
	}
	req.Close = req.Close || l.pool.generation.base.DisableKeepAlives
	if step.Kind == LoginOpen {
		req.Close = false
		req.Header.Del("Connection")
	}
	return req
}

// roundTrip sends req in the current lane, if there is one. With last, a lane
// whose request gets through is free for others once the response has been read.
func (l *forwardLogin) roundTrip(req *http.Request, step LoginStep, last bool) (err error) {
	ctx, current := req.Context(), l.lane
	via := forwardStep{lane: ":" + l.owner.credentials, noDial: step.Kind == LoginAnswer}
	// The lane is free once its connection is idle and the proxy has passed the
	// request, which can happen in either order.
	var idle, passed atomic.Bool
	free := sync.OnceFunc(func() { l.pool.lanes.put(current) })
	if current != nil {
		via.lane = current.name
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
	l.lane = nil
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
	if l.lane != nil {
		conn := l.lane.conn
		stalled := time.AfterFunc(l.pool.generation.options.ConnectTimeout, func() { conn.Close() })
		defer stalled.Stop()
		_, _ = io.CopyN(io.Discard, body, maxChallengeBody) // A failure closes the connection, which the next step finds.
	}
	body.Close()
}

// dropLane closes the connection of a login that came to nothing.
func (l *forwardLogin) dropLane() {
	if l.lane != nil && l.lane.conn != nil {
		l.lane.conn.Close()
	}
	l.lane = nil
}
