package wayouttest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

// A traffic records how far clients got toward one server. Proxy.mu guards it.
type traffic struct {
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

// whyStuck gives the likely cause for a client that follows the variables, and came to the proxy.
func (t *traffic) whyStuck() string {
	if t.admitted {
		return "it may not trust the proxy's CA, which the variables do not carry; give it that CA"
	}
	return "it came without the proxy's password; have it use the whole of the proxy's URL"
}

// noteMistake records something for Check to report, once. The caller holds p.mu.
func (p *Proxy) noteMistake(format string, args ...any) {
	if mistake := fmt.Sprintf(format, args...); !slices.Contains(p.mistakes, mistake) {
		p.mistakes = append(p.mistakes, mistake)
	}
}

// noteBypass records that a client dialled a host for which it needs the proxy.
func (p *Proxy) noteBypass(host string) {
	var advice string
	switch {
	case p.setsEnvironment:
		advice = ", since it ignores the environment's variables or was not given them"
	case runningDispatcher() == nil && os.Getenv("HTTPS_PROXY") == p.URL():
		advice = ", or set Options.SetEnvironment if it follows the variables as http.DefaultClient does: t.Setenv is too late for that"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteMistake("a client went around the proxy, and dialled %s; build it with the proxy's settings%s", host, advice)
}

// noteFollower records that net/http routed a client by the variables, which this proxy's test does not allow.
func (p *Proxy) noteFollower(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteMistake("%s asked for %s; build it with the proxy's settings, or set Options.SetEnvironment if its pod has the variables",
		p.followers.subject, host)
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
	for _, kind := range []*clients{&p.others, &p.followers} {
		for name, server := range kind.servers {
			if server.reached {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Check returns nil if exactly these servers have had a request through the proxy,
// no client has gone around it, and it has refused no host. Otherwise its error has
// a line for each problem, with the likely cause. A client that follows the
// environment's variables passes only with [Options.SetEnvironment].
//
// It covers what has happened so far, so wait for the program's clients first.
// A client that lacks the password or the CA shows only if no other client reached
// the same server, so check each client's error too.
func (p *Proxy) Check(names ...string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var problems []error
	for _, mistake := range p.mistakes {
		problems = append(problems, errors.New("wayouttest: "+mistake))
	}
	var stuck []string // the servers that followers of the variables tried in vain
	for _, name := range slices.Sorted(maps.Keys(p.followers.servers)) {
		if server := p.followers.servers[name]; !server.reached && (server.admitted || server.challenged) {
			stuck = append(stuck, name)
			problems = append(problems, fmt.Errorf("wayouttest: %s did not reach %s: %s", p.followers.subject, name, server.whyStuck()))
		}
	}
	reached := p.hosts()
	for _, name := range names {
		if !slices.Contains(reached, name) && !slices.Contains(stuck, name) {
			why := p.others.servers[name].whyNotReached()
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
