package guard

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"slices"
	"time"

	"github.com/wayout/wayout/internal/proxylogin"
	"github.com/wayout/wayout/internal/rules"
)

// After a check that shows nothing, as at a proxy that refuses its target unseen, there is
// none for blindSpell. Meanwhile a try counts as not rejected once blindVerdict has passed.
const (
	blindSpell   = 10 * time.Second
	blindVerdict = 2 * time.Second
)

// Options describe the login that a [Guard] is for.
type Options struct {
	Place
	User   *url.Userinfo
	Router *rules.Router    // of the transport
	Store  proxylogin.Store // nil unless other processes share the count

	// Replicated is set for a [proxylogin.Replicated] login.
	Replicated bool

	// Check logs in at the same proxy for [proxylogin.CheckTarget]. It is nil for a login
	// whose own verdict waits for no target.
	Check func()
}

// A Guard is one login's access to its account. It is a [proxylogin.Account].
type Guard struct {
	Options
	account *account
}

// New returns the guard of one login.
func New(options Options) *Guard {
	a := findAccount(options.User, options.Proxy, options.Router)
	if options.Replicated {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.replicated = true
	}
	return &Guard{options, a}
}

// Forgive implements [proxylogin.Account].
func (g *Guard) Forgive() {
	g.account.mu.Lock()
	defer g.account.mu.Unlock()
	g.account.update(g.Store, func() { g.account.Failures = nil })
}

// FailedAs implements [proxylogin.Account].
func (g *Guard) FailedAs() (schemes []string) {
	g.account.mu.Lock()
	defer g.account.mu.Unlock()
	g.account.refresh(g.Store)
	for _, f := range g.account.failures(g.Proxy) {
		schemes = append(schemes, f.Scheme)
	}
	return schemes
}

// HeldBack implements [proxylogin.Account].
func (g *Guard) HeldBack() error {
	g.account.mu.Lock()
	defer g.account.mu.Unlock()
	g.account.refresh(g.Store)
	return g.refusal()
}

// refusal repeats the latest rejection, if the password is held back.
func (g *Guard) refusal() error {
	a := g.account
	if !a.heldBack(g.Place) {
		return nil
	}
	refusal := &proxylogin.Error{Code: a.Rejection.Code, Hint: a.Rejection.Hint}
	switch {
	case refusal.Code == "":
		refusal = proxylogin.WrongPassword(errors.New("several logins ended before the proxy had answered"))
	case a.cause != nil && a.cause.Error() == a.Rejection.Cause:
		refusal.Err = a.cause
	case a.Rejection.Cause != "":
		refusal.Err = errors.New(a.Rejection.Cause)
	}
	refusal.HeldBack = true
	return refusal
}

// Try implements [proxylogin.Account].
func (g *Guard) Try(ctx context.Context, scheme string, use func() (proxylogin.Verdict, error)) error {
	end, err := g.Begin(ctx, scheme)
	if err != nil {
		return err
	}
	verdict, err := use()
	end(verdict, err)
	return err
}

// Begin waits until the password may be sent. The caller must then call end, once.
func (g *Guard) Begin(ctx context.Context, scheme string) (end func(proxylogin.Verdict, error), err error) {
	t := try{Place: g.Place, ID: rand.Uint64(), Scheme: scheme, Prompt: g.Check == nil || scheme == proxylogin.Kerberos}
	if err := g.await(ctx, &t); err != nil {
		return nil, err
	}
	a := g.account
	slow := time.AfterFunc(slowestVerdict, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.update(g.Store, func() { a.endTurn(t) })
	})
	return func(verdict proxylogin.Verdict, err error) {
		slow.Stop()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.update(g.Store, func() { a.record(t, verdict, err) })
	}, nil
}

