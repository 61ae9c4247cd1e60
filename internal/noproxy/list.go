package noproxy

import "slices"

// A List is what compiling the proxy settings parsed.
type List struct {
	// Entries are those of NO_PROXY, in the order typed. In strict mode they
	// come from [ParseStrict].
	Entries []Entry

	// APIServer is the API server's address as an entry. It is zero in strict
	// mode, and unless the address is exactly one entry. That entry may be a
	// pattern which the rules ignore, so ask them for its route.
	APIServer Entry
}

// A Holder keeps a List inside proxy.Rules, which embeds it. It has no
// exported field or method, so this module can read the list with [Of] while
// package proxy exports nothing for it.
type Holder struct{ list *List }

// Hold returns a Holder for list.
func Hold(list List) Holder { return Holder{list: &list} }

func (h *Holder) heldList() *List { return h.list }

// holderPointer is a pointer to a struct that embeds a Holder.
type holderPointer interface {
	comparable
	heldList() *List
}

// Of returns the list that a *proxy.Rules was compiled from, as a copy that
// the caller may change or give to [New]. Nil or zero rules give the zero List.
func Of[Rules holderPointer](rules Rules) List {
	var none Rules
	if rules == none || rules.heldList() == nil {
		return List{}
	}
	list := *rules.heldList()
	list.Entries = slices.Clone(list.Entries)
	return list
}
