package transport

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/proxy"
)

// maxPools bounds a generation under an Override that keeps changing its answer.
const maxPools = 64

// A generation holds the connections made under one set of rules and roots.
// net/http reuses an HTTP/2 connection without asking for a route, so a change
// takes effect only by starting again with empty pools.
type generation struct {
	*Transport
	rules *proxy.Rules
	trust *tlsSettings
	names nameCache

	adding sync.Mutex
	pools  atomic.Pointer[[]*pool] // replaced, never changed

	waiting atomic.Int64 // requests that have no response yet
	open    atomic.Int64 // pooled connections, and dials for them
}

// current returns the generation for the rules and files as they are now.
// fresh reads the files even if they were read within the last second.
func (t *Transport) current(fresh bool) *generation {
	for {
		g := t.generation.Load()
		if g != nil && !t.outdated(g.trust, fresh) && g.rules == t.router.Load() && len(*g.pools.Load()) < maxPools {
			return g
		}
		t.replace(g)
		fresh = fresh && g == nil
	}
}

func (t *Transport) replace(old *generation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.generation.Load() != old {
		return
	}
	g := &generation{Transport: t, rules: t.router.Load()}
	g.trust = t.newTrust(g.rules)
	g.pools.Store(new([]*pool))
	t.generation.Store(g)
	if old != nil {
		old.drain(0)
	}
}

// acquire is current for one request; the generation outlives it until release.
func (t *Transport) acquire(fresh bool) *generation {
	for {
		g := t.current(fresh)
		if g.waiting.Add(1); t.generation.Load() == g {
			return g
		}
		g.release() // its drain may already have ended
	}
}

func (g *generation) release() { g.waiting.Add(-1) }

// drain closes a replaced generation's connections as they fall idle. It polls
// on a timer, so that requests pay nothing to report their end.
func (g *generation) drain(waited time.Duration) {
	delay := min(max(waited/2, 10*time.Millisecond), time.Second)
	time.AfterFunc(delay, func() {
		// net/http counts a connection as idle just before it hands over a
		// response with no body, so give requests a second to get theirs.
		if g.waiting.Load() == 0 || waited >= time.Second {
			g.closeIdle()
		}
		if g.waiting.Load() > 0 || g.open.Load() > 0 {
			g.drain(waited + delay)
		}
	})
}

func (g *generation) closeIdle() {
	for _, p := range *g.pools.Load() {
		p.CloseIdleConnections()
	}
}
