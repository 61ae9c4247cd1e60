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
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// Options adjust a Relay. The zero value works.
type Options struct {
	// Route holds the options of the transport that carries the requests.
	Route transport.Options

	// InPod makes a [Service] a pod's sidecar. It listens on loopback, and serves all
	// the pod's containers as its own user.
	InPod bool

	// Pod, if set, sends the cluster's names direct. With InPod, nil means this process's pod.
	Pod *podroute.Pod

	// MaxClients, if set, is how many connections fit the process's memory limit. More are
	// refused, since the kernel would otherwise end the relay with all its calls.
	MaxClients int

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
	listener       *net.TCPListener
	admit          func(conn net.Conn, head []byte) (carrier, error)
	fromOwnUser    func(net.Conn) bool
	transport      podroute.Transport
	router         *proxy.Router
	pod            *podroute.Pod // nil outside one
	hasScript      bool          // a PAC script chooses the proxies
	rules          *proxy.Rules  // at the start, for the command's environment
	ftpProxy       string        // the address of the proxy that gets ftp URLs, if that is known
	log            *log.Logger
	failures       *lossyWriter // under log
	trustHint      func(addr string) string
	hinted         sync.Once
	lost           atomic.Bool // an upload was cut, and its client could not know

	limits                 limits
	idleTime               time.Duration // between a client's requests; zero for no limit
	unadmitted, halfClosed *waitlist
	now                    func() time.Time // drain's clock

	maxClients int64 // zero for no limit
	admitted   atomic.Int64

	mu      sync.Mutex
	clients map[*clientConn]bool
	closing atomic.Bool // no more requests are taken

	running context.Context // ends the requests that are under way
	stop    context.CancelFunc
}

// Start serves on a free port of 127.0.0.1, with a new password. It admits its
// own user, and the clients that have the password.
func Start(router *proxy.Router, options Options) (*Relay, error) {
	t, err := newTransport(router, options, options.dial)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("starting the relay: %w", err)
	}
	r := newRelay(listener, router, options)
	r.transport = t
	r.password = rand.Text()
	r.rules = router.Load()
	via := r.rules.Route(&url.URL{Scheme: "http"}).ProxyURL()
	if via != nil && strings.HasPrefix(via.Scheme, "http") && options.Route.PAC == nil {
		r.ftpProxy = via.Host
	}
	r.admit = r.admitByPassword
	go r.accept()
	return r, nil
}

// A dialFunc opens a TCP connection, as [net.Dialer.DialContext] does.
type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

func newTransport(router *proxy.Router, options Options, dial dialFunc) (podroute.Transport, error) {
	base := cleanhttp.DefaultPooledTransport()
	if dial == nil {
		dial = (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext
	}
	base.DialContext = holdable(dial)
	// The pool serves many clients, and one that is too small dials for most of their requests.
	base.MaxIdleConns = min(descriptorLimit()/16, 256)
	base.MaxIdleConnsPerHost = base.MaxIdleConns
	base.DisableCompression = true // the encoding is between the client and the target
	return options.Pod.Wrap(base, router, options.Route)
}

// newRelay returns a relay that still lacks its transport and its rule for admission.
func newRelay(listener *net.TCPListener, router *proxy.Router, options Options) *Relay {
	r := &Relay{
		addr:        listener.Addr().String(),
		router:      router,
		pod:         options.Pod,
		hasScript:   options.Route.PAC != nil,
		fromOwnUser: options.fromOwnUser,
		trustHint:   options.TrustHint,
		failures:    &lossyWriter{out: cmp.Or(options.Failures, io.Discard)},
		limits:      cmp.Or(options.limits, defaultLimits()),
		maxClients:  int64(options.MaxClients),
		now:         time.Now,
		listener:    listener,
		clients:     map[*clientConn]bool{},
	}
	if r.fromOwnUser == nil {
		r.fromOwnUser = socket.FromOwnUser
	}
	r.log = log.New(r.failures, fault.Prefix, 0)
	r.unadmitted = newWaitlist(r.limits.unadmitted)
	r.halfClosed = newWaitlist(r.limits.halfClosed)
	r.running, r.stop = context.WithCancel(context.Background())
	return r
}

// Close waits while the last bytes of clients that have left are moving. Then it stops listening, and cuts
// every connection. It reports false if such a client has had bytes lost, at any time, which Failures has been told.
func (r *Relay) Close() (whole bool) {
	r.drain()
	r.cut()
	return !r.lost.Load()
}

func (r *Relay) cut() {
	r.stop()
	r.stopListening()
	for _, c := range r.openClients() {
		c.close()
	}
	r.transport.CloseIdleConnections()
	r.failures.flush()
}

// url returns the relay's URL, with its password, for one of the two user names.
func (r *Relay) url(user string) *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword(user, r.password), Host: r.addr}
}

// report logs a failure, since most clients show only the status, and returns
// the answer for the client.
func (r *Relay) report(err error) refusal {
	answer := refusal{status: statusFor(err), text: fault.Message(err)}
	if errors.Is(err, syscall.EMFILE) {
		answer = refusal{status: http.StatusServiceUnavailable, text: "the relay has run out of file descriptors, " +
			"and a tunnel takes two; raise its limit (ulimit -Hn, or LimitNOFILE in a unit)"}
	}
	if e, ok := errors.AsType[*transport.Error](err); ok {
		answer.stage = e.Stage
	}
	if r.running.Err() == nil {
		r.log.Print(answer.text)
	}
	return answer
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
