package pac

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	lookupTimeout = 2 * time.Second
	nameLifetime  = 30 * time.Second
	maxNames      = 1024

	// ownAddresses stands for this machine in a look-up. No host has this name.
	ownAddresses = ""
)

// A nameCache shares look-ups between calls. It keeps failures too: behind a
// proxy, outside names often fail slowly.
type nameCache struct {
	resolver Resolver

	mu      sync.Mutex
	answers map[string]*answer
}

// An answer is the result of one look-up, once ready is closed.
type answer struct {
	ready   chan struct{}
	addrs   []netip.Addr
	expires time.Time
}

// lookUp returns a host's addresses, or nil if it has none or ctx ends first.
func (c *nameCache) lookUp(ctx context.Context, host string) []netip.Addr {
	c.mu.Lock()
	a := c.answers[host]
	if a == nil || time.Now().After(a.expires) {
		if c.answers == nil || len(c.answers) >= maxNames {
			c.answers = map[string]*answer{}
		}
		a = &answer{ready: make(chan struct{}), expires: time.Now().Add(nameLifetime)}
		c.answers[host] = a
		go c.resolve(host, a) //nolint:contextcheck,gosec // Other requests share the answer, so this one's end must not spoil it.
	}
	c.mu.Unlock()
	select {
	case <-a.ready:
		return a.addrs
	case <-ctx.Done():
		return nil
	}
}

// resolve fills in an answer.
func (c *nameCache) resolve(host string, a *answer) {
	defer close(a.ready)
	if host == ownAddresses {
		a.addrs = interfaceAddresses()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, _ := c.resolver.LookupNetIP(ctx, "ip", host) // A script sees any failure as a name with no address.
	for _, addr := range found {
		a.addrs = append(a.addrs, addr.Unmap())
	}
}

// interfaceAddresses returns the addresses of the interfaces that are running,
// without loopback and link-local ones. It asks the kernel, and sends no packet.
func interfaceAddresses() []netip.Addr {
	var own []netip.Addr
	interfaces, _ := net.Interfaces() // With none, myIpAddress gives loopback.
	for _, iface := range interfaces {
		if iface.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := iface.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				own = append(own, prefix.Addr())
			}
		}
	}
	return own
}