// await returns once t has a turn or needs none, and sets its time.
func (g *Guard) await(ctx context.Context, t *try) error {
	a, arrived, wake := g.account, time.Now(), make(chan struct{}, 1)
	a.mu.Lock()
	defer a.mu.Unlock()
	defer delete(a.waiting, wake)
	for held := false; ctx.Err() == nil; {
		a.refresh(g.Store)
		t.At = time.Now()
		if held {
			arrived = t.At // Its target may be forbidden too, so the check's success lets no burst through.
		}
		blind, refusal := a.checks[g.Proxy].blind(), g.refusal()
		held = refusal != nil
		switch {
		case held:
			if t.Prompt || blind || !a.wantsCheck(g.Proxy) || !g.startCheck() {
				return refusal
			}
		case a.vouchesFor(g.Place, arrived, blind), blind && a.trusted(g.Proxy) && time.Since(arrived) >= blindVerdict:
			return nil
		case g.takeTurn(*t, arrived, blind):
			return nil
		case !t.Prompt && !blind && a.stalled(arrived):
			g.startCheck()
		}
		a.waiting[wake] = true
		a.mu.Unlock()
		select {
		case <-wake:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
		a.mu.Lock()
	}
	return ctx.Err()
}

// takeTurn gives t a turn, if one is free.
func (g *Guard) takeTurn(t try, arrived time.Time, blind bool) (taken bool) {
	a := g.account
	free := func() bool {
		if blind && len(a.failures(g.Proxy)) == 0 {
			a.Turns = slices.DeleteFunc(a.Turns, func(other try) bool { return time.Since(other.At) >= blindVerdict })
		}
		return !a.heldBack(g.Place) && a.hasTurnFor(t, arrived)
	}
	if free() {
		a.update(g.Store, func() {
			if taken = free(); taken { // Another process may have been quicker.
				a.Turns = append(a.Turns, t)
			}
		})
	}
	return taken
}

// A check is the latest one at a proxy.
type check struct {
	running    bool
	blindUntil time.Time
}

func (c *check) blind() bool { return c != nil && time.Now().Before(c.blindUntil) }

// startCheck starts one, unless one is running or has been rejected, and reports whether one runs. It outlives
// the request that it is for, or callers who are quicker to leave than the proxy to reject would never find out.
func (g *Guard) startCheck() bool {
	a, place := g.account, Place{g.Proxy, proxylogin.CheckTarget}
	if last := a.checks[g.Proxy]; last != nil && last.running {
		return true
	}
	if a.hasFailedAt(place) || a.heldBack(place) {
		return false
	}
	c, began := &check{running: true}, time.Now()
	a.checks[g.Proxy] = c
	go func() {
		g.Check()
		a.mu.Lock()
		defer a.mu.Unlock()
		c.running = false
		if a.Proofs[g.Proxy].Began.Before(began) && !a.hasFailedAt(place) {
			c.blindUntil = time.Now().Add(blindSpell)
		}
	}()
	return true
}

// record ends a try.
func (a *account) record(t try, verdict proxylogin.Verdict, err error) {
	// Silence counts at once only against a password in doubt, or an outage would hold back a good one.
	inDoubt := len(a.failures(t.Proxy)) > 0
	switch {
	case verdict == proxylogin.Rejected, verdict == proxylogin.HungUp && !a.trusted(t.Proxy):
		a.noteRejection(err)
		fallthrough
	case verdict == proxylogin.Unanswered && inDoubt:
		t.At = time.Now()
		a.fail(t)
	case verdict == proxylogin.Unanswered, verdict == proxylogin.HungUp:
		a.abandon(t)
		return
	case verdict == proxylogin.Accepted, verdict == proxylogin.Passed:
		a.pass(t, verdict == proxylogin.Accepted)
	}
	a.endTurn(t)
}

// noteRejection keeps what to tell the requests that will be held back.
func (a *account) noteRejection(err error) {
	rejection, _ := errors.AsType[*proxylogin.Error](err)
	if rejection == nil && err != nil {
		// Another request's route and time-out are not this one's.
		rejection = proxylogin.WrongPassword(errors.New(cmp.Or(errors.Unwrap(err), err).Error()))
	}
	rejection = cmp.Or(rejection, proxylogin.WrongPassword(nil))
	a.Rejection.Code, a.Rejection.Hint, a.Rejection.Cause, a.cause = rejection.Code, rejection.Hint, "", rejection.Err
	if a.cause != nil {
		a.Rejection.Cause = a.cause.Error()
	}
}
