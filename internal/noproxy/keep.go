package noproxy

import "net/url"

// A keptRoute is one host and port that earlier rules still decide for.
type keptRoute struct {
	target *Matcher // has no list, and the host and port as its API server
	rules  any      // a *proxy.Rules, which this package cannot name
}

func (k *keptRoute) rulesFor(u *url.URL) any {
	if entry := k.target.Match(u.Scheme, u.Host); entry != nil && entry.Kind == APIServer {
		return k.rules
	}
	return nil
}

// KeepRoute returns a copy of a *proxy.Rules that routes target's host and port
// as earlier does. It lets settings change without cutting off the server that
// they come from.
//
// The exception is this process's alone, and no part of the settings. Rules have
// at most one, which a later call replaces or, with a nil target, removes.
func KeepRoute[R any, Rules interface {
	*R
	holderPointer
}](rules Rules, target *url.URL, earlier Rules) Rules {
	if rules == nil {
		return nil
	}
	out := *rules
	h := Rules(&out).holder()
	h.kept = nil
	if target == nil {
		return &out
	}
	if entries, _ := Parse(Address(target)); len(entries) == 1 {
		h.kept = &keptRoute{New(nil, entries[0], false), earlier}
	}
	return &out
}

// KeptRules returns the *proxy.Rules that [KeepRoute] left in charge of u, or
// nil. It is small enough to inline, so rules with no kept route pay for no call.
func KeptRules(h *Holder, u *url.URL) any {
	if h.kept == nil {
		return nil
	}
	return h.kept.rulesFor(u)
}

// RulesFor returns the *proxy.Rules that decide for u: those that [KeepRoute]
// left in charge of it, or else rules.
func RulesFor[Rules holderPointer](rules Rules, u *url.URL) Rules {
	var none Rules
	if rules == none || u == nil {
		return rules
	}
	if earlier, ok := KeptRules(rules.holder(), u).(Rules); ok {
		return earlier
	}
	return rules
}
