package guard

import (
	"maps"
	"slices"
	"time"

	"github.com/wayout/wayout/internal/proxylogin"
)

const (
	// A password fails at most maxFailures times in any window.
	maxFailures = 5
	window      = 30 * time.Minute

	// provenTries is how many tries a password that has worked gets at once, and with no pause.
	provenTries = 2

	// patience is how long requests wait for another's verdict before they look for their own.
	patience = 500 * time.Millisecond

	// A try that has had no reply for slowestVerdict is waiting for its target, and gives
	// up its turn. So a turn that is overdue has nobody left to hear its verdict.
	slowestVerdict = 15 * time.Second
	overdue        = slowestVerdict + time.Second

	// burstPause is the longest pause after failures that came all at once.
	burstPause = 30 * time.Second

	// A replicated account pauses for four times as long as it has been failing, within these
	// bounds. The shortest is the kubelet's period for bringing a pod its changed Secret.
	minReplicaPause, maxReplicaPause = time.Minute, 10 * time.Minute

	// maxWorked is how many targets a proof remembers.
	maxWorked = 16
)

// pauses is the wait after each failure in the window. The first are short, so that an outage heals.
var pauses = [maxFailures - 1]time.Duration{5 * time.Second, 20 * time.Second, 2 * time.Minute, 10 * time.Minute}

// A Place is where a password is sent: to which proxy, and for which target.
type Place struct{ Proxy, Target string }

// A history is all that decides whether a password may be sent. It holds no secret. Its
// JSON is what processes share; one that cannot be read counts as empty.
type history struct {
	Revision  int64            // grows with each change
	Proofs    map[string]proof // by proxy
	Turns     []try            // the tries that have no verdict yet, oldest first
	Failures  []try            // within the window, oldest first
	Rejection struct{ Code, Hint, Cause string }

	// replicated says that other hosts add their failures to these unseen. A password
	// then gets one try at a time, and a second at once only if a target may be to blame.
	replicated bool
}

// A proof is the latest try that a proxy has let through.
type proof struct {
	Target       string
	Began, Ended time.Time
	Asked        bool     // the proxy has once demanded the password and taken it; until then, targets may just be open
	Worked       []string // the targets of this try and of earlier ones, oldest first
}

// A try is one sending of a password.
type try struct {
	Place
	ID     uint64
	Scheme string
	At     time.Time // when it began or, for a failure, ended

	Prompt    bool // its verdict does not wait for a target
	Abandoned bool // it ended with no verdict
	Confined  bool // another proxy has since taken the password, so this failure counts at its own alone
}

// expire drops what is too old to count, or dates from before the clock was set back.
func (h *history) expire() {
	outside := func(at time.Time, limit time.Duration) bool {
		return time.Since(at) >= limit || time.Until(at) > time.Minute
	}
	stale := func(t try) bool { return outside(t.At, window) }
	h.Turns, h.Failures = slices.DeleteFunc(h.Turns, stale), slices.DeleteFunc(h.Failures, stale)
	maps.DeleteFunc(h.Proofs, func(_ string, p proof) bool { return outside(p.Ended, 2*window) })

	// A try whose verdict nobody heard has failed if others have, or if no turn is left to find out.
	stuck := len(h.Turns) >= maxFailures-1 && time.Since(h.Turns[len(h.Turns)-1].At) >= overdue
	for _, t := range slices.Clone(h.Turns) {
		if stuck || len(h.failures(t.Proxy)) > 0 && (t.Abandoned || time.Since(t.At) >= overdue) {
			h.endTurn(t)
			h.fail(t)
		}
	}
}

// failures returns those that count at a proxy. All proxies are taken to ask one domain, until they disagree.
func (h *history) failures(proxy string) []try {
	return slices.DeleteFunc(slices.Clone(h.Failures), func(t try) bool { return t.Confined && t.Proxy != proxy })
}

// trusted reports whether the password has worked at a proxy, and has not failed since.
func (h *history) trusted(proxy string) bool {
	_, proven := h.Proofs[proxy]
	return proven && len(h.failures(proxy)) == 0
}

// solePlace returns the place of the tries, if there are some and they all have the same.
func solePlace(tries []try) (Place, bool) {
	if len(tries) == 0 {
		return Place{}, false
	}
	return tries[0].Place, !slices.ContainsFunc(tries, func(t try) bool { return t.Place != tries[0].Place })
}

// blamesTargets reports whether the password has worked at a proxy, and has since failed only for targets that never
// have, and in no check. A proxy may answer 407 for a target that the user may not reach, so it may still be right.
func (h *history) blamesTargets(proxy string) bool {
	proof, proven := h.Proofs[proxy]
	return proven && !slices.ContainsFunc(h.failures(proxy), func(f try) bool {
		return f.Proxy != proxy || f.Target == proxylogin.CheckTarget || slices.Contains(proof.Worked, f.Target)
	})
}

// wantsCheck reports whether a check should judge a password that is held back. One target's few failures need none.
func (h *history) wantsCheck(proxy string) bool {
	failures := h.failures(proxy)
	_, sole := solePlace(failures)
	return h.blamesTargets(proxy) && (!sole || len(failures) > maxFailures)
}

func (h *history) hasFailedAt(place Place) bool {
	return slices.ContainsFunc(h.Failures, func(f try) bool { return f.Place == place })
}

