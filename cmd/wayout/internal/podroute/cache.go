package podroute

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	// An answer is fresh only briefly, since Services come and pods move. The cluster's DNS has a cache of its own.
	freshTime = time.Second

	// A look-up runs for lookUpTime, but requests wait only for its start: for less if they
	// have an earlier answer to go by, and hardly at all if the last look-up failed.
	lookUpTime = 3 * time.Second
	firstWait  = time.Second
	staleWait  = 250 * time.Millisecond
	downWait   = 100 * time.Millisecond

	maxNames     = 2048
	maxWhileDown = 32 // look-ups at once, since nobody waits for them to end
)

var errNoAnswer = errors.New("no answer in time")

// A cache shares look-ups among requests, and keeps each name's last answer for when the next fails.
type cache struct {
	lookUp func(ctx context.Context, name string) (record, error)

	mu      sync.Mutex
	entries map[string]*entry
	running int
	down    bool
}

// An entry is a cache's knowledge of one name.
type entry struct {
	last     record
	answered bool  // last is set
	err      error // of the last look-up
	expires  time.Time

	started time.Time
	done    chan struct{} // of the look-up that is running, or nil
}

func newCache(lookUp func(context.Context, string) (record, error)) *cache {
	return &cache{lookUp: lookUp, entries: map[string]*entry{}}
}

// get returns the best answer that can be had promptly. It fails only if the name has never had one.
func (c *cache) get(ctx context.Context, name string) (record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e == nil {
		c.makeRoom()
		e = &entry{err: errNoAnswer}
		c.entries[name] = e
	}
	if e.done == nil && !time.Now().Before(e.expires) && (!c.down || c.running < maxWhileDown) {
		e.started, e.done = time.Now(), make(chan struct{})
		c.running++
		go c.refresh(name, e)
	}
	if e.done != nil {
		c.await(ctx, e)
	}
	if e.answered {
		return e.last, nil
	}
	return record{}, e.err
}

// await gives up the lock while it waits for an entry's look-up.
func (c *cache) await(ctx context.Context, e *entry) {
	done, wait := e.done, firstWait
	if c.down {
		wait = downWait
	} else if e.answered {
		wait = staleWait
	}
	timer := time.NewTimer(time.Until(e.started.Add(wait)))
	defer timer.Stop()
	c.mu.Unlock()
	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	}
	c.mu.Lock()
	c.down = c.down || e.done == done && time.Since(e.started) >= firstWait
}

func (c *cache) refresh(name string, e *entry) {
	ctx, cancel := context.WithTimeout(context.Background(), lookUpTime)
	defer cancel()
	r, err := c.lookUp(ctx, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.err, c.down = err, err != nil; err == nil {
		e.last, e.answered, e.expires = r, true, time.Now().Add(freshTime)
	}
	close(e.done)
	e.done = nil
	c.running--
}

// expire has the next request look a name up again.
func (c *cache) expire(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil {
		e.expires = time.Time{}
	}
}

// makeRoom drops outside names first, so that a crawler cannot push out the cluster's.
func (c *cache) makeRoom() {
	if len(c.entries) < maxNames {
		return
	}
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return !e.last.found })
	maps.DeleteFunc(c.entries, func(string, *entry) bool { return len(c.entries) > maxNames*3/4 })
}
