package pac

import (
	"context"
	"errors"
	"net/netip"
	"time"
)

const (
	maxBusy    = 64 // engines in use at once; further calls wait
	maxWaiting = 32 // of those, the most that wait for a look-up, so that silent DNS leaves the rest free
)

// errCrowded ends a run that has to wait for a look-up, and may not keep its engine meanwhile.
var errCrowded = errors.New("too many calls are waiting for look-ups")

// A call is some work for an engine, which may take several runs.
type call struct {
	program *program
	work    func(*engine) (string, error)
	patient bool // it waits for a look-up to end, even if that is overdue

	start   time.Time
	known   []*answer // the look-ups that it has waited for, which the cache may have dropped by its next run
	guessed bool      // the script was told that a name has no address, while the look-up went on
	inputs  inputs    // of the run that gave its result
}

// read returns what the script is told of an answer.
func (c *call) read(a *answer) []netip.Addr {
	if !a.isReady() {
		c.guessed = true
		return nil
	}
	return a.addrs
}

// do runs a call as often as it takes, within the limits.
func (s *Script) do(ctx context.Context, c *call) (string, error) {
	c.start = time.Now()
	for grew := false; ; {
		text, err := s.runOnce(ctx, c)
		switch {
		case errors.Is(err, errCrowded):
			c.known[len(c.known)-1].wait(ctx, c.patient)
		case errors.Is(err, errTooBig) && !grew: // It may have been the rest of the process that grew.
			grew = true
		default:
			return text, err
		}
	}
}

// waitInPlace waits for an answer while the call keeps its engine, or reports that too many do so.
func (s *Script) waitInPlace(ctx context.Context, c *call, a *answer) bool {
	if !c.patient && !time.Now().Before(a.due) {
		return true
	}
	c.known = append(c.known, a)
	select {
	case s.waiting <- struct{}{}:
		a.wait(ctx, c.patient)
		<-s.waiting
		return true
	default:
		return false
	}
}

// runOnce does a call's work on an engine. The work has its own goroutine, so that
// the caller can leave one that is stuck in a built-in function.
func (s *Script) runOnce(ctx context.Context, c *call) (string, error) {
	select {
	case s.busy <- struct{}{}:
		defer func() { <-s.busy }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	var e *engine
	select {
	case e = <-c.program.idle:
	default:
	}
	if e == nil || e.atStart.expired() {
		e = newEngine(s.options.now)
	}
	e.timeLimit, e.names, e.known = s.options.timeLimit, &s.names, c.known
	before := readHeap()
	done := make(chan outcome, 1)
	go func() { done <- e.run(c.program, c.work) }()
	text, err := s.watch(ctx, c, e, before, done)
	if err != nil {
		e.vm.Interrupt(err)
		close(e.stopped)
		return "", err
	}
	c.inputs = e.inputs
	// An engine retires before what the script keeps between calls can grow large, and
	// if its variables may hold a guess.
	if e.allocated < maxGrowth/4 && !c.guessed {
		select {
		case c.program.idle <- e:
		default:
		}
	}
	return text, nil
}
