package simnet

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// A Network lets made-up addresses stand for servers on loopback, which every
// matcher would otherwise send direct. No made-up address is ever dialled.
// The zero Network is empty.
type Network struct {
	mu      sync.Mutex
	hosts   map[string]string
	dialled []string
	stops   []func()

	open atomic.Int64
}

// Alias makes addr stand for a loopback address.
func (n *Network) Alias(addr, loopback string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hosts == nil {
		n.hosts = map[string]string{}
	}
	n.hosts[addr] = loopback
}

func (n *Network) onClose(stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stops = append(n.stops, stop)
}

// Close stops every server.
func (n *Network) Close() {
	n.mu.Lock()
	stops := n.stops
	n.stops = nil
	n.mu.Unlock()
	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

// Serve starts an HTTP server at addr, with TLS and HTTP/2 if secure is not nil.
func (n *Network) Serve(addr string, secure *tls.Config, handler http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure == nil {
		s.Start()
	} else {
		s.TLS = secure.Clone()
		s.EnableHTTP2 = true
		if secure.NextProtos == nil {
			s.TLS.NextProtos = []string{"h2", "http/1.1"}
		}
		s.StartTLS()
	}
	n.Alias(addr, s.Listener.Addr().String())
	n.onClose(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Listen starts a TCP server at addr, and returns its loopback address. Each
// connection is closed when handle returns.
func (n *Network) Listen(addr string, handle func(net.Conn)) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				handle(conn)
			}()
		}
	}()
	n.Alias(addr, l.Addr().String())
	n.onClose(func() {
		l.Close()
		cancel()
	})
	return l.Addr().String()
}

// Dial is the dialer for the client under test. It records what it is asked
// for, and an address with no server is unreachable.
func (n *Network) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, addr)
	n.mu.Unlock()
	conn, err := n.dialAlias(ctx, addr)
	if err != nil {
		return nil, err
	}
	n.open.Add(1)
	return &countedConn{TCPConn: conn.(*net.TCPConn), open: &n.open}, nil
}

// dialAlias connects to the loopback address that addr stands for, and keeps no record.
func (n *Network) dialAlias(ctx context.Context, addr string) (net.Conn, error) {
	n.mu.Lock()
	loopback, ok := n.hosts[addr]
	n.mu.Unlock()
	if !ok {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ENETUNREACH}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", loopback)
}

// Dialled returns every address that Dial was asked for.
func (n *Network) Dialled() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialled)
}

// Open counts the connections from Dial that are not yet closed.
func (n *Network) Open() int { return int(n.open.Load()) }

// A countedConn lowers its Network's count of open connections when it is closed.
type countedConn struct {
	*net.TCPConn
	open *atomic.Int64
	once sync.Once
}

func (c *countedConn) Close() error {
	c.once.Do(func() { c.open.Add(-1) })
	return c.TCPConn.Close()
}
