package transport

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/proxylogin"
)

const (
	// A password fails at most maxFailures times in any failureWindow.
	maxFailures   = 5
	failureWindow = 30 * time.Minute

	// A proxy may answer 407 for a target that the user may not reach, so a password
	// that has worked gets this many tries with no pause.
	provenTries = 3

	// A reply comes only once the target has answered, but a rejection comes soon. So a try
	// with no reply holds others back for no longer than one of these.
	unprovenTurn   = time.Second
	provenTurn     = 2 * time.Second
	slowestVerdict = 10 * time.Second // after this, it is no longer feared to be a failure
)

// pauses is the wait after each failure in the window. The first are short, so that an outage heals.
var pauses = [maxFailures]time.Duration{5 * time.Second, 20 * time.Second, 2 * time.Minute, 10 * time.Minute, failureWindow}

// A Guard keeps a wrong password from locking its account: it allows five failed logins in
// any 30 minutes, by all schemes and at all proxies together, since those ask one domain.
// Each [Transport] has its own, or shares its [Login]'s. The zero value is ready.
type Guard struct {
	mu       sync.Mutex
	accounts map[[sha256.Size]byte]*account
}

// A history is all that decides whether a password is held back. It is plain data with no secret.
type history struct {
	proven   bool          // the password has worked
	failures []failedLogin // since then and within the window, oldest first
}

type failedLogin struct {
	at     time.Time
	scheme string
}

func (h history) heldBack() bool {
	n := len(h.failures)
	return n > 0 && (!h.proven || n >= provenTries) && time.Since(h.failures[n-1].at) < pauses[min(n, maxFailures)-1]
}

// An account is the state of one user name and password.
type account struct {
	mu sync.Mutex
	history
	rejection proxylogin.Error // the latest
	turns     []*time.Time     // when each try that holds a turn began, oldest first
	successes int              // counts those that are news of how things stand
	changed   chan struct{}    // closed when a try ends; nil if nobody waits

	lastUsed time.Time // guarded by Guard.mu
}

func (g *Guard) account(user *url.Userinfo) proxylogin.Account {
	password, _ := user.Password()
	key := sha256.Sum256([]byte(strings.ToLower(user.Username()) + "\x00" + password))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.accounts == nil {
		g.accounts = map[[sha256.Size]byte]*account{}
	}
	a := g.accounts[key]
	if a == nil {
		maps.DeleteFunc(g.accounts, func(_ [sha256.Size]byte, old *account) bool { return time.Since(old.lastUsed) > 2*failureWindow })
		a = new(account)
		g.accounts[key] = a
	}
	a.lastUsed = time.Now()
	return a
}

// lock takes a.mu, and drops what has grown too old to count.
func (a *account) lock() {
	a.mu.Lock()
	a.failures = slices.DeleteFunc(a.failures, func(f failedLogin) bool { return time.Since(f.at) >= failureWindow })
	limit := slowestVerdict
	if a.trusted() {
		limit = provenTurn
	}
	a.turns = slices.DeleteFunc(a.turns, func(began *time.Time) bool { return time.Since(*began) >= limit })
}

// trusted reports whether the password's latest verdict was good.
func (a *account) trusted() bool { return a.proven && a.rejection.Code == "" }

func (a *account) FailedAs() (schemes []string) {
	a.lock()
	defer a.mu.Unlock()
	for _, f := range a.failures {
		schemes = append(schemes, f.scheme)
	}
	return schemes
}

func (a *account) HeldBack() error {
	a.lock()
	defer a.mu.Unlock()
	return a.refusal()
}

func (a *account) refusal() error {
	if !a.heldBack() {
		return nil
	}
	refusal := a.rejection
	refusal.HeldBack = true
	return &refusal
}

func (a *account) Try(ctx context.Context, scheme string, use func() (proxylogin.Verdict, error)) error {
	began, err := a.awaitTurn(ctx)
	if err != nil {
		return err
	}
	verdict, err := use()
	a.record(began, scheme, verdict, err)
	return err
}

// awaitTurn waits until the password may be sent. Even one that has just worked may have been
// changed since, so a burst sends a few first, and the rest follow on the first success.
func (a *account) awaitTurn(ctx context.Context) (*time.Time, error) {
	a.lock()
	defer a.mu.Unlock()
	for arrived, successes := time.Now(), a.successes; ; a.lock() {
		now := time.Now()
		if err := a.refusal(); err != nil {
			return nil, err
		}
		if a.trusted() && (a.successes > successes || now.Sub(arrived) >= provenTurn) {
			return &now, nil
		}
		wait := a.nextTurn().Sub(now)
		if wait <= 0 {
			a.turns = append(a.turns, &now)
			return &now, nil
		}
		if a.trusted() {
			wait = min(wait, provenTurn-now.Sub(arrived))
		}
		if a.changed == nil {
			a.changed = make(chan struct{})
		}
		changed := a.changed
		a.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			a.lock()
			return nil, ctx.Err()
		}
	}
}

// nextTurn returns when a turn is free, unless a try ends sooner.
func (a *account) nextTurn() time.Time {
	atRisk := len(a.failures) + len(a.turns)
	switch {
	case len(a.turns) == 0, a.proven && atRisk < provenTries:
		return time.Time{}
	case a.trusted():
		return a.turns[0].Add(provenTurn)
	case atRisk >= maxFailures:
		return a.turns[0].Add(slowestVerdict)
	case a.proven:
		return a.turns[len(a.turns)-1].Add(provenTurn)
	}
	return a.turns[len(a.turns)-1].Add(unprovenTurn)
}

// record ends a try.
func (a *account) record(began *time.Time, scheme string, verdict proxylogin.Verdict, err error) {
	a.lock()
	defer a.mu.Unlock()
	inDoubt := len(a.failures) > 0
	switch {
	case verdict == proxylogin.Accepted, verdict == proxylogin.Passed && !inDoubt:
		// A slow target's answer is old news, and does not outweigh a rejection that came meanwhile.
		if inDoubt && began.Before(a.failures[0].at) && time.Since(*began) >= provenTurn {
			break
		}
		a.history, a.rejection = history{proven: true}, proxylogin.Error{} // A domain forgets its count too.
		if time.Since(*began) < provenTurn {
			a.successes++
		}
	// Silence counts only against a password in doubt, or an outage would hold back a good one.
	case verdict == proxylogin.Rejected, verdict == proxylogin.HungUp && !a.trusted(), verdict == proxylogin.Unanswered && inDoubt:
		a.failures = append(a.failures, failedLogin{time.Now(), scheme})
		rejection := proxylogin.WrongPassword(nil)
		if e := asError(err); e != nil {
			rejection.Err = errors.New(e.Err.Error()) // Another request's time-out is not this one's.
		}
		errors.As(err, &rejection)
		a.rejection = *rejection
	}
	a.turns = slices.DeleteFunc(a.turns, func(other *time.Time) bool { return other == began })
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}
