package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
)

// A carrier gives the transport for an admitted client's request, and the context
// to use it in. It fails if that client may not reach the target.
type carrier func(ctx context.Context, target *url.URL) (context.Context, podroute.Transport, error)

func (r *Relay) toAnyTarget(ctx context.Context, _ *url.URL) (context.Context, podroute.Transport, error) {
	return ctx, r.transport, nil
}

// accept serves clients until the listener is closed. Any other failure passes, as a lack of descriptors does.
func (r *Relay) accept() {
	for pause := time.Duration(0); ; time.Sleep(pause) {
		conn, err := r.listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil:
			pause = 0
			r.open(&clientConn{conn: conn})
		case pause == 0:
			_ = r.report(err)
			fallthrough
		default:
			pause = min(2*pause+5*time.Millisecond, time.Second)
		}
	}
}

// open starts to serve a client, and lists it for as long as that takes.
func (r *Relay) open(c *clientConn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Load() {
		c.close()
		return
	}
	r.clients[c] = true
	r.unadmitted.add(c.conn, c.close)
	go r.attend(c)
}

// attend serves a client, and releases it. A tunnel outlives this goroutine, whose stack the dial has made deep.
func (r *Relay) attend(c *clientConn) {
	r.answer(c)
	b := c.tunnel
	if b == nil {
		r.release(c)
		return
	}
	b.start(func() {
		b.target.stream.Close()
		r.release(c)
	})
}

// growStack gives a goroutine the stack that a request needs, while there is little on it to move.
// The runtime would get there by doubling it three times.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}

func (r *Relay) answer(c *clientConn) {
	defer r.survivePanic()
	if answer, ok := errors.AsType[refusal](r.serve(c)); ok {
		c.refuse(answer)
	}
}

// survivePanic is to be deferred. One client's panic is no reason to take the others down.
func (r *Relay) survivePanic() {
	if failure := recover(); failure != nil {
		r.log.Printf("panic: %v\n%s", failure, debug.Stack())
	}
}

// release closes a client's connection, and forgets it.
func (r *Relay) release(c *clientConn) {
	c.rest()
	if c.admitted {
		r.admitted.Add(-1)
	}
	c.conn.Close()
	r.unadmitted.remove(c.conn)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

func (r *Relay) openClients() []*clientConn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.clients))
}

// stopListening also closes the connections that have no request under way.
func (r *Relay) stopListening() {
	r.closing.Store(true)
	r.listener.Close()
	for _, c := range r.openClients() {
		if !c.busy.Load() {
			c.conn.Close()
		}
	}
}

// serve admits a client, and carries its requests. An error that is a refusal has yet to be sent.
func (r *Relay) serve(c *clientConn) error {
	_ = c.conn.SetReadDeadline(time.Now().Add(r.limits.request)) // The read reports a closed connection.
	head, err := c.peekHead(maxUnadmittedHead)
	if err != nil && !errors.Is(err, errLongHead) {
		return err
	}
	carrier, err := r.admit(c.conn, head)
	if errors.Is(err, errLeftUnknown) {
		r.dropUnknown(c, head)
	}
	if err != nil {
		return err
	}
	if open := r.admitted.Add(1); r.maxClients > 0 && open > r.maxClients {
		r.admitted.Add(-1)
		text := fmt.Sprintf("the relay has %d connections open, which is all that its memory limit allows; raise that limit", r.maxClients)
		r.log.Print(text)
		return refusal{status: http.StatusServiceUnavailable, text: text}
	}
	c.admitted = true
	growStack()
	r.unadmitted.remove(c.conn)
	c.fromNode = isNodeConnect(head)
	for {
		again, err := r.carry(c, carrier)
		if c.tunnel != nil {
			return nil
		}
		if c.rest(); !again || r.closing.Load() {
			return err
		}
		c.answered = true
		if r.idleTime > 0 {
			_ = c.conn.SetReadDeadline(time.Now().Add(r.idleTime))
		}
	}
}

// carry sends a client's next request on its way, and reports whether another may follow.
func (r *Relay) carry(c *clientConn, carrier carrier) (again bool, err error) {
	req, in, err := c.readRequest()
	if err != nil {
		return false, err
	}
	_ = c.conn.SetReadDeadline(time.Time{})
	c.busy.Store(true)
	c.delivered.Store(false)
	ctx, t, err := carrier(r.running, req.URL)
	switch {
	case err != nil:
		return false, r.report(err)
	case req.Method != http.MethodConnect && c.origin != "":
		return r.forward(ctx, c, req, in, tunnelFallback{t, t.DialPlain})
	case req.Method != http.MethodConnect:
		return r.forward(ctx, c, req, in, t)
	}
	c.giveUp.Store(nil)
	c.takeBack(in)
	dial := t.DialTCP
	if carriesPlainHTTP(req) {
		dial = t.DialPlain
	}
	if !expectsPlainHTTP(req, c.fromNode) || !r.hasHTTPProxy(ctx, req.URL.Host) {
		return false, r.tunnel(ctx, c, req.URL.Host, dial)
	}
	if !r.plainTunnel(ctx, c, req.URL.Host, dial) {
		return false, nil
	}
	c.origin = req.URL.Host
	_ = c.conn.SetReadDeadline(time.Now().Add(r.limits.request))
	return r.carry(c, carrier)
}
