package proxy

import (
	"net"
	"net/netip"
	"net/url"
)

// RouteResolved is [Rules.Route] for a caller that has looked up u's host. A name
// that no entry matches goes direct if it has addresses, and the list covers them
// all. Unlisted loopback does not count, or any name's owner could point it here.
//
// After a direct route, dial those addresses: a second look-up may give others.
func (r *Rules) RouteResolved(u *url.URL, addrs []netip.Addr) Decision {
	byName := r.Route(u)
	if byName.Reason() != ReasonUnlisted {
		return byName
	}
	decision := byName
	for _, addr := range addrs {
		decision = r.Route(&url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(addr.Unmap().String(), u.Port())})
		if decision.Reason() != ReasonListed {
			return byName
		}
	}
	return decision
}
