// Package relay is an HTTP proxy that carries each request by the route that
// wayout chooses, for a program whose own client would choose another, or cannot
// log in. [Start] runs one for a child process, and [Listen] one as a service.
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// Options adjust a Relay. The zero value works.
type Options struct {
	// Route holds the options of the transport that carries the requests.
	Route transport.Options

	// TrustHint, if set, gives a line for Failures, the first time that a client
	// refuses the certificate of the server at addr.
	TrustHint func(addr string) string

	// Failures gets a line for each request that could not be carried. It may
	// block, and then loses lines.
	Failures io.Writer

	dial        dialFunc            // nil means a plain dialer; a service has its own
	limits      limits              // zero means defaultLimits
	fromOwnUser func(net.Conn) bool // nil means socket.FromOwnUser
}

// A Relay carries the requests of the clients that it admits, until it is closed.
type Relay struct {
	addr, password string
	fromOwnUser    func(net.Conn) bool
	transport      *transport.Transport
	server         *http.Server
	log            *log.Logger
	failures       *lossyWriter // under log
	trustHint      func(addr string) string
	hinted         sync.Once

	limits                 limits
	unadmitted, halfClosed *waitlist
	bridges                bridgeSet

	running context.Context // ends the hijacked connections, which server forgets
	stop    context.CancelFunc
}

// Start serves on a free port of 127.0.0.1, with a new password. It admits its
// own user, and the clients that have the password.
func Start(router *proxy.Router, options Options) (*Relay, error) {
	t, err := newTransport(router, options, options.dial)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the relay: %w", err)
	}
	r := newRelay(listener, options)
	r.transport = t
	r.password = rand.Text()
	r.server.Handler = http.HandlerFunc(r.serve)
	go func() {
		if err := r.server.Serve(recordingListener{listener}); !errors.Is(err, http.ErrServerClosed) {
			r.log.Print("the relay has stopped: ", err)
		}
	}()
	return r, nil
}

// A dialFunc opens a TCP connection, as [net.Dialer.DialContext] does.
type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

func newTransport(router *proxy.Router, options Options, dial dialFunc) (*transport.Transport, error) {
	base := cleanhttp.DefaultPooledTransport()
	base.DialContext = dial
	base.DisableCompression = true // the encoding is between the client and the target
	return transport.Wrap(base, router, options.Route)
}

// newRelay returns a relay that still lacks its transport and its server's handler.
func newRelay(listener net.Listener, options Options) *Relay {
	r := &Relay{
		addr:        listener.Addr().String(),
		fromOwnUser: options.fromOwnUser,
		trustHint:   options.TrustHint,
		failures:    &lossyWriter{out: cmp.Or(options.Failures, io.Discard)},
		limits:      cmp.Or(options.limits, defaultLimits()),
		bridges:     bridgeSet{open: map[*bridge]bool{}},
	}
	if r.fromOwnUser == nil {
		r.fromOwnUser = socket.FromOwnUser
	}
	r.log = log.New(r.failures, fault.Prefix, 0)
	r.unadmitted = newWaitlist(r.limits.unadmitted)
	r.halfClosed = newWaitlist(r.limits.halfClosed)
	r.running, r.stop = context.WithCancel(context.Background())
	r.server = &http.Server{
		ReadHeaderTimeout:            r.limits.request,
		DisableGeneralOptionsHandler: true, // it would answer a client that is not admitted
		ErrorLog:                     r.log,
		ConnContext:                  withConn,
		ConnState:                    r.trackUnadmitted,
	}
	return r
}

// Close waits a short time for the tunnels to deliver what their clients have sent.
// Then it stops listening and cuts every connection.
func (r *Relay) Close() {
	r.drain()
	r.cut()
}

func (r *Relay) cut() {
	r.stop()
	r.server.Close()
	r.transport.CloseIdleConnections()
	r.failures.flush()
}

// trackUnadmitted lists a connection from its start. It leaves the list when it is
// closed, or when serve admits a request.
func (r *Relay) trackUnadmitted(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		r.unadmitted.add(conn, func() { conn.Close() })
	case http.StateClosed:
		r.unadmitted.remove(conn)
	}
}

// url returns the relay's URL, with its password, for one of the two user names.
func (r *Relay) url(user string) *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(user, r.password), Host: r.addr}
}

// serve is the handler for every request of a client.
func (r *Relay) serve(w http.ResponseWriter, req *http.Request) {
	if !r.admits(req) {
		r.challenge(w)
		return
	}
	r.unadmitted.remove(connOf(req))
	restoreBrackets(req)
	r.carry(r.running, w, req, r.transport)
}

// carry sends an admitted request on its way through t. A tunnel is dialled in ctx.
func (r *Relay) carry(ctx context.Context, w http.ResponseWriter, req *http.Request, t *transport.Transport) {
	switch {
	case req.Method == http.MethodConnect && carriesPlainHTTP(req):
		r.tunnel(ctx, w, req.URL.Host, t.DialPlain)
	case req.Method == http.MethodConnect:
		r.tunnel(ctx, w, req.URL.Host, t.DialTCP)
	case req.URL.Host == "":
		http.Error(w, fault.Prefix+"this is a proxy, so a request needs a whole URL", http.StatusBadRequest)
	default:
		r.forward(w, req, t)
	}
}

// report logs a failure, since most clients show only the status, and returns
// the answer for the client.
func (r *Relay) report(err error) (status int, text string) {
	text = fault.Message(err)
	if r.running.Err() == nil {
		r.log.Print(text)
	}
	return statusFor(err), fault.Prefix + text
}

// statusFor returns the status that tells a client of a failure. The real
// proxy's 407 becomes 502: passed on, it would blame the relay's password.
func statusFor(err error) int {
	var e *transport.Error
	switch {
	case errors.Is(err, errOffLimits):
		return http.StatusForbidden
	case errors.Is(err, ErrLoop):
		return http.StatusLoopDetected
	case !errors.As(err, &e):
	case e.Status == http.StatusForbidden:
		return http.StatusForbidden
	case e.Status == http.StatusGatewayTimeout, e.Timeout():
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}
