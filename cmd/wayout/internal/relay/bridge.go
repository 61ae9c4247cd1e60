package relay

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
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
	delivered      atomic.Bool // the target has been given all of the client's data, and its end
}

// copyBothWays copies until both directions have ended, or one has broken.
// buffered holds what the client sent right behind its request, and observe, unless
// nil, sees the start of the rest. The caller closes both connections.
func (r *Relay) copyBothWays(client net.Conn, buffered *bufio.Reader, target side, observe func([]byte)) {
	if recording, ok := client.(*recordingConn); ok {
		client = recording.TCPConn // io.Copy can splice only a bare TCP connection.
	}
	b := &bridge{Relay: r, client: side{client, client}, target: target, ended: make(chan flow, 2)}
	r.bridges.add(b)
	defer r.bridges.remove(b)
	// Should wayout end first, a side that has not been finished must not see a clean end.
	socket.ResetOnClose(client, true)
	socket.ResetOnClose(target.conn, true)
	defer context.AfterFunc(r.running, func() {
		// The target goes first, or the failing flows would reset it, and drop what it has yet to get.
		socket.Of(target.conn).Close()
		client.Close()
	})()
	go func() {
		_, err := io.CopyN(target.stream, buffered, int64(buffered.Buffered()))
		if err == nil {
			err = copyStream(target.stream, client, observe)
		}
		b.ended <- flow{b.client, b.target, err}
	}()
	go func() { b.ended <- flow{b.target, b.client, copyStream(client, target.stream, nil)} }()
	if b.wait() {
		b.reset()
	}
}

func (b *bridge) reset() {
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
		b.delivered.Store(true)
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
// A client that has left looks just like one that has half-closed, so the target
// has to keep sending. A splice would hide whether it does.
func (b *bridge) awaitAnswer() flow {
	b.halfClosed.add(b.client.conn, b.reset)
	defer b.halfClosed.remove(b.client.conn)
	last := b.interrupt(b.target)
	if last.interrupted() {
		_, last.err = io.Copy(b.client.stream, answerReader{b})
	}
	return last
}

// An answerReader reads from a bridge's target for as long as it keeps sending.
type answerReader struct{ *bridge }

func (a answerReader) Read(p []byte) (int, error) {
	_ = a.target.conn.SetReadDeadline(time.Now().Add(a.limits.silence)) // the read reports a closed connection
	n, err := a.target.stream.Read(p)
	a.halfClosed.touch(a.client.conn)
	return n, err
}
