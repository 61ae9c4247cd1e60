package wayouttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"regexp"
)

// thisHost is the host of every Server's URL. Proxy settings exempt loopback
// addresses but not this one, while dialling it connects to loopback. So a client
// with the settings asks the proxy, and one without them connects to our listener.
const thisHost = "0.0.0.0"

var validName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+test$`)

// A Server is an HTTPS server that speaks HTTP/1.1 and HTTP/2. It stops when
// its Proxy is closed.
type Server struct {
	// URL has the form https://host:port, with no trailing slash.
	URL string

	// CA is the server's own. An intercepting proxy hides it from clients.
	CA *CA
}

// Serve starts a server that only the proxy can reach. Its name must be new, in
// lower case, and end in .test, as "keystone.test" does.
//
// Give the program the server's URL, which is https://0.0.0.0:PORT. A client that
// dials it without the proxy is cut off, and [Proxy.Check] reports that even if the
// program ignores the error.
//
// For a test that needs a host name, the proxy also serves https://name and
// http://name. A direct client of those asks DNS, and Check sees it only if it
// uses [Proxy.Dial].
func (p *Proxy) Serve(name string, handler http.Handler) *Server {
	if !validName.MatchString(name) {
		panic(fmt.Sprintf("wayouttest: %q is not a host name in lower case that ends in .test, such as keystone.test", name))
	}
	if handler == nil {
		panic(fmt.Sprintf("wayouttest: %s needs a handler", name))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others.servers[name] != nil {
		panic(fmt.Sprintf("wayouttest: %s is already served", name))
	}

	// The URL's real port has only this listener. The proxy takes the URL elsewhere.
	direct := p.others.network.Listen("", func(net.Conn) { p.noteBypass(name) })
	_, port, _ := net.SplitHostPort(direct)
	address := net.JoinHostPort(thisHost, port)
	for _, target := range []string{address, name + ":443", name + ":80"} {
		p.names[target] = name
	}
	p.serveTo(&p.others, name, address, handler)
	if p.setsEnvironment {
		p.serveTo(&p.followers, name, address, handler)
	}
	return &Server{URL: "https://" + address, CA: p.serversCA}
}

// serveTo starts a server's listeners for one kind of client. The caller holds p.mu.
func (p *Proxy) serveTo(to *clients, name, address string, handler http.Handler) {
	server := new(traffic)
	to.servers[name] = server
	recorded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		server.reached = true
		p.mu.Unlock()
		handler.ServeHTTP(w, r)
	})
	// To a client, interception is a certificate from another CA. The tunnel's
	// far end shows that certificate itself, which saves encrypting twice.
	secure := to.network.Serve(address, p.CA.issuer.Server(name, thisHost), recorded)
	to.network.Alias(name+":443", secure.Listener.Addr().String())
	to.network.Serve(name+":80", nil, recorded)
}

// ServeAPI starts a stand-in for the cluster's API server, which the proxy refuses
// and only [Proxy.Dial] can reach. A rest.Config needs the server's URL as its
// Host, the server's CA as its CAData, and Dial. A second call replaces the
// server for new connections.
//
// A client that has lost Dial cannot connect, and [Proxy.Check] does not see it try.
func (p *Proxy) ServeAPI(handler http.Handler) *Server {
	if handler == nil {
		panic("wayouttest: the API server needs a handler")
	}
	ca := NewCA("wayouttest cluster")
	p.inside.Serve(apiServer.String(), ca.issuer.Server(apiServer.Addr().String()), handler)
	return &Server{URL: "https://" + apiServer.String(), CA: ca}
}

// Dial connects as a pod behind the proxy can: to the server of [Proxy.ServeAPI],
// and to loopback, where the proxy is. It dials nothing else, and [Proxy.Check]
// reports each attempt to leave the cluster. It fits rest.Config's Dial and
// http.Transport's DialContext.
func (p *Proxy) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host) // a name is not loopback
	switch {
	case err != nil:
		// It is returned below.
	case address == apiServer.String():
		return p.inside.Dial(ctx, network, address)
	case ip.IsLoopback():
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
	case inCluster(host):
		err = errors.New(address + " is inside the cluster, where the test has no such server")
	default:
		name := p.nameOf(address)
		p.noteBypass(name)
		err = errors.New(name + " is unreachable without the proxy")
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: err}
}

// nameOf returns the name of the server at host:port, or host:port if there is none.
func (p *Proxy) nameOf(target string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.names[target], target)
}
