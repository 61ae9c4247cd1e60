package pac

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

// The limits on one call of a script. The package comment states them.
const (
	maxRunTime  = 2 * time.Second  // not counting look-ups
	maxCallTime = 10 * time.Second // with them
	maxDepth    = 1000             // of calls, and of nesting in the text
	maxGrowth   = 64 << 20         // bytes
	maxElements = 1 << 20          // in an array that a built-in function is given
)

// The limits on a script's text, which keep the cost of reading it in step with its size.
const (
	maxTokens     = 600_000 // see scanner.weight
	maxChain      = 50_000  // operators or "else if"s in a row
	maxExits      = 1 << 20 // the depths of all the statements such as return, added up
	maxRereads    = 3       // arrow functions in one another's parameters
	maxRegexpSize = 1 << 20 // see regexpSize
)

var (
	errBrackets = fmt.Errorf("its brackets nest more than %d deep", maxDepth)
	errNesting  = fmt.Errorf("it nests more than %d deep, or has more than %d operators in a row", maxDepth, maxChain)
	errTokens   = fmt.Errorf("it has more than %d words and signs, where a label, an arrow or a yield counts as many", maxTokens)
	errExits    = errors.New("it has too many statements such as return inside deeply nested blocks")
	errArrows   = fmt.Errorf("its arrow functions nest more than %d deep in one another's parameters", maxRereads)
	errRegexps  = fmt.Errorf("its regular expressions come to more than %d characters, where a count or a group is many", maxRegexpSize)
)

var (
	errTooDeep    = fmt.Errorf("its calls nest more than %d deep", maxDepth)
	errTooBig     = fmt.Errorf("it needs more than %d MiB of memory", maxGrowth>>20)
	errTooLong    = fmt.Errorf("it uses an array of more than %d elements", maxElements)
	errTooSlow    = fmt.Errorf("it is still looking up names after %v: %w", maxCallTime, context.DeadlineExceeded)
	errBacktracks = errors.New("a regular expression has too much to backtrack over")
)

// overtime returns the error for a call that has used up its running time.
func (e *engine) overtime() error {
	return fmt.Errorf("it ran for more than %v; look for an endless loop or a slow regular expression", e.timeLimit)
}

// watch waits for a call's outcome, waits for its look-ups, and holds it to the limits
// on time and memory. Go counts no memory by goroutine, so the measure is how much
// the process's heap grows while the script runs, which is usually for microseconds.
func (s *Script) watch(ctx context.Context, c *call, e *engine, last heap, done <-chan outcome) (string, error) {
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	var (
		start   = time.Now()
		waiting time.Duration // for look-ups
		grown   int64
	)
	check := func() error {
		now := readHeap()
		grown = max(0, grown+now.inUse-last.inUse)
		e.allocated += now.allocated - last.allocated
		last = now
		switch {
		case grown > maxGrowth:
			return errTooBig
		case time.Since(start)-waiting > e.timeLimit:
			return e.overtime()
		case time.Since(c.start) > maxCallTime:
			return errTooSlow
		}
		return ctx.Err()
	}
	for {
		select {
		case out := <-done:
			if err := check(); err != nil {
				return "", err
			}
			return out.text, out.err
		case <-ticker.C:
			if err := check(); err != nil {
				return "", err
			}
		case a := <-e.questions:
			if err := check(); err != nil {
				return "", err
			}
			asked := time.Now()
			if !s.waitInPlace(ctx, c, a) {
				return "", errCrowded
			}
			waiting += time.Since(asked)
			last = readHeap()
			e.answers <- c.read(a)
		}
	}
}

// A heap is a reading of the process's heap, in bytes.
type heap struct {
	inUse     int64
	allocated uint64 // since the process started
}

func readHeap() heap {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heap{int64(samples[0].Value.Uint64()), samples[1].Value.Uint64()} //nolint:gosec // No heap has 2^63 bytes.
}
