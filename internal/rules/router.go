package rules

import (
	"cmp"
	"net/url"
	"sync/atomic"

	"github.com/wayout/wayout/internal/hostport"
)

// A Router holds the current [Table].
type Router struct {
	table atomic.Pointer[Table]
	doubt atomic.Pointer[func() string]

	overlay *overlay // set for a resource's router, in place of the others
}

// SetDoubt lets whoever keeps the router current answer [Router.Doubt].
func (r *Router) SetDoubt(doubt func() string) { r.doubt.Store(&doubt) }

// Doubt says why the rules may not be the intended ones, or returns "". That is
// often why a route was wrong, so failures mention it.
func (r *Router) Doubt() string {
	if r.overlay != nil {
		return r.overlay.parent.Doubt()
	}
	if doubt := r.doubt.Load(); doubt != nil {
		return (*doubt)()
	}
	return ""
}

// Table returns the current table, which is empty until one has been set.
func (r *Router) Table() *Table {
	if r.overlay != nil {
		return r.overlay.current()
	}
	return cmp.Or(r.table.Load(), &emptyTable)
}

// SetTable replaces the table.
func (r *Router) SetTable(t *Table) { r.table.Store(t) }

// A Table says which rules decide for a URL in this process. It never changes.
type Table struct {
	// Rules decide for every host but a pinned one. Only they are passed on to
	// other programs.
	Rules *Rules

	pinned      *Matcher // has no list, and the pinned host and port as its API server
	pinnedRules *Rules
}

var emptyTable Table

// Pin returns a table of current, in which earlier still decide for server's host
// and port. So settings can change without cutting off the server that they come from.
func Pin(current *Rules, server *url.URL, earlier *Rules) *Table {
	t := &Table{Rules: current}
	if entries, _ := Parse(hostport.FromURL(server)); len(entries) == 1 {
		t.pinned, t.pinnedRules = NewMatcher(nil, entries[0], false), earlier
	}
	return t
}

// For returns the rules that decide for u.
func (t *Table) For(u *url.URL) *Rules {
	if t.pinned != nil && u != nil {
		if entry := t.pinned.Match(u.Scheme, u.Host); entry != nil && entry.Kind == APIServer {
			return t.pinnedRules
		}
	}
	return t.Rules
}
