package wayouttest

import (
	"errors"
	"fmt"
	"slices"
)

// A traffic records how far clients got toward one server. Proxy.mu guards it.
type traffic struct {
	name       string
	challenged bool // the proxy answered 407
	admitted   bool // the proxy connected a client
	reached    bool // the handler got a request
}

// whyNotReached gives the likely cause. t is nil for a name that was never served.
func (t *traffic) whyNotReached() string {
	switch {
	case t == nil:
		return "Serve was not called with that name"
	case t.admitted:
		return "a client connected but sent no request; it may not trust the proxy's CA"
	case t.challenged:
		return "a client came without the proxy's password"
	}
	return "no client asked the proxy for it"
}

// noteMistake records something for Check to report, once. The caller holds p.mu.
func (p *Proxy) noteMistake(format, address string) {
	if mistake := fmt.Sprintf(format, address); !slices.Contains(p.mistakes, mistake) {
		p.mistakes = append(p.mistakes, mistake)
	}
}

// noteBypass records that a client dialled a host for which it needs the proxy.
func (p *Proxy) noteBypass(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteMistake("a client went around the proxy, and dialled %s; build it with the proxy's settings", host)
}

// Hosts returns the sorted names of the servers that have had a request through
// the proxy, as [Proxy.Serve] was given them.
func (p *Proxy) Hosts() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hosts()
}

func (p *Proxy) hosts() []string {
	var names []string
	for name, server := range p.servers {
		if server.reached {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Check returns nil if exactly these servers have had a request through the proxy,
// no client has gone around it, and it has refused no host. Otherwise its error has
// a line for each problem, with the likely cause.
//
// It covers what has happened so far, so wait for the program's clients first.
func (p *Proxy) Check(names ...string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var problems []error
	for _, mistake := range p.mistakes {
		problems = append(problems, errors.New("wayouttest: "+mistake))
	}
	reached := p.hosts()
	for _, name := range names {
		if !slices.Contains(reached, name) {
			why := p.servers[name].whyNotReached()
			problems = append(problems, fmt.Errorf("wayouttest: %s was not reached through the proxy: %s", name, why))
		}
	}
	for _, name := range reached {
		if !slices.Contains(names, name) {
			problems = append(problems, fmt.Errorf("wayouttest: %s was reached through the proxy, but was not expected", name))
		}
	}
	return errors.Join(problems...)
}
