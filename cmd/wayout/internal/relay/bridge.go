package relay

import (
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// drainTime is how long one direction may go on after the other has broken,
// since a peer often says why just before it resets.
const drainTime = 5 * time.Second

// A side is one of a bridge's two connections.
type side struct {
	stream io.ReadWriteCloser // carries the data
	conn   net.Conn           // is the stream, or lies under it
}

// finish tells a side that its data has come to a clean end. It reports whether
// that found the side reset, which TLS can, as it has to write.
func (s side) finish() (broken bool) {
	socket.ResetOnClose(s.conn, false)
	return errors.Is(socket.CloseWrite(s.stream), syscall.ECONNRESET)
}

// A bridge joins a client to its target, so that each sees the other end as it
// did: cleanly, or by a reset.
type bridge struct {
	*Relay
	client, target side
	conn           *clientConn // of client
	up, down       flow        // from the client, and to it
	second         chan *flow  // gets the flow that ends last
	done           func()

	mu       sync.Mutex
	state    bridgeState
	watchdog *time.Timer // runs checkClient
}

type bridgeState int

const (
	bothOpen bridgeState = iota
	oneEnded
	stopping // The other flow has been told to stop too.
)

// newBridge returns a bridge that has yet to start. observe, unless nil, sees the start of the client's data.
func (r *Relay) newBridge(c *clientConn, target side, observe func([]byte)) *bridge {
	client := side{c.conn, c.conn}
	return &bridge{
		Relay: r, client: client, target: target, conn: c, second: make(chan *flow, 1),
		up:   flow{from: client, to: target, source: c, observe: observe},
		down: flow{from: target, to: client, source: target.stream},
	}
}

// start copies until both directions have ended, or one has broken, and then calls done,
// which is to close both connections. It may return at any time before that.
func (b *bridge) start(done func()) {
	b.done = done
	b.conn.bridge.Store(b)
	b.conn.target.Store(&b.target.conn)
	b.conn.delivered.Store(false)
	// Should wayout end first, a side that has not been finished must not see a clean end.
	socket.ResetOnClose(b.client.conn, true)
	socket.ResetOnClose(b.target.conn, true)
	b.mu.Lock()
	b.watchdog = time.AfterFunc(b.limits.silence, b.checkClient)
	b.mu.Unlock()
	go b.run(&b.down)
	b.run(&b.up)
}

// copyBothWays runs a bridge to its end. The caller closes both connections.
func (r *Relay) copyBothWays(c *clientConn, target side, observe func([]byte)) {
	done := make(chan struct{})
	r.newBridge(c, target, observe).start(func() { close(done) })
	<-done
}

// checkClient breaks the bridge once the client is gone, which no flow notices while the target neither reads nor writes.
func (b *bridge) checkClient() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.state != bothOpen:
	case socket.Connected(b.client.conn):
		b.watchdog.Reset(b.limits.silence)
	default:
		b.reset()
		b.wakeLocked()
	}
}

// end follows the end of the first flow.
func (b *bridge) end(first *flow) {
	defer b.done()
	defer b.survivePanic()
	b.watchdog.Stop()
	if b.wait(first) {
		b.reset()
	}
}

func (b *bridge) reset() {
	// A client that has closed cleanly cannot be told.
	if socket.QueueOf(b.target.conn).Unsent > 1 && socket.Connected(b.client.conn) && socket.PeerClosed(b.client.conn) {
		b.lose("the tunnel ended before the server had taken all of it")
	}
	socket.Reset(b.client.conn)
	socket.Reset(b.target.conn)
}

// wait passes on each clean end, and reports whether the bridge broke.
//
// The system tells of a reset once, to a read or to a write, and after that reads
// see a clean end. So an end counts only if the socket is still connected, or if
// the flow that wrote to it did not break.
func (b *bridge) wait(first *flow) (broken bool) {
	switch {
	case first.err != nil && socket.Connected(first.to.conn): // A read failed.
		return true
	case first.err != nil: // A write failed.
		defer time.AfterFunc(drainTime, b.reset).Stop()
		second := <-b.second
		return first.broke() || second.err != nil || second.to.finish()
	case !socket.Connected(first.from.conn):
		second := b.interrupt(first.to)
		return second.broke() && !second.interrupted() || first.to.finish()
	}
	broken = first.to.finish()
	var second *flow
	if first == &b.up {
		b.conn.delivered.Store(true)
		second = b.awaitAnswer()
	} else {
		second = <-b.second
	}
	return broken || second.broke() || second.to.finish()
}

// interrupt stops the last flow, which reads from s, once it has written what it holds.
func (b *bridge) interrupt(s side) *flow {
	b.mu.Lock()
	b.state = stopping
	_ = s.conn.SetReadDeadline(time.Now()) // fails only once closed, which stops it too
	b.mu.Unlock()
	return <-b.second
}

// awaitAnswer carries the rest of the target's data after the client's has ended.
// A client that has left looks just like one that has half-closed, so unless the system
// shows that it is there, the target has to keep sending or taking bytes. A splice would hide whether it does.
func (b *bridge) awaitAnswer() *flow {
	b.halfClosed.add(b.client.conn, b.reset)
	defer b.halfClosed.remove(b.client.conn)
	last := b.interrupt(b.target)
	if last.interrupted() {
		last.err = copyStream(b.client.stream, &answerReader{b, math.MaxInt}, nil)
	}
	return last
}

// An answerReader reads from a bridge's target for as long as an answer may be wanted.
type answerReader struct {
	*bridge
	unsent int // of the client's bytes, after the last silence
}

func (a *answerReader) Read(p []byte) (int, error) {
	for {
		_ = a.target.conn.SetReadDeadline(time.Now().Add(a.limits.silence)) // the read reports a closed connection
		n, err := a.target.stream.Read(p)
		a.halfClosed.touch(a.client.conn)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		before := a.unsent
		a.unsent = socket.QueueOf(a.target.conn).Unsent
		if moving := 0 < a.unsent && a.unsent < before; !moving && !socket.PeerHeld(a.client.conn) {
			return 0, err
		}
	}
}
