package transport

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxylogin"
)

// A guardTest keeps the time of each try that its guard allows.
type guardTest struct {
	Guard
	start time.Time
	mu    sync.Mutex
	tries []time.Duration
}

func (g *guardTest) try(ctx context.Context, password string, verdict proxylogin.Verdict, after time.Duration) error {
	return g.account(url.UserPassword("alice", password)).Try(ctx, proxylogin.Basic, func() (proxylogin.Verdict, error) {
		g.mu.Lock()
		g.tries = append(g.tries, time.Since(g.start))
		g.mu.Unlock()
		time.Sleep(after)
		return verdict, nil
	})
}

// burst starts n tries, and returns a function that waits for them.
func (g *guardTest) burst(n int, verdict proxylogin.Verdict, after time.Duration) (wait func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() { _ = g.try(context.Background(), "old", verdict, after) })
	}
	synctest.Wait()
	return all.Wait
}

func newGuardTest(proven bool) *guardTest {
	g := &guardTest{start: time.Now()}
	if proven {
		g.burst(1, proxylogin.Accepted, 0)()
		g.tries = nil
	}
	return g
}

func TestGuardAllowsFiveFailuresInHalfAnHour(t *testing.T) {
	const s = time.Second
	for proven, first := range map[bool][]time.Duration{false: {0, 5 * s, 25 * s, 145 * s, 745 * s}, true: {0, 0, 0, 120 * s, 720 * s}} {
		synctest.Test(t, func(t *testing.T) {
			g := newGuardTest(proven)
			for range 3 * 3600 {
				g.burst(4, proxylogin.Rejected, 0)()
				time.Sleep(s)
			}
			if diff := cmp.Diff(first, g.tries[:5]); diff != "" {
				t.Errorf("proven %v: the first tries (-want +got):\n%s", proven, diff)
			}
			for i, at := range g.tries[5:] {
				if at-g.tries[i] < 30*time.Minute {
					t.Fatalf("proven %v: six failures within 30 minutes: %v", proven, g.tries[i:i+6])
				}
			}
			if err := g.try(t.Context(), "new", proxylogin.Accepted, 0); err != nil {
				t.Errorf("a new password: %v", err)
			}
			time.Sleep(30 * time.Minute)
			if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil {
				t.Errorf("once the proxy takes the password: %v", err)
			}
		})
	}
}

func TestGuardLimitsABurst(t *testing.T) {
	for name, tt := range map[string]struct {
		proven  bool
		verdict proxylogin.Verdict
		after   time.Duration
		want    int
	}{
		"wrong":                  {false, proxylogin.Rejected, time.Millisecond, 1},
		"wrong, at a slow proxy": {false, proxylogin.Rejected, 8 * time.Second, 5},
		"just changed":           {true, proxylogin.Rejected, time.Second, 3},
		"right":                  {false, proxylogin.Accepted, time.Millisecond, 50},
		"an outage":              {true, proxylogin.Unanswered, time.Second, 50},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := newGuardTest(tt.proven)
			g.burst(50, tt.verdict, tt.after)()
			if len(g.tries) != tt.want {
				t.Errorf("%s: %d tries, want %d", name, len(g.tries), tt.want)
			}
		})
	}
}

func TestSlowTargetsHoldOthersBriefly(t *testing.T) {
	for name, tt := range map[string]struct {
		proven      bool
		slow        int
		limit, want time.Duration
		err         error
	}{
		"untried":         {false, 1, time.Minute, time.Second, nil},
		"a caller leaves": {false, 1, time.Millisecond, time.Millisecond, context.DeadlineExceeded},
		"a turn is free":  {true, 2, time.Minute, 0, nil},
		"none is":         {true, 200, time.Minute, 2 * time.Second, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := newGuardTest(tt.proven)
			defer g.burst(tt.slow, proxylogin.Accepted, time.Hour)()
			ctx, cancel := context.WithTimeout(t.Context(), tt.limit)
			defer cancel()
			err := g.try(ctx, "old", proxylogin.Accepted, 0)
			if waited := time.Since(g.start); waited != tt.want || !errors.Is(err, tt.err) {
				t.Errorf("%s: waited %v, want %v: %v", name, waited, tt.want, err)
			}
		})
	}
}
