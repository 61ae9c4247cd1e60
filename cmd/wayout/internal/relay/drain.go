package relay

import (
	"bufio"
	"net"
	"net/http"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

const (
	// straggleTime is how long a client that outlives the command has to finish, as
	// ssh's ProxyCommand does if hang-ups are ignored.
	straggleTime = 200 * time.Millisecond

	// connectTime is how long a request may wait for its connection once its client has
	// given up. Delivered much later, it could repeat or undo what the client has done since.
	connectTime = 2 * time.Second
)

// A delivery follows a client's bytes on their way to its target. It only looks
// when asked, so a connection that nobody waits for pays nothing.
type delivery struct {
	client *clientConn
	steps  uint64
	moved  time.Time // when steps was last seen to change
}

// A deliveryState says what a client's last bytes are waiting for.
type deliveryState int

const (
	sent     deliveryState = iota // Nothing: they have left this machine.
	backedUp                      // The target has yet to take them.
	awaited                       // The target is not connected, or the client has not ended.
)

// look returns the state, and for how long no byte has been seen to move.
func (d *delivery) look(now time.Time) (state deliveryState, still time.Duration) {
	delivered, target, steps := d.client.delivered.Load(), d.client.target.Load(), d.client.steps.Load()
	var queue socket.Queue
	if target != nil {
		queue = socket.QueueOf(*target)
	}
	if all := steps + queue.Acknowledged; all != d.steps || d.moved.IsZero() {
		d.steps, d.moved = all, now
	}
	switch {
	case delivered && queue.Unsent == 0:
		state = sent
	case target != nil && (queue.Unsent > 0 || steps%2 == 0):
		state = backedUp
	default:
		state = awaited
	}
	return state, now.Sub(d.moved)
}

// A departure tells whether a plain request has lost its client. One that has only
// half-closed still wants its answer, and one that has closed wants its request sent.
type departure struct {
	*Relay
	delivery
	fetches bool // the request brings the server nothing, so it is for its answer alone
	waited  bool // the client stayed for an answer, so if it leaves it has given up
}

func (d *departure) check() (left bool) {
	conn := d.client.conn
	if !socket.Connected(conn) {
		return true
	}
	unsent := !d.client.delivered.Load()
	if !mayHaveLeft(conn) && (!unsent || !socket.PeerClosed(conn)) {
		d.waited = true
		return false
	}
	state, still := d.look(time.Now())
	return still > d.limits.silence ||
		socket.PeerClosed(conn) && (state == sent || state == awaited && (d.waited || d.fetches) && still > connectTime)
}

// mayHaveLeft reports whether a client has finished sending, and is not known to be still there.
func mayHaveLeft(conn net.Conn) bool { return socket.AtEnd(conn) && !socket.PeerHeld(conn) }

// hasClosed reports whether a client is known to have closed or reset its connection. A write turns the first into the second.
func hasClosed(conn net.Conn) bool { return socket.PeerClosed(conn) || !socket.Connected(conn) }

// fetches reports whether a request brings the server nothing.
func fetches(req *http.Request) bool {
	return req.ContentLength == 0 && (req.Method == http.MethodGet || req.Method == http.MethodHead)
}

// dropPipelined reads the requests that a client which has left sent behind the one in hand, for any that is a loss.
func (r *Relay) dropPipelined(c *clientConn, in *bufio.Reader) {
	for {
		c.takeBack(in)
		req, next, err := c.readRequest()
		if err != nil {
			return
		}
		if in = next; !fetches(req) {
			r.lose("the client left with a request for " + req.URL.Host + " waiting behind another")
			return
		}
	}
}

// lose records that a client believes that its bytes were sent, and they were not.
func (r *Relay) lose(why string) {
	r.lost.Store(true)
	r.log.Print("an upload was cut short after its client had sent it: ", why)
}

// awaitAccepted returns once every client that has connected so far is listed. They are
// accepted in order, so that is when the relay hangs up on one more.
func (r *Relay) awaitAccepted() {
	if r.closing.Load() {
		return
	}
	if conn, err := net.DialTimeout("tcp", r.addr, drainTime); err == nil {
		defer conn.Close()
		_ = socket.CloseWrite(conn) // The read reports a failure.
		_ = conn.SetReadDeadline(time.Now().Add(drainTime))
		_, _ = conn.Read(make([]byte, 1))
	}
}

// drain waits while the clients' last bytes move. A command can exit as soon as
// the system has taken them, which may be megabytes before the relay has.
func (r *Relay) drain() {
	r.awaitAccepted()
	deliveries := map[*clientConn]*delivery{}
	for start := time.Now(); ; time.Sleep(min(time.Millisecond+time.Since(start)/10, 100*time.Millisecond)) {
		waiting, stalled := false, false
		for _, c := range r.openClients() {
			if socket.PeerHeld(c.conn) { // It will see a reset, and so knows.
				waiting = waiting || time.Since(start) < straggleTime
				continue
			}
			if deliveries[c] == nil {
				deliveries[c] = &delivery{client: c}
			}
			unconnected, giveUp := c.target.Load() == nil, c.giveUp.Load()
			switch state, still := deliveries[c].look(r.now()); {
			case state == backedUp && still > r.limits.silence:
				stalled = true
			case state == backedUp, state == awaited && still < connectTime:
				waiting = true
			case unconnected && hasClosed(c.conn): // Its last request is yet to be read, or connected.
				waiting = true
			case state == sent && giveUp != nil && hasClosed(c.conn): // Nobody wants the answer, and more requests may be behind it.
				(*giveUp)()
				waiting = true
			}
		}
		if !waiting {
			if stalled {
				r.lose("the server took nothing for " + r.limits.silence.String())
			}
			return
		}
	}
}
