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

	// SetEnvironment makes the process a pod that has the proxy in its variables,
	// so that a client may follow those and still pass [Proxy.Check]: http.DefaultClient,
	// any user of http.ProxyFromEnvironment, or a child process. Until Close, it sets
	// [Proxy.Environ], and SSL_CERT_FILE to the servers' CA, which stands for the public
	// ones. An intercepting proxy's CA is not in that file.
	//
	// Go reads the variables and the roots once, so call
	// NewProxy(Options{SetEnvironment: true}).Close() first in TestMain. From then on,
	// net/http's default route leads only to loopback and to the tests' servers.
	// NewProxy panics if it is too late, or if another such proxy is open.
	//
	// It leaves one goroutine listening until the process ends. A child process
	// that ignores SSL_CERT_FILE needs the PEM of [Proxy.CA].
	SetEnvironment bool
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

	setsEnvironment bool
	unregister      func()

	inside    simnet.Network // what a program can dial
	followers clients        // those that net/http routes by the variables
	others    clients        // those that come to the proxy's own address

	mu       sync.Mutex
	names    map[string]string // the servers', by each host:port at which they answer
	mistakes []string          // what clients did wrong, for Check
}

// clients are one kind of the proxy's clients. Each kind has its own listeners
// for the servers, so that one's success does not hide the other's failure.
type clients struct {
	subject string              // starts a sentence about one of them
	network simnet.Network      // what the proxy can dial for them
	servers map[string]*traffic // by the name that Serve was given; Proxy.mu guards it
}

// NewProxy starts a proxy. The caller should call Close when finished.
//
// net/http reads HTTPS_PROXY and its kin once in a process, and NewProxy makes it do
// so now. Without [Options.SetEnvironment] it exempts the made-up hosts, so that a client
// such as http.DefaultClient does not take them to the machine's proxy. It panics if
// net/http has already chosen that proxy for them. To prevent that, call
// NewProxy(Options{}).Close() in TestMain, or add .test,0.0.0.0,233.252.0.1 to NO_PROXY.
func NewProxy(options Options) *Proxy {
	p := &Proxy{
		setsEnvironment: options.SetEnvironment,
		followers:       clients{subject: "a client that follows the environment's variables", servers: map[string]*traffic{}},
		others:          clients{subject: "a client", servers: map[string]*traffic{}},
		names:           map[string]string{},
	}
	if options.SetEnvironment {
		p.serversCA = startDispatcher().ca.clone()
	} else {
		avoidMachineProxy()
		p.serversCA = NewCA("wayouttest servers")
	}
	p.CA = p.serversCA
	if options.Intercept {
		p.CA = NewCA("wayouttest intercepting proxy")
	}
	if options.RequirePassword {
		p.login = url.UserPassword("wayouttest", rand.Text())
	}
	screen := func(target, userPassword string) int { return p.screen(&p.others, target, userPassword) }
	p.address = (&simnet.Proxy{Network: &p.others.network, Screen: screen}).Start("")
	p.unregister = p.register()
	return p
}

// Close stops the proxy and its servers, and closes their connections. It waits
// for running handlers, whose requests it cancels. Check and Hosts still work.
func (p *Proxy) Close() {
	p.inside.Close()
	p.others.network.Close()
	p.followers.network.Close()
	p.unregister()
}

// String returns the proxy's URL without its login.
func (p *Proxy) String() string { return "http://" + p.address }

// screen returns the proxy's answer to a request for host:port, and records a refusal.
func (p *Proxy) screen(from *clients, target, userPassword string) int {
	host, _, _ := net.SplitHostPort(target)
	p.mu.Lock()
	defer p.mu.Unlock()
	server := from.servers[p.names[target]]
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
		p.noteMistake("%s sent %s to the proxy, but it is inside the cluster and must go direct", from.subject, target)
		return http.StatusForbidden
	case server == nil:
		p.noteMistake("%s asked the proxy for %s, but no Server is there", from.subject, target)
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
