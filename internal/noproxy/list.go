package noproxy

import (
	"cmp"
	"net"
	"net/url"
	"slices"
)

// A List is what compiling the proxy settings parsed.
type List struct {
	// Declared says that the settings came from an environment that has HTTP_PROXY,
	// HTTPS_PROXY or NO_PROXY, in either case, even with no value.
	Declared bool

	// Entries are those of NO_PROXY, in the order typed. In strict mode they
	// come from [ParseStrict].
	Entries []Entry

	// APIServer is the API server's address as an entry. It is zero in strict
	// mode, and unless the address is exactly one entry. That entry may be a
	// pattern which the rules ignore, so ask them for its route.
	APIServer Entry

	// FirstRelease says that the rules come from [AsFirstRelease]. Whoever
	// writes settings from them has to write what the first release wrote, so
	// that an upgrade restarts no pod.
	FirstRelease bool
}

// APIServerURL returns the API server's URL, or nil unless it is one host.
func (l List) APIServerURL() *url.URL {
	e := l.APIServer
	host := e.Name
	if e.Prefix.IsSingleIP() {
		host = e.Prefix.Addr().String()
	} else if e.Kind != Domain {
		return nil
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, cmp.Or(e.Port, "443"))}
}

// A Source is the settings that a List was parsed from.
type Source interface {
	// CompileAsFirstRelease returns a *proxy.Rules, which this package cannot name.
	CompileAsFirstRelease() any
}

// A Holder keeps a List inside proxy.Rules, which embeds it. It has no
// exported field or method, so this module can read the list with [Of] while
// package proxy exports nothing for it.
type Holder struct {
	list   *List
	source Source
	kept   *keptRoute // set by KeepRoute
}

// Hold returns a Holder for list.
func Hold(list List, source Source) Holder { return Holder{list: &list, source: source} }

func (h *Holder) holder() *Holder { return h }

// holderPointer is a pointer to a struct that embeds a Holder.
type holderPointer interface {
	comparable
	holder() *Holder
}

// Of returns the list that a *proxy.Rules was compiled from, as a copy that
// the caller may change or give to [New]. Nil or zero rules give the zero List.
func Of[Rules holderPointer](rules Rules) List {
	var none Rules
	if rules == none || rules.holder().list == nil {
		return List{}
	}
	list := *rules.holder().list
	list.Entries = slices.Clone(list.Entries)
	return list
}

// AsFirstRelease returns the *proxy.Rules that the first release compiled from
// the same settings. Nil or zero rules are returned as they are.
func AsFirstRelease[Rules holderPointer](rules Rules) Rules {
	var none Rules
	if rules == none || rules.holder().source == nil {
		return rules
	}
	return rules.holder().source.CompileAsFirstRelease().(Rules)
}
