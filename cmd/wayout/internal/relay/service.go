package relay

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/hostport"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
)

// idleTime is how long a service keeps a client's connection between two requests.
const idleTime = 5 * time.Minute

// A Service is a long-lived relay with no password. It admits its own user, and
// guests, whom it keeps away from the machine that it runs on.
type Service struct {
	relay     *Relay
	guests    Guests
	addresses *addressChecker
	forGuests podroute.Transport // has a pool of its own, so that no guest gets the owner's connections
	resolves  bool               // the transports may dial a name by its addresses

	// Each kind of line has its own quota, so that refused clients cannot hide a failure.
	failures, refusals *quotaWriter
}

// Listen binds addr for a service. It refuses settings whose proxy is that
// address with [ErrLoop].
func Listen(ctx context.Context, addr netip.AddrPort, guests Guests, router *proxy.Router, options Options) (*Service, error) {
	if options.InPod && !addr.Addr().IsLoopback() {
		return nil, fmt.Errorf("a pod's relay listens on loopback, since other pods could reach %s", addr.Addr())
	}
	network := "tcp"
	if addr.Addr().Is4() {
		network = "tcp4" // Go would take 0.0.0.0 to mean IPv6 as well.
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	if options.InPod && options.Pod == nil {
		options.Pod = podroute.Open(podroute.Options{})
	}
	r := newRelay(listener, router, options)
	s := &Service{
		relay:    r,
		guests:   guests,
		resolves: options.Route.Resolver != nil || options.Pod != nil,
		addresses: &addressChecker{
			self:    listener.Addr().(*net.TCPAddr).AddrPort(),
			lookUp:  net.DefaultResolver.LookupNetIP,
			isLocal: socket.IsLocal,
		},
		failures: &quotaWriter{out: r.failures, what: "failures"},
		refusals: &quotaWriter{out: r.failures, what: "refused clients"},
	}
	r.log.SetOutput(s.failures)
	r.admit, r.idleTime = s.admit, idleTime
	if options.InPod {
		r.admit = s.admitPod
	}
	if err := s.openRoutes(ctx, router, options); err != nil {
		listener.Close()
		return nil, err
	}
	return s, nil
}

// openRoutes makes the owner's transport and the guests', and checks that neither
// leads back to the service.
func (s *Service) openRoutes(ctx context.Context, router *proxy.Router, options Options) (err error) {
	options.Route.OnReloadError = func(err error) { s.relay.log.Print(fault.Message(err)) }
	s.relay.transport, err = newTransport(router, options, s.addresses.dial)
	if err != nil {
		return err
	}
	s.forGuests, err = newTransport(router, options, s.addresses.dialForGuest)
	if err != nil {
		return err
	}
	if options.Route.PAC != nil {
		return nil // The settings' proxies are not used, and the dialer sees each dial to a script's.
	}
	config := router.Load().Config()
	config.NoProxy = ""
	unlisted, err := config.Compile()
	if err != nil {
		return err
	}
	for _, scheme := range []string{"https", "http"} {
		d := unlisted.Route(&url.URL{Scheme: scheme})
		if via := d.ProxyURL(); via != nil && s.addresses.namesSelf(ctx, hostport.FromURL(via)) {
			return fmt.Errorf("%s is %s: %w", d.Variable(), d.Proxy(), ErrLoop)
		}
	}
	return nil
}

// Addr returns the address that the service listens on.
func (s *Service) Addr() string { return s.relay.addr }

// Clients returns how many connections are open.
func (s *Service) Clients() int {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	return len(s.relay.clients)
}

// Serve carries requests until Shutdown is called, and then returns at once.
func (s *Service) Serve() { s.relay.accept() }

// Shutdown stops listening, and lets requests and tunnels finish until ctx ends.
// It cuts those that are left, and reports whether there were none.
func (s *Service) Shutdown(ctx context.Context) (finished bool) {
	s.relay.stopListening()
	for s.Clients() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	finished = s.Clients() == 0
	s.cut()
	return finished
}

// Close is [Relay.Close] for a service, and needs Serve to be running.
func (s *Service) Close() (whole bool) {
	s.relay.drain()
	s.cut()
	return !s.relay.lost.Load()
}

func (s *Service) cut() {
	s.failures.endPeriod()
	s.refusals.endPeriod()
	s.relay.cut()
	s.forGuests.CloseIdleConnections()
}

// admit admits the service's own user, and its guests.
func (s *Service) admit(conn net.Conn, _ []byte) (carrier, error) {
	if s.relay.fromOwnUser(conn) {
		return s.relay.toAnyTarget, nil
	}
	client, err := s.addresses.identify(conn)
	if err != nil {
		return nil, s.relay.report(err)
	}
	if err := s.guests.admit(client); err != nil {
		fmt.Fprintf(s.refusals, "%srefused a client: %v\n", fault.Prefix, err)
		return nil, refusal{status: http.StatusForbidden, text: err.Error()}
	}
	return s.toGuestTarget, nil
}

// toGuestTarget is the carrier for guests. It tells the dialer what they asked for.
func (s *Service) toGuestTarget(ctx context.Context, u *url.URL) (context.Context, podroute.Transport, error) {
	target, err := parseGuestTarget(u, s.resolves)
	return context.WithValue(ctx, targetKey{}, target), s.forGuests, err
}

// admitPod admits every client in the pod's network namespace, whatever its user.
func (s *Service) admitPod(conn net.Conn, _ []byte) (carrier, error) {
	from := plain(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
	if own, err := s.addresses.isOwn(from); !own || err != nil { // With route_localnet, a neighbour can reach loopback.
		return nil, refusal{status: http.StatusForbidden, text: "this relay serves only its own pod"}
	}
	return s.relay.toAnyTarget, nil
}
