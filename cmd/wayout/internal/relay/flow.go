package relay

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// Most tunnels are idle, and there may be thousands. So a flow copies for a turn, which a read deadline ends,
// and then sleeps until its socket is readable. Asleep it has no goroutine, buffer or pipe. A read
// times out only once it needs the socket, so TLS and the like hold nothing back then.
//
// Waking has a price, so turns are short only in a crowd, and grow for a flow that keeps waking.
const (
	shortTurn = 4 * time.Millisecond
	longTurn  = time.Second
	crowd     = 40 // flows that are awake
)

var flowsAwake atomic.Int64

// A flow is one direction of a bridge.
type flow struct {
	from, to side
	source   io.Reader    // reads from
	observe  func([]byte) // as for copyStream
	err      error        // once it has ended; nil if from came to an end

	turn  time.Duration // the latest; zero before the first
	alarm func() bool   // set while it sleeps, to stop its wait; guarded by the bridge's mu
}

// broke reports whether the flow met a reset or a like failure. EPIPE is none:
// either the peer had ended cleanly, or the other flow has heard of the reset.
func (f *flow) broke() bool { return f.err != nil && !errors.Is(f.err, syscall.EPIPE) }

// interrupted reports whether the flow was stopped by a read deadline.
func (f *flow) interrupted() bool { return errors.Is(f.err, os.ErrDeadlineExceeded) }

// run copies until f sleeps or ends. The first flow to end sees the bridge to its end.
func (b *bridge) run(f *flow) {
	b.startTurn(f)
	for {
		flowsAwake.Add(1)
		f.err = copyStream(f.to.stream, f.source, f.observe)
		flowsAwake.Add(-1)
		switch b.endTurn(f) {
		case goOn:
			continue
		case endFirst:
			b.end(f)
		case endSecond:
			b.second <- f
		case sleep:
		}
		return
	}
}

func (b *bridge) startTurn(f *flow) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f.alarm != nil {
		f.alarm = nil
		b.takeStepBack(f)
	}
	if b.state != bothOpen {
		return
	}
	f.turn = min(max(2*f.turn, shortTurn), longTurn)
	turn := f.turn
	if flowsAwake.Load() < crowd {
		turn = longTurn
	}
	_ = f.from.conn.SetReadDeadline(time.Now().Add(turn)) // The read reports a closed connection.
}

// A move is what a flow does after a turn.
type move int

const (
	goOn move = iota
	sleep
	endFirst
	endSecond
)

func (b *bridge) endTurn(f *flow) move {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.state == stopping, b.state == oneEnded && !f.interrupted():
		return endSecond
	case b.state == oneEnded: // Its turn ran out just before the other ended.
		return goOn
	case !f.interrupted():
		b.state = oneEnded
		_ = f.to.conn.SetReadDeadline(time.Time{}) // The other flow stays awake from now on.
		b.wakeLocked()
		return endFirst
	}
	_ = f.from.conn.SetReadDeadline(time.Time{})
	alarm, err := socket.AfterReadable(f.from.conn, func() { b.run(f) })
	if err != nil {
		return goOn // with no end to its turn
	}
	f.alarm, f.err = alarm, nil
	b.takeStepBack(f)
	return sleep
}

// takeStepBack, called as a flow falls asleep and as it wakes, makes its sleep count as part of one long read.
func (b *bridge) takeStepBack(f *flow) {
	if f == &b.up {
		b.conn.steps.Add(^uint64(0))
	}
}

// wake has the flows that sleep read again. They would not notice that their connections have been closed.
func (b *bridge) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wakeLocked()
}

func (b *bridge) wakeLocked() {
	for _, f := range []*flow{&b.up, &b.down} {
		if f.alarm != nil && f.alarm() {
			go b.run(f)
		}
	}
}
