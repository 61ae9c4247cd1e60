package proxy

import (
	"net/url"

	"github.com/wayout/wayout/internal/noproxy"
)

// A keptRoute is one host and port that earlier rules still decide for.
type keptRoute struct {
	target *noproxy.Matcher // has no list, and the host and port as its API server
	rules  *Rules
}

func (k *keptRoute) covers(u *url.URL) bool {
	entry := k.target.Match(u.Scheme, u.Host)
	return entry != nil && entry.Kind == noproxy.APIServer
}

// KeepRoute returns rules that route target's host and port as earlier does,
// and all else as r does. It lets settings change without cutting off the
// server that they come from.
//
// The exception is this process's alone. It is no part of [Rules.Config], or of
// the settings that are written for other programs. Rules have at most one, which
// a later call replaces or, with a nil target, removes.
func (r *Rules) KeepRoute(target *url.URL, earlier *Rules) *Rules {
	if r == nil {
		return nil
	}
	out := *r
	out.kept = nil
	if target == nil {
		return &out
	}
	if entries, _ := noproxy.Parse(noproxy.Address(target)); len(entries) == 1 {
		out.kept = &keptRoute{noproxy.New(nil, entries[0], false), earlier}
	}
	return &out
}
