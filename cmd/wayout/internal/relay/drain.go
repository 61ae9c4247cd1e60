package relay

import (
	"sync"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// straggleTime is how long a client that outlives the command has to finish, as
// ssh's ProxyCommand does if hang-ups are ignored.
const straggleTime = 200 * time.Millisecond

// A bridgeSet holds the bridges that are open.
type bridgeSet struct {
	mu   sync.Mutex
	open map[*bridge]bool
}

func (s *bridgeSet) add(b *bridge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[b] = true
}

func (s *bridgeSet) remove(b *bridge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, b)
}

// count returns how many bridges have a client that is still there, and how many
// have yet to deliver what a client sent before it left. Where the system cannot
// tell, a client is taken to have left.
func (s *bridgeSet) count() (held, undelivered int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for b := range s.open {
		if socket.PeerHeld(b.client.conn) {
			held++
		} else if !b.delivered.Load() {
			undelivered++
		}
	}
	return held, undelivered
}

// drain lets the bridges carry their clients' last bytes. A command can exit as
// soon as the system has taken them, which may be megabytes before the relay has.
func (r *Relay) drain() {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		held, undelivered := r.bridges.count()
		switch waited := time.Since(start); {
		case undelivered == 0 && (held == 0 || waited > straggleTime):
			return
		case undelivered > 0 && waited > r.limits.drain:
			r.log.Printf("%v after the command's end, %d of its tunnels had not finished sending, and were reset",
				r.limits.drain, undelivered)
			return
		}
	}
}
