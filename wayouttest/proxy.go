package wayouttest

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/wayout/wayout/internal/simnet"
)

// apiServer is the address of [Proxy.ServeAPI], in the multicast range that RFC 6676
// keeps for examples. TCP cannot connect to such an address, so a client that has
// lost [Proxy.Dial] fails without sending a packet. 10.96.0.1 may be a real cluster's.
var apiServer = netip.MustParseAddrPort("233.252.0.1:443")

// loginCheck is the target for which a transport tests its password when servers are slow. That is no client's mistake.
const loginCheck = "233.252.0.2:443"

// Options adjust a [Proxy]. The zero value is an open proxy that leaves TLS alone.
type Options struct {
	// RequirePassword makes the proxy answer 407 to a client without its Basic
	// login. The password is random, and is in [Proxy.URL] and the other settings.
	RequirePassword bool

	// Intercept makes clients see certificates from the proxy's own CA in place
	// of the servers', as behind a proxy that inspects TLS.
	Intercept bool
}

// A Proxy is an HTTP proxy on loopback, with a made-up network on each side.
//
// It connects only to the servers of [Proxy.Serve]. It answers 403 for what is
// inside a cluster: the API server, private, shared and link-local addresses, and
// names under .svc and .cluster.local. It answers 502 for everything else.
//
// Its methods are safe for concurrent use, and it prints without its password.
type Proxy struct {
	// CA is the one that a client must trust to reach the servers behind the
	// proxy. It is the proxy's own with Intercept, and theirs without.
	CA *CA

	serversCA *CA
	address   string
	login     *url.Userinfo // nil if the proxy is open

	// A program can dial what is inside, and the proxy what is outside.
	inside, outside simnet.Network

	mu       sync.Mutex
	servers  map[string]*traffic // by the name that Serve was given
	targets  map[string]*traffic // the same, by each host:port at which they answer
	mistakes []string            // what clients did wrong, for Check
}

// NewProxy starts a proxy. The caller should call Close when finished.
//
// net/http reads HTTPS_PROXY and its kin once in a process. NewProxy makes it do
// so now, and exempts the made-up hosts, so that a client such as
// http.DefaultClient takes them to no proxy at all. It panics if net/http has
// already chosen a proxy for them.
func NewProxy(options Options) *Proxy {
	avoidMachineProxy()
	p := &Proxy{serversCA: NewCA("wayouttest servers"), servers: map[string]*traffic{}, targets: map[string]*traffic{}}
	p.CA = p.serversCA
	if options.Intercept {
		p.CA = NewCA("wayouttest intercepting proxy")
	}
	if options.RequirePassword {
		p.login = url.UserPassword("wayouttest", rand.Text())
	}
	p.address = (&simnet.Proxy{Network: &p.outside, Screen: p.screen}).Start("")
	return p
}

// Close stops the proxy and its servers, and closes their connections. It waits
// for running handlers, whose requests it cancels. Check and Hosts still work.
func (p *Proxy) Close() {
	p.inside.Close()
	p.outside.Close()
}

// String returns the proxy's URL without its login.
func (p *Proxy) String() string { return "http://" + p.address }

// screen returns the proxy's answer to a request for host:port, and records a refusal.
func (p *Proxy) screen(target, userPassword string) int {
	host, _, _ := net.SplitHostPort(target)
	p.mu.Lock()
	defer p.mu.Unlock()
	server := p.targets[target]
	switch {
	case p.login != nil && userPassword != p.login.String():
		// This is no mistake yet: some clients log in only when they are asked to.
		if server != nil {
			server.challenged = true
		}
		return http.StatusProxyAuthRequired
	case target == loginCheck:
		return http.StatusBadGateway
	case inCluster(host):
		p.noteMistake("a client sent %s to the proxy, but it is inside the cluster and must go direct", target)
		return http.StatusForbidden
	case server == nil:
		p.noteMistake("a client asked the proxy for %s, but no Server is there", target)
		return http.StatusBadGateway
	}
	server.admitted = true
	return http.StatusOK
}

// sharedRange is RFC 6598's, from which clusters that are short of private addresses take theirs.
var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// inCluster reports whether host is one that a company's proxy has no route to.
func inCluster(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip == apiServer.Addr() || ip.IsPrivate() || ip.IsLinkLocalUnicast() || sharedRange.Contains(ip)
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".cluster.local")
}
