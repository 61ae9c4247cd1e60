package relay

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

// localOrNumeric matches localhost, and a name that ends in a number. A proxy or
// the C library may read the latter as an address, as with 127.1 and 0x7f000001.
var localOrNumeric = lazyregexp.New(`(?i)(^|\.)(localhost|\d+|0x[\da-f]*)\.*$`)

// parseGuestTarget refuses a target that is off limits on its face, by any route.
// The dialer judges the others.
func parseGuestTarget(u *url.URL, resolved bool) (guestTarget, error) {
	if u.Scheme == "ftp" && u.Port() == "" {
		u = &url.URL{Host: u.Host + ":21"}
	}
	hostPort := hostport.FromURL(u)
	host, port, _ := net.SplitHostPort(hostPort)
	addr, err := netip.ParseAddr(host)
	isAddr := err == nil
	if isAddr && isReserved(plain(addr)) || !isAddr && localOrNumeric.MatchString(host) || host == "" {
		return guestTarget{}, fmt.Errorf("%s: %w", redact.Line(hostPort, 300), errOffLimits)
	}
	return guestTarget{host, port, resolved}, nil
}

// targetKey is the context key of a guestTarget.
type targetKey struct{}

// A guestTarget is what a guest asked for. A transport has one dialer for targets
// and proxies, and only a proxy may be on this machine.
type guestTarget struct {
	host, port string
	resolved   bool // the transport may dial the host's addresses in place of its name
}

// mayBe reports whether a dial to addr may be to the target, and not to a proxy.
func (t guestTarget) mayBe(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	return err != nil || port == t.port && (host == t.host || t.resolved)
}
