package relay

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"

	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/transport"
)

// A guardedTransport carries guests' requests. It refuses a target that is off
// limits on its face, by any route, and tells the guard's dialer of the others.
type guardedTransport struct {
	next     *transport.Transport // dials with guard.dialForGuest
	resolves bool                 // it has a Resolver
}

func (t guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, err := t.check(req.Context(), req.URL)
	if err != nil {
		return nil, err
	}
	return t.next.RoundTrip(req.WithContext(ctx))
}

func (t guardedTransport) DialPlain(ctx context.Context, addr string) (net.Conn, error) {
	ctx, err := t.check(ctx, &url.URL{Scheme: "http", Host: addr})
	if err != nil {
		return nil, err
	}
	return t.next.DialPlain(ctx, addr)
}

func (t guardedTransport) DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	ctx, err := t.check(ctx, &url.URL{Scheme: "https", Host: addr})
	if err != nil {
		return nil, err
	}
	return t.next.DialTCP(ctx, addr)
}

// localOrNumeric matches localhost, and a name that ends in a number. A proxy or
// the C library may read the latter as an address, as with 127.1 and 0x7f000001.
var localOrNumeric = regexp.MustCompile(`(?i)(^|\.)(localhost|\d+|0x[\da-f]*)\.*$`)

// check returns the context in which to dial for u, unless u is off limits.
func (t guardedTransport) check(ctx context.Context, u *url.URL) (context.Context, error) {
	hostPort := hostport.FromURL(u)
	host, port, _ := net.SplitHostPort(hostPort)
	addr, err := netip.ParseAddr(host)
	isAddr := err == nil
	if isAddr && isReserved(plain(addr)) || !isAddr && localOrNumeric.MatchString(host) || host == "" {
		return nil, fmt.Errorf("%s: %w", redact.Line(hostPort, 300), errOffLimits)
	}
	return context.WithValue(ctx, targetKey{}, guestTarget{host, port, t.resolves}), nil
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
