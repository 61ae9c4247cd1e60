package guard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxylogin"
)

func TestAReplicaFailsOnceAndThenPauses(t *testing.T) {
	const m = time.Minute
	for name, proven := range map[string]bool{"proven": true, "new": false} {
		eachGuard(t, name, proven, func(t *testing.T, g *guardTest) {
			g.replicated = true
			for time.Since(g.start) < 30*m {
				g.burst(3, proxylogin.Rejected, 0)()
				time.Sleep(15*time.Second - time.Since(g.start)%(15*time.Second))
			}
			if diff := cmp.Diff([]time.Duration{0, m, 5 * m, 15 * m, 25 * m}, g.tries); diff != "" {
				t.Errorf("the times of the tries (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAReplicaBlamesATargetOnlyIfItNeverWorked(t *testing.T) {
	for name, c := range map[string]struct {
		failsAt, next Place
		heldBack      bool
	}{
		"one that worked": {failsAt: usual, next: numbered(1), heldBack: true},
		"a new one":       {failsAt: numbered(1), next: usual},
		"a new one again": {failsAt: numbered(1), next: numbered(1), heldBack: true},
	} {
		eachGuard(t, name, true, func(t *testing.T, g *guardTest) {
			g.replicated = true
			_ = g.tryAt(t.Context(), c.failsAt, "old", proxylogin.Rejected, 0)
			if err := g.guard(c.next, "old").HeldBack(); (err != nil) != c.heldBack {
				t.Errorf("got %v, want held back: %t", err, c.heldBack)
			}
			g.guard(c.next, "old").Forgive()
			if err := g.guard(c.next, "old").HeldBack(); err != nil {
				t.Errorf("once forgiven: %v", err)
			}
		})
	}
}

func TestAReplicaSendsOnePasswordAtATime(t *testing.T) {
	for name, c := range map[string]struct {
		verdictTime time.Duration
		want        int
	}{
		"a quick rejection":          {100 * time.Millisecond, 1},
		"a slow one, with its check": {3 * time.Second, 2},
	} {
		eachGuard(t, name, true, func(t *testing.T, g *guardTest) {
			g.replicated, g.store = true, nil // A pod has one process at a time.
			g.checksGet(proxylogin.Rejected, c.verdictTime)
			g.burst(20, proxylogin.Rejected, c.verdictTime)()
			if got := g.count(); got != c.want {
				t.Errorf("got %d tries, want %d", got, c.want)
			}
		})
	}
}

func TestATargetHasWorkedThoughALaterTryOvertookIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		early := try{Place: numbered(1), At: time.Now()}
		time.Sleep(time.Millisecond)
		h := history{replicated: true}
		h.pass(try{Place: usual, At: time.Now()}, true)
		h.pass(early, true)
		h.fail(try{Place: early.Place, At: time.Now()})
		if !h.heldBack(usual) {
			t.Error("a rejection for a target that has worked is blamed on the target")
		}
	})
}
