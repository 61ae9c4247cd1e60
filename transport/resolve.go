package transport

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/hostport"
)

const (
	nameLifetime = 10 * time.Second
	maxNames     = 1024
)

// A nameCache holds the answers of Options.Resolver, so that a request on an
// open connection needs no look-up. It keeps failures too: behind a proxy,
// outside names often fail slowly.
type nameCache struct {
	mu      sync.Mutex
	answers map[string]answer
}

// An answer is the result of one look-up. A failed one has no addresses.
type answer struct {
	addrs   []netip.Addr
	expires time.Time
}

// resolve turns r direct if its host is a name whose addresses are all listed.
func (g *generation) resolve(ctx context.Context, r *route) error {
	host := r.url.Hostname()
	if _, err := netip.ParseAddr(host); err == nil {
		return nil
	}
	addrs := g.lookup(ctx, host)
	if ctx.Err() != nil {
		return r.fail(StageResolve, contextError(ctx))
	}
	if decision := r.rules.RouteResolved(r.url, addrs); decision.Direct() {
		r.decision, r.addrs = decision, addrs
	}
	return nil
}

// lookup returns a host's addresses, or nil if it does not resolve in time.
func (g *generation) lookup(ctx context.Context, host string) []netip.Addr {
	c := &g.names
	c.mu.Lock()
	known := c.answers[host]
	c.mu.Unlock()
	if time.Now().Before(known.expires) {
		return known.addrs
	}

	limited, cancel := context.WithTimeout(ctx, g.options.DialTimeout/2)
	defer cancel()
	ascii, _ := hostport.ASCIIName(host)
	var addrs []netip.Addr
	if found, err := g.options.Resolver.LookupNetIP(limited, "ip", ascii); err == nil {
		for _, addr := range found {
			addrs = append(addrs, addr.Unmap())
		}
	}
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.answers == nil || len(c.answers) >= maxNames {
			c.answers = map[string]answer{}
		}
		c.answers[host] = answer{addrs, time.Now().Add(nameLifetime)}
	}
	return addrs
}
