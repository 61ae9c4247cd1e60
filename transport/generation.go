package transport

import (
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/rules"
)

// maxPools bounds a generation under an Override or a ProxyAuth that keeps changing its answer.
const maxPools = 64

// A generation holds the connections made under one set of rules and roots.
// net/http reuses an HTTP/2 connection without asking for a route, so a change
// takes effect only by starting again with empty pools.
type generation struct {
	*Transport
	table *rules.Table
	tls   *tlsConfigs
	login *url.Userinfo // from Options.ProxyAuthFile
	names nameCache

	poolsMu sync.Mutex
	pools   map[poolKey]*pool
	full    atomic.Bool // pools has reached maxPools

	waiting atomic.Int64 // requests that have no response yet
	open    atomic.Int64 // pooled connections, and dials for them
}

// currentGeneration returns the generation for the present rules, and for the
// CA files as they were at most a second ago.
func (t *Transport) currentGeneration() *generation {
	for {
		g := t.generation.Load()
		if g != nil && !t.caFilesChanged(g.tls) && g.table == t.router.Table() && g.login == t.fileLogin() && !g.full.Load() {
			return g
		}
		t.replaceGeneration(g)
	}
}

// fileLogin returns the login that was last read from Options.ProxyAuthFile, or nil.
func (t *Transport) fileLogin() *url.Userinfo {
	if t.authFile == nil {
		return nil
	}
	return *t.authFile.Last()
}

// replaceGeneration starts a new generation, unless another goroutine has
// already replaced old.
func (t *Transport) replaceGeneration(old *generation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.generation.Load() != old {
		return
	}
	g := &generation{Transport: t, table: t.router.Table(), login: t.fileLogin(), pools: map[poolKey]*pool{}}
	g.tls = t.newTLSConfigs(g.table.Rules)
	t.generation.Store(g)
	if old != nil {
		old.drain(0)
	}
}

// acquire returns the current generation for one request, and keeps it from
// finishing its drain until release is called.
func (t *Transport) acquire() *generation {
	for {
		g := t.currentGeneration()
		g.waiting.Add(1)
		if t.generation.Load() == g {
			return g
		}
		g.release() // It was replaced meanwhile, and its drain may already have ended.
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

// closeIdle closes the idle connections of every pool. Closing a TLS connection
// can block, so it does that outside the lock.
func (g *generation) closeIdle() {
	g.poolsMu.Lock()
	pools := slices.Collect(maps.Values(g.pools))
	g.poolsMu.Unlock()
	for _, p := range pools {
		p.CloseIdleConnections()
		if p.inline != nil {
			p.inline.CloseIdle()
		}
	}
}