// heldBack reports whether the failures forbid a try at a place for now.
func (h *history) heldBack(place Place) bool {
	failures := h.failures(place.Proxy)
	n := len(failures)
	proof, proven := h.Proofs[place.Proxy]
	// Failures that may be their targets' fault leave a try for a check, and the last for a target that has worked.
	failedAt, sole := solePlace(failures)
	forbidden := h.blamesTargets(place.Proxy)
	switch {
	case n > maxFailures && forbidden && place.Target == proxylogin.CheckTarget:
		return false // Only a burst that a success has just let through gets so far, which speaks for the password.
	case n >= maxFailures:
		return true
	case h.replicated && h.blamesPassword(place.Proxy):
		return h.pausing(failures)
	case n == 0, proven && n < provenTries && !h.replicated:
		return false
	case sole && failedAt != place, forbidden && slices.Contains(proof.Worked, place.Target):
		return false
	case n < maxFailures-1 && forbidden && place.Target == proxylogin.CheckTarget:
		return false
	case n == maxFailures-1 && (forbidden || sole && proven && proof.Target != place.Target):
		return true
	}
	return h.pausing(failures)
}

// pausing reports whether the wait after some failures, fewer than maxFailures, is still on.
func (h *history) pausing(failures []try) bool {
	last := failures[len(failures)-1].At
	spell := last.Sub(failures[0].At)
	if h.replicated {
		return time.Since(last) < min(max(minReplicaPause, 4*spell), maxReplicaPause)
	}
	return time.Since(last) < min(pauses[len(failures)-1], max(burstPause, 5*spell))
}

// blamesPassword reports whether a failure cannot be its target's fault: the target has worked, or a KDC gave the verdict.
func (h *history) blamesPassword(proxy string) bool {
	return slices.ContainsFunc(h.failures(proxy), func(f try) bool {
		return f.Scheme == proxylogin.Kerberos || f.Proxy == proxy && slices.Contains(h.Proofs[proxy].Worked, f.Target)
	})
}

// vouchesFor reports whether a success has shown the password to be right for a request
// that has waited since arrived. A slow target's answer is old news, and does not.
func (h *history) vouchesFor(place Place, arrived time.Time, anyTarget bool) bool {
	proof := h.Proofs[place.Proxy]
	return proof.Ended.After(arrived) && arrived.Sub(proof.Began) < patience && h.trusted(place.Proxy) &&
		(anyTarget || proof.Asked || proof.Target == place.Target)
}

// stalled reports whether a request that has waited since arrived should stop counting on the tries before it.
func (h *history) stalled(arrived time.Time) bool {
	return time.Since(arrived) >= patience ||
		slices.ContainsFunc(h.Turns, func(t try) bool { return t.Abandoned || time.Since(t.At) >= patience })
}

// hasTurnFor reports whether t, which is not held back, may go beside the tries under
// way. Were they all to fail, one more would still be left for later.
func (h *history) hasTurnFor(t try, arrived time.Time) bool {
	_, proven := h.Proofs[t.Proxy]
	atRisk := len(h.failures(t.Proxy)) + len(h.Turns)
	switch {
	case len(h.Turns) == 0, proven && atRisk < provenTries && !h.replicated:
		return true
	case atRisk >= maxFailures-1, !h.stalled(arrived), h.replicated && !t.Prompt:
		return false
	case t.Prompt:
		return !slices.ContainsFunc(h.Turns, func(other try) bool { return other.Prompt && time.Since(other.At) < patience })
	}
	slow, sole := solePlace(slices.DeleteFunc(slices.Clone(h.Turns), func(other try) bool { return other.Prompt }))
	return sole && slow != t.Place
}

func (h *history) endTurn(t try) {
	h.Turns = slices.DeleteFunc(h.Turns, func(other try) bool { return other.ID == t.ID })
}

// abandon keeps the turn of a try that has ended with no verdict, until another's shows what it was.
func (h *history) abandon(t try) {
	if i := slices.IndexFunc(h.Turns, func(other try) bool { return other.ID == t.ID }); i >= 0 {
		h.Turns[i].Abandoned = true
	}
}

func (h *history) fail(t try) {
	h.Failures = append(h.Failures, t)
	slices.SortStableFunc(h.Failures, func(a, b try) int { return a.At.Compare(b.At) })
}

// pass records that t got through. That says nothing of the failures that came after it began.
func (h *history) pass(t try, asked bool) {
	if asked { // A domain forgets its count too.
		h.Failures = slices.DeleteFunc(h.Failures, func(f try) bool { return f.Proxy == t.Proxy && !f.At.After(t.At) })
		for i, f := range h.Failures {
			h.Failures[i].Confined = f.Confined || !f.At.After(t.At)
		}
	}
	last := h.Proofs[t.Proxy]
	if len(h.failures(t.Proxy)) > 0 {
		return
	}
	worked := append(slices.DeleteFunc(last.Worked, func(target string) bool { return target == t.Target }), t.Target)
	worked = worked[max(0, len(worked)-maxWorked):]
	if t.At.Before(last.Began) { // A later try has overtaken it, so all that is new is its target.
		last.Worked = worked
		h.Proofs[t.Proxy] = last
		return
	}
	asked = asked || last.Asked
	if h.Proofs == nil {
		h.Proofs = map[string]proof{}
	}
	h.Proofs[t.Proxy] = proof{Target: t.Target, Began: t.At, Ended: time.Now(), Asked: asked, Worked: worked}
	h.Turns = slices.DeleteFunc(h.Turns, func(other try) bool { return other.At.Before(t.At) && (asked || other.Place == t.Place) })
}
