package podroute

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHowLongARequestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var silent atomic.Bool
		var lookUps atomic.Int64
		c := newCache(func(ctx context.Context, _ string) (record, error) {
			if lookUps.Add(1); silent.Load() {
				<-ctx.Done()
			}
			return record{found: true}, ctx.Err()
		})
		for i, step := range []struct {
			after   time.Duration
			silent  bool
			name    string
			found   bool
			wait    time.Duration
			lookUps int64
		}{
			{0, false, "web", true, 0, 1},
			{0, false, "web", true, 0, 1},
			{freshTime, true, "web", true, staleWait, 2},
			{0, true, "web", true, 0, 2},
			{0, true, "first", false, firstWait, 3},
			{0, true, "second", false, downWait, 4},
			{0, true, "second", false, 0, 4},
			{time.Hour, true, "web", true, downWait, 5},
			{0, false, "third", true, 0, 6},
		} {
			time.Sleep(step.after)
			silent.Store(step.silent)
			start := time.Now()
			r, _ := c.get(t.Context(), step.name)
			if r.found != step.found || time.Since(start) != step.wait || lookUps.Load() != step.lookUps {
				t.Errorf("step %d: found %v after %v and %d look-ups", i, r.found, time.Since(start), lookUps.Load())
			}
		}
		time.Sleep(lookUpTime)
	})
}

func TestCacheIsBoundedAndKeepsTheClustersNames(t *testing.T) {
	c := newCache(func(_ context.Context, name string) (record, error) {
		return record{found: !strings.Contains(name, ".")}, nil
	})
	_, _ = c.get(t.Context(), "web")
	for _, suffix := range []string{".test", ""} {
		for i := range 2 * maxNames {
			_, _ = c.get(t.Context(), fmt.Sprint("n", i, suffix))
		}
		if len(c.entries) > maxNames || suffix != "" && c.entries["web"] == nil {
			t.Errorf("with %q: %d entries, and web has %v", suffix, len(c.entries), c.entries["web"])
		}
	}
}
