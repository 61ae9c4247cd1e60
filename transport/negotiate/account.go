package negotiate

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A password that is not known to be good is tried maxTries times in a window.
	maxTries = 3
	window   = time.Minute

	// A password is known to be good for this long after it was last accepted. It
	// may have been changed during a longer pause, so a burst then starts slowly.
	goodFor = 10 * time.Second

	// A proxy rejects a password sooner than this, so a longer try of one that has
	// worked before is waiting for its target, and must not hold up others.
	verdictWithin = 2 * time.Second
)

// A credential stands for a user name and password, and reveals neither.
type credential uint64

var credentialSeed = maphash.MakeSeed()

func credentialOf(user *url.Userinfo) credential {
	password, _ := user.Password()
	return credential(maphash.Comparable(credentialSeed, [2]string{strings.ToLower(user.Username()), password}))
}

// accounts limits the tries of each password, so that a wrong one does not lock
// its account. The limit covers all proxies, since they ask the same domain.
type accounts struct {
	mu  sync.Mutex
	all map[credential]*account
}

// An account is the recent history of one password. accounts.mu guards it.
type account struct {
	goodUntil  time.Time   // zero unless its latest verdict was an acceptance
	rejections []time.Time // within the window, oldest first
	ntlmUntil  time.Time   // the end of the window of the last rejection as NTLM
	onTrial    []*attempt  // tries that await a verdict and count towards the limit, oldest first
	lastUsed   time.Time
	changed    chan struct{} // closed and replaced when an attempt ends
}

// get returns a password's account, without what has left the window. The caller holds mu.
func (s *accounts) get(key credential) *account {
	now := time.Now()
	a := s.all[key]
	if a == nil {
		if s.all == nil {
			s.all = map[credential]*account{}
		}
		maps.DeleteFunc(s.all, func(_ credential, old *account) bool { return now.Sub(old.lastUsed) > window })
		a = &account{changed: make(chan struct{})}
		s.all[key] = a
	}
	a.lastUsed = now
	a.rejections = slices.DeleteFunc(a.rejections, func(t time.Time) bool { return now.Sub(t) >= window })
	a.onTrial = slices.DeleteFunc(a.onTrial, func(t *attempt) bool { return now.Sub(t.began) >= a.turn() })
	return a
}

// turn returns how long an attempt with no verdict keeps others waiting.
func (a *account) turn() time.Duration {
	if a.goodUntil.IsZero() {
		return window
	}
	return verdictWithin
}

// inDoubt reports whether a password was rejected within the window.
func (s *accounts) inDoubt(user *url.Userinfo) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.get(credentialOf(user)).rejections) > 0
}

// An attempt is permission to try a password once. Its methods record the outcome.
type attempt struct {
	accounts *accounts
	key      credential
	began    time.Time
	pending  bool // the password may have been sent, and there is no verdict
}

var errHeldBack = errors.New("the password failed three times within a minute, and is held back so as not to lock the account")

// begin waits until the password may be tried, or fails at once if its tries
// are used up. The caller must end the attempt.
func (s *accounts) begin(ctx context.Context, user *url.Userinfo) (*attempt, error) {
	t := &attempt{accounts: s, key: credentialOf(user)}
	if err := t.confirm(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// confirm waits until the attempt may send the password. NTLM calls it again before
// its last step, since another request may have had the password rejected by then.
func (t *attempt) confirm(ctx context.Context) error {
	for {
		changed, expiry, err := t.admit()
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(time.Until(expiry)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// admit allows or refuses the attempt, and then returns a nil channel. If others
// hold all the turns, it returns a channel and a time, after either of which to ask again.
func (t *attempt) admit() (changed <-chan struct{}, expiry time.Time, err error) {
	t.accounts.mu.Lock()
	defer t.accounts.mu.Unlock()
	a, now := t.accounts.get(t.key), time.Now()
	switch {
	case now.Before(a.goodUntil), slices.Contains(a.onTrial, t):
	case len(a.rejections) >= maxTries:
		err = wrongPassword(errHeldBack)
	case len(a.rejections)+len(a.onTrial) >= maxTries:
		return a.changed, a.onTrial[0].began.Add(a.turn()), nil
	default:
		t.began = now
		a.onTrial = append(a.onTrial, t)
	}
	return nil, time.Time{}, err
}

// update changes the account and ends the attempt's trial, in one step.
func (t *attempt) update(change func(*account)) {
	t.accounts.mu.Lock()
	defer t.accounts.mu.Unlock()
	a := t.accounts.get(t.key)
	change(a)
	t.pending = false
	a.onTrial = slices.DeleteFunc(a.onTrial, func(other *attempt) bool { return other == t })
	close(a.changed)
	a.changed = make(chan struct{})
}

// sending says that the password is about to be used.
func (t *attempt) sending() { t.pending = true }

// accepted says that the password was asked for, and is right. Like a domain, it
// forgets earlier rejections.
func (t *attempt) accepted() {
	t.update(func(a *account) { a.goodUntil, a.ntlmUntil, a.rejections = time.Now().Add(goodFor), time.Time{}, nil })
}

// passed says that a request got through with a password that nobody asked for.
// Its target may need none, so this does not outweigh a rejection.
func (t *attempt) passed() {
	t.update(func(a *account) {
		if len(a.rejections) == 0 {
			a.goodUntil = time.Now().Add(goodFor)
		}
	})
}

// ignored says that the proxy did not look at the password after all.
func (t *attempt) ignored() { t.pending = false }

// hungUp says that the proxy closed the connection in place of a verdict, which
// is how some reject a password. It counts unless the password has worked.
func (t *attempt) hungUp() {
	t.update(func(a *account) {
		if a.goodUntil.IsZero() {
			a.rejections = append(a.rejections, time.Now())
		}
	})
}

func (t *attempt) rejected(m method) {
	t.update(func(a *account) {
		a.goodUntil = time.Time{}
		a.rejections = append(a.rejections, time.Now())
		if m == byNTLM || m == byNTLMInside {
			a.ntlmUntil = time.Now().Add(window)
		}
	})
}

// end gives up the attempt's turn. A try with no verdict counts as a rejection
// only if the password is already in doubt, or an outage would hold back a good one.
func (t *attempt) end() {
	t.update(func(a *account) {
		if t.pending && len(a.rejections) > 0 {
			a.rejections = append(a.rejections, time.Now())
		}
	})
}

// rejectedAsNTLM reports whether NTLM has failed with this password within the window.
func (t *attempt) rejectedAsNTLM() bool {
	t.accounts.mu.Lock()
	defer t.accounts.mu.Unlock()
	return time.Now().Before(t.accounts.get(t.key).ntlmUntil)
}
