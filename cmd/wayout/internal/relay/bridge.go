package relay

import (
	"errors"
	"io"
	"math"
	"net"
	"os"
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

// A flow is one direction of a bridge, once it has ended.
type flow struct {
	from, to side
	err      error // nil if from came to an end
}

// broke reports whether the flow met a reset or a like failure. EPIPE is none:
// either the peer had ended cleanly, or the other flow has heard of the reset.
func (f flow) broke() bool { return f.err != nil && !errors.Is(f.err, syscall.EPIPE) }

// interrupted reports whether the flow was stopped by a read deadline.
func (f flow) interrupted() bool { return errors.Is(f.err, os.ErrDeadlineExceeded) }

// A bridge joins a client to its target, so that each sees the other end as it
// did: cleanly, or by a reset.
type bridge struct {
	*Relay
	client, target side
	ended          chan flow
	conn           *clientConn // of client
}

// copyBothWays copies until both directions have ended, or one has broken.
// observe, unless nil, sees the start of the client's data. The caller closes both connections.
func (r *Relay) copyBothWays(c *clientConn, target side, observe func([]byte)) {
	client := c.conn
	b := &bridge{Relay: r, client: side{client, client}, target: target, ended: make(chan flow, 2), conn: c}
	c.target.Store(&b.target.conn)
	c.delivered.Store(false)
	// Should wayout end first, a side that has not been finished must not see a clean end.
	socket.ResetOnClose(client, true)
	socket.ResetOnClose(target.conn, true)
	go func() { b.ended <- flow{b.client, b.target, copyStream(target.stream, c, observe)} }()
	go func() { b.ended <- flow{b.target, b.client, copyStream(client, target.stream, nil)} }()
	if b.wait() {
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
func (b *bridge) wait() (broken bool) {
	first, ok := b.firstEnd()
	switch {
	case !ok, first.err != nil && socket.Connected(first.to.conn): // A read failed.
		return true
	case first.err != nil: // A write failed.
		defer time.AfterFunc(drainTime, b.reset).Stop()
		second := <-b.ended
		return first.broke() || second.err != nil || second.to.finish()
	case !socket.Connected(first.from.conn):
		second := b.interrupt(first.to)
		return second.broke() && !second.interrupted() || first.to.finish()
	}
	broken = first.to.finish()
	var second flow
	if first.from == b.client {
		b.conn.delivered.Store(true)
		second = b.awaitAnswer()
	} else {
		second = <-b.ended
	}
	return broken || second.broke() || second.to.finish()
}

// firstEnd returns the first flow to end. It gives up once the client is gone,
// which no flow notices while the target neither reads nor writes.
func (b *bridge) firstEnd() (first flow, ok bool) {
	for {
		select {
		case first = <-b.ended:
			return first, true
		case <-time.After(b.limits.silence):
			if !socket.Connected(b.client.conn) {
				return flow{}, false
			}
		}
	}
}

// interrupt stops the last flow, which reads from s, once it has written what it holds.
func (b *bridge) interrupt(s side) flow {
	_ = s.conn.SetReadDeadline(time.Now()) // fails only once closed, which stops it too
	return <-b.ended
}

// awaitAnswer carries the rest of the target's data after the client's has ended.
// A client that has left looks just like one that has half-closed, so unless the system
// shows that it is there, the target has to keep sending or taking bytes. A splice would hide whether it does.
func (b *bridge) awaitAnswer() flow {
	b.halfClosed.add(b.client.conn, b.reset)
	defer b.halfClosed.remove(b.client.conn)
	last := b.interrupt(b.target)
	if last.interrupted() {
		_, last.err = io.Copy(b.client.stream, &answerReader{b, math.MaxInt})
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
