package inline

import (
	"slices"
	"sync"
	"time"
)

// sweepTime is how long an idle connection may stay open after its peer has closed it.
const sweepTime = time.Second

// A Pool keeps the idle connections of one route. It is safe for concurrent use.
type Pool struct {
	ToProxy     bool          // requests name their whole URL
	MaxIdle     int           // for all hosts together; zero for no limit
	IdleTimeout time.Duration // zero for none

	mu       sync.Mutex
	idle     []*conn // oldest first
	sweeping bool    // a sweep is due
	closing  bool    // CloseIdle has been called since the last request began
}

// take returns the latest of a host's idle connections, or nil.
func (p *Pool) take(host string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = false
	for i, c := range slices.Backward(p.idle) {
		if c.host == host {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (p *Pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		c.close()
		return
	}
	p.idle = append(p.idle, c)
	if p.MaxIdle > 0 && len(p.idle) > p.MaxIdle {
		p.idle[0].close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(sweepTime, p.sweep)
	}
}

// sweep closes the idle connections that are too old or no longer good, and comes again while any are left.
func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		stale := p.IdleTimeout > 0 && time.Since(c.idleSince) >= p.IdleTimeout || !c.peeker.IfQuiet(nil)
		if stale {
			c.close()
		}
		return stale
	})
	if p.sweeping = len(p.idle) > 0; p.sweeping {
		time.AfterFunc(sweepTime, p.sweep)
	}
}

// CloseIdle closes the idle connections, and those that fall idle before the next request.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle, p.closing = nil, true
}
