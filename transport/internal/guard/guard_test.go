package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/rules"
)

// A guardTest keeps the time of each try that its guard allows.
type guardTest struct {
	start  time.Time
	router *rules.Router
	store  *memoryStore // if set, each login is that of a new process
	check  func()       // nil for a proxy at which a check shows nothing

	replicated bool

	mu    sync.Mutex
	tries []time.Duration
}

type memoryStore struct {
	sync.Mutex
	data map[[sha256.Size]byte][]byte
}

func (s *memoryStore) Update(id [sha256.Size]byte, change func([]byte) []byte) {
	s.Lock()
	defer s.Unlock()
	if data := change(s.data[id]); data != nil {
		s.data[id] = data
	}
}

var usual = Place{"proxy.test:3128", "cloud.test:443"}

func numbered(i int) Place { return Place{usual.Proxy, fmt.Sprint("host", i, ".test:443")} }

func (g *guardTest) guard(place Place, password string) *Guard {
	options := Options{Place: place, User: url.UserPassword("alice", password), Router: g.router, Replicated: g.replicated}
	if place.Target != proxylogin.CheckTarget {
		options.Check = func() {
			if g.check != nil {
				g.check()
			}
		}
	}
	if g.store == nil {
		return New(options)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	Forget()
	options.Store = g.store
	return New(options)
}

func (g *guardTest) tryAt(ctx context.Context, place Place, password string, verdict proxylogin.Verdict, after time.Duration) error {
	return g.guard(place, password).Try(ctx, proxylogin.Basic, func() (proxylogin.Verdict, error) {
		g.mu.Lock()
		g.tries = append(g.tries, time.Since(g.start))
		g.mu.Unlock()
		time.Sleep(after)
		return verdict, nil
	})
}

func (g *guardTest) try(ctx context.Context, password string, verdict proxylogin.Verdict, after time.Duration) error {
	return g.tryAt(ctx, usual, password, verdict, after)
}

// count returns the number of tries, those of checks included.
func (g *guardTest) count() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.tries)
}

// checksGet sets what comes of each check.
func (g *guardTest) checksGet(verdict proxylogin.Verdict, after time.Duration) {
	g.check = func() {
		_ = g.tryAt(context.Background(), Place{usual.Proxy, proxylogin.CheckTarget}, "old", verdict, after)
	}
}

// burstAt starts n tries, and returns a function that waits for them.
func (g *guardTest) burstAt(n int, place func(int) Place, verdict proxylogin.Verdict, after time.Duration) (wait func()) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { _ = g.tryAt(context.Background(), place(i), "old", verdict, after) })
	}
	synctest.Wait()
	return all.Wait
}

func always(int) Place { return usual }

func (g *guardTest) burst(n int, verdict proxylogin.Verdict, after time.Duration) (wait func()) {
	return g.burstAt(n, always, verdict, after)
}

// eachGuard runs a test in one process, and with a process for each login.
func eachGuard(t *testing.T, name string, proven bool, test func(*testing.T, *guardTest)) {
	for way, store := range map[string]*memoryStore{"one process": nil, "many": {data: map[[sha256.Size]byte][]byte{}}} {
		t.Run(name+"/"+way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				Forget()
				g := &guardTest{router: new(rules.Router), store: store}
				if proven {
					g.burst(1, proxylogin.Accepted, 0)()
				}
				g.start, g.tries = time.Now(), nil
				test(t, g)
				time.Sleep(time.Minute) // for the last check
			})
		})
	}
}

