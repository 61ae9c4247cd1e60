package webhook

import (
	"context"
	"net"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// An API server does not prove who it is, so any pod can call the webhook. What
// tells callers apart is their address: a peer. Lanes and rooms bound what all
// calls cost together, in a way that lets no peer shut out another.

func peerOf(address string) string {
	host, _, _ := net.SplitHostPort(address) // it is a connection's
	return host
}

// A lane lets a few reviews be worked on at once. Each peer first queues for its
// own share, so one that sends a thousand is not a thousand ahead of the others.
type lane struct {
	turns *semaphore.Weighted
	share int64

	mu    sync.Mutex
	peers map[string]*peerQueue
}

type peerQueue struct {
	turns   *semaphore.Weighted
	callers int
}

func newLane(turns, share int64) *lane {
	return &lane{turns: semaphore.NewWeighted(turns), share: share, peers: map[string]*peerQueue{}}
}

// run calls work when its turn comes, unless ctx ends first.
func (l *lane) run(ctx context.Context, peer string, work func()) error {
	own := l.count(peer, +1)
	defer l.count(peer, -1)
	for _, turns := range []*semaphore.Weighted{own, l.turns} {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turns.Release(1)
	}
	work()
	return nil
}

// count notes that a peer's caller comes or goes, and returns that peer's turns.
func (l *lane) count(peer string, change int) *semaphore.Weighted {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.peers[peer]
	if queue == nil {
		queue = &peerQueue{turns: semaphore.NewWeighted(l.share)}
		l.peers[peer] = queue
	}
	queue.callers += change
	if queue.callers == 0 {
		delete(l.peers, peer)
	}
	return queue.turns
}

// A room bounds what callers hold while they may stall: connections, or bytes.
// A newcomer never waits, since those that stall would keep it out. Instead,
// the peer that holds the most loses what has been still for the longest.
type room[K comparable] struct {
	capacity int

	mu      sync.Mutex
	holders []holder[K] // in the order of their last put
}

type holder[K comparable] struct {
	key   K
	peer  string
	size  int
	evict func() // it must not block, and is never called after remove
}

// put adds a holder, or replaces the one with its key.
func (r *room[K]) put(h holder[K]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders = append(r.without(h.key), h)
	for {
		total, byPeer := 0, map[string]int{}
		for _, h := range r.holders {
			total += h.size
			byPeer[h.peer] += h.size
		}
		if total <= r.capacity {
			return
		}
		// Of equals, MaxFunc returns the first.
		loser := slices.MaxFunc(r.holders, func(a, b holder[K]) int { return byPeer[a.peer] - byPeer[b.peer] })
		r.holders = r.without(loser.key)
		loser.evict()
	}
}

func (r *room[K]) remove(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders = r.without(key)
}

func (r *room[K]) without(key K) []holder[K] {
	return slices.DeleteFunc(r.holders, func(h holder[K]) bool { return h.key == key })
}
