package pac

import (
	"context"
	"net/netip"
	"sync"
	"time"
)

const (
	lookupWait    = 2 * time.Second // before a script goes on as if the name had no address
	lookupTimeout = 8 * time.Second // long enough for a resolver to give up on a dead server and ask the next
	nameLifetime  = 30 * time.Second
	ownLifetime   = time.Second // of this machine's addresses, which a VPN changes
	maxNames      = 1024

	// ownAddresses stands for this machine in a look-up. No host has this name.
	ownAddresses = ""
)

// A nameCache shares look-ups between calls. It keeps failures too: behind a
// proxy, outside names often fail slowly.
type nameCache struct {
	resolver Resolver
	own      func() []netip.Addr

	mu      sync.Mutex
	answers map[string]*answer
}

// An answer is the result of one look-up, once ready is closed.
type answer struct {
	host    string
	ready   chan struct{}
	addrs   []netip.Addr
	due     time.Time // when a script stops waiting for it
	expires time.Time
}

func (a *answer) isReady() bool {
	select {
	case <-a.ready:
		return true
	default:
		return false
	}
}

// wait waits until the answer is ready, or ctx ends or, unless the caller is patient, the answer is overdue.
func (a *answer) wait(ctx context.Context, patient bool) {
	var overdue <-chan time.Time
	if !patient {
		overdue = time.After(time.Until(a.due))
	}
	select {
	case <-a.ready:
	case <-overdue:
	case <-ctx.Done():
	}
}

// lookUp returns the answer for a host, which may not be ready.
func (c *nameCache) lookUp(host string) *answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, old := time.Now(), c.answers[host]
	if old != nil && now.Before(old.expires) {
		return old
	}
	if c.answers == nil || len(c.answers) >= maxNames {
		c.answers = map[string]*answer{}
	}
	a := &answer{host: host, ready: make(chan struct{}), due: now.Add(lookupWait), expires: now.Add(nameLifetime)}
	c.answers[host] = a
	if host == ownAddresses {
		a.addrs, a.expires = c.own(), now.Add(ownLifetime)
		close(a.ready)
		return a
	}
	if old != nil && old.isReady() && len(old.addrs) > 0 { // A name that had an address is worth the wait.
		a.due = now.Add(lookupTimeout)
	}
	go c.resolve(a)
	return a
}

// resolve fills in an answer. Requests share it, so it takes the context of none.
func (c *nameCache) resolve(a *answer) {
	defer close(a.ready)
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, _ := c.resolver.LookupNetIP(ctx, "ip", a.host) // A script sees any failure as a name with no address.
	for _, addr := range found {
		a.addrs = append(a.addrs, addr.Unmap())
	}
}