func TestGuardAllowsFiveFailuresInHalfAnHour(t *testing.T) {
	const s = time.Second
	for proven, first := range map[bool][]time.Duration{
		false: {0, 5 * s, 25 * s, 145 * s, 745 * s},
		true:  {0, 0, 20 * s, 120 * s, 720 * s},
	} {
		eachGuard(t, fmt.Sprint(proven), proven, func(t *testing.T, g *guardTest) {
			for range 3 * 3600 {
				_ = g.try(t.Context(), "old", proxylogin.Rejected, 0)
				_ = g.try(t.Context(), "old", proxylogin.Rejected, 0)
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
		place   func(int) Place
		verdict proxylogin.Verdict
		after   time.Duration
		want    int
	}{
		"wrong":                          {false, always, proxylogin.Rejected, time.Millisecond, 1},
		"wrong, for many targets":        {false, numbered, proxylogin.Rejected, time.Millisecond, 2},
		"wrong, at a slow proxy":         {false, numbered, proxylogin.Rejected, 8 * time.Second, 4},
		"just changed":                   {true, always, proxylogin.Rejected, time.Millisecond, 2},
		"just changed, at a slow proxy":  {true, always, proxylogin.Rejected, 8 * time.Second, 4},
		"the same, and for many targets": {true, numbered, proxylogin.Rejected, 8 * time.Second, 4},
	} {
		eachGuard(t, name, tt.proven, func(t *testing.T, g *guardTest) {
			g.checksGet(tt.verdict, tt.after)
			g.burstAt(12, tt.place, tt.verdict, tt.after)()
			time.Sleep(time.Minute)
			if n := g.count(); n == 0 || n > tt.want {
				t.Errorf("%d tries, want at most %d", n, tt.want)
			}
			if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil {
				t.Errorf("a minute after the outage: %v", err)
			}
		})
	}
}

func TestGuardLetsABurstThrough(t *testing.T) {
	for name, tt := range map[string]struct {
		proven  bool
		verdict proxylogin.Verdict
		limit   time.Duration
	}{
		"right":     {false, proxylogin.Accepted, 2 * pollInterval},
		"an outage": {true, proxylogin.Unanswered, blindVerdict + 2*pollInterval},
	} {
		eachGuard(t, name, tt.proven, func(t *testing.T, g *guardTest) {
			g.burst(50, tt.verdict, time.Millisecond)()
			if took := time.Since(g.start); len(g.tries) != 50 || took > tt.limit {
				t.Errorf("%d tries in %v", len(g.tries), took)
			}
		})
	}
}

func TestSlowTargetsHoldNobodyUp(t *testing.T) {
	for name, tt := range map[string]struct {
		proven  bool
		verdict proxylogin.Verdict
		after   time.Duration
	}{
		"slow":                  {true, proxylogin.Accepted, time.Hour},
		"slow, and untried":     {false, proxylogin.Accepted, time.Hour},
		"abandoned":             {true, proxylogin.Unanswered, time.Second},
		"abandoned and untried": {false, proxylogin.Unanswered, time.Second},
	} {
		eachGuard(t, name, tt.proven, func(t *testing.T, g *guardTest) {
			g.checksGet(proxylogin.Accepted, time.Millisecond)
			defer g.burstAt(30, numbered, tt.verdict, tt.after)()
			for _, limit := range []time.Duration{patience + 3*pollInterval, 3 * pollInterval} {
				start := time.Now()
				if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil || time.Since(start) > limit {
					t.Errorf("waited %v, want at most %v: %v", time.Since(start), limit, err)
				}
				time.Sleep(2 * time.Second)
			}
		})
	}
}

func TestAWaitingCallerCanLeave(t *testing.T) {
	eachGuard(t, "", false, func(t *testing.T, g *guardTest) {
		defer g.burst(1, proxylogin.Accepted, time.Hour)()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		err := g.try(ctx, "old", proxylogin.Accepted, 0)
		if waited := time.Since(g.start); waited != time.Millisecond || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("waited %v: %v", waited, err)
		}
	})
}

func TestCallersWhoLeaveBeforeTheRejectionAreCounted(t *testing.T) {
	eachGuard(t, "", false, func(t *testing.T, g *guardTest) {
		g.checksGet(proxylogin.Rejected, 3*time.Second)
		for time.Since(g.start) < 29*time.Minute {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_ = g.try(ctx, "old", proxylogin.Unanswered, time.Second)
			cancel()
			time.Sleep(time.Second)
		}
		if n := g.count(); n != maxFailures {
			t.Errorf("%d tries", n)
		}
	})
}

func TestADeniedTargetHoldsBackNoOther(t *testing.T) {
	eachGuard(t, "", true, func(t *testing.T, g *guardTest) {
		for range 25 * 60 {
			_ = g.tryAt(t.Context(), numbered(0), "old", proxylogin.Rejected, 0)
			time.Sleep(time.Second)
		}
		if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil {
			t.Error(err)
		}
	})
}

func TestDeniedTargetsHoldBackNoOther(t *testing.T) {
	for name, tt := range map[string]struct {
		check proxylogin.Verdict
		next  Place
	}{
		"a new target": {proxylogin.Accepted, numbered(9)},
		"one that has worked, if a check shows nothing": {proxylogin.Unused, usual},
	} {
		for _, rounds := range []int{2, 3, 25 * 60} {
			eachGuard(t, fmt.Sprint(name, "/", rounds), true, func(t *testing.T, g *guardTest) {
				g.checksGet(tt.check, time.Millisecond)
				_ = g.tryAt(t.Context(), numbered(8), "old", proxylogin.Accepted, 0)
				for i := range rounds {
					time.Sleep(time.Second)
					_ = g.tryAt(t.Context(), numbered(i%3), "old", proxylogin.Rejected, 0)
				}
				if err := g.tryAt(t.Context(), tt.next, "old", proxylogin.Accepted, 0); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestABurstForADeniedTargetHoldsBackNoOther(t *testing.T) {
	eachGuard(t, "", true, func(t *testing.T, g *guardTest) {
		g.checksGet(proxylogin.Accepted, time.Millisecond)
		defer g.burst(provenTries, proxylogin.Accepted, time.Millisecond)()
		g.burstAt(10, func(int) Place { return numbered(0) }, proxylogin.Rejected, 100*time.Millisecond)()
		if n := g.count(); n != provenTries+10 {
			t.Fatalf("only %d tries were let through", n)
		}
		if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil {
			t.Error(err)
		}
	})
}

func TestAChangedPasswordFailsFiveTimesForAnyTargets(t *testing.T) {
	for name, place := range map[string]func(int) Place{
		"new ones": numbered,
		"then one that has worked": func(i int) Place {
			if i%10 == 9 {
				return usual
			}
			return numbered(i % 10)
		},
	} {
		eachGuard(t, name, true, func(t *testing.T, g *guardTest) {
			g.checksGet(proxylogin.Rejected, time.Millisecond)
			for i := range 29 * 60 {
				_ = g.tryAt(t.Context(), place(i), "old", proxylogin.Rejected, 0)
				time.Sleep(time.Second)
			}
			if n := g.count(); n != maxFailures {
				t.Errorf("%d tries", n)
			}
		})
	}
}

func TestSuccessAtOneProxyClearsNothingAtAnother(t *testing.T) {
	eachGuard(t, "", true, func(t *testing.T, g *guardTest) {
		const rounds = 25 * 60
		for range rounds {
			_ = g.tryAt(t.Context(), Place{"other.test:3128", usual.Target}, "old", proxylogin.Rejected, 0)
			time.Sleep(time.Second)
			if err := g.try(t.Context(), "old", proxylogin.Accepted, 0); err != nil {
				t.Fatal(err)
			}
		}
		if failed := len(g.tries) - rounds; failed != maxFailures {
			t.Errorf("%d failed logins", failed)
		}
	})
}

func TestAnOpenTargetReleasesNoBurst(t *testing.T) {
	eachGuard(t, "", false, func(t *testing.T, g *guardTest) {
		defer g.burstAt(1, numbered, proxylogin.Passed, time.Millisecond)()
		g.burst(50, proxylogin.Rejected, time.Millisecond)()
		if failed := len(g.tries) - 1; failed != provenTries {
			t.Errorf("%d failed logins", failed)
		}
	})
}
