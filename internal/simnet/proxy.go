package simnet

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
)

// A Proxy speaks HTTP and SOCKS5, and reaches the servers of a Network.
type Proxy struct {
	Network *Network
	TLS     *tls.Config                    // makes it an https:// proxy
	Allow   func(userPassword string) bool // nil lets anyone in
	Deny    []string                       // targets that get 403

	// Screen, if set, sees every target before Allow and Deny do. It returns
	// the status that refuses it, or 200.
	Screen func(target, userPassword string) int

	// Choose, if set, gives the network that has a target, in place of Network.
	Choose func(target string) *Network

	mu       sync.Mutex
	requests []*http.Request
}

// Start serves the proxy at addr, and returns its loopback address.
func (p *Proxy) Start(addr string) string { return p.Network.Listen(addr, p.serve) }

// Requests returns the HTTP requests that the proxy has read.
func (p *Proxy) Requests() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// serve handles one connection, whose first byte tells SOCKS5 from HTTP.
func (p *Proxy) serve(conn net.Conn) {
	if p.TLS != nil {
		conn = tls.Server(conn, p.TLS)
	}
	r := bufio.NewReader(conn)
	if first, _ := r.Peek(1); string(first) == "\x05" {
		p.serveSOCKS(conn, r)
		return
	}
	req, err := http.ReadRequest(r)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.requests = append(p.requests, req.Clone(context.Background()))
	p.mu.Unlock()

	target := req.Host
	if req.URL.Port() == "" {
		target += ":80"
	}
	var credentials []byte
	if auth := req.Header.Get("Proxy-Authorization"); len(auth) > len("Basic ") {
		credentials, _ = base64.StdEncoding.DecodeString(auth[len("Basic "):])
	}
	far, status := p.open(target, string(credentials))
	if far == nil {
		fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nProxy-Authenticate: Basic realm=\"test\"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
			status, http.StatusText(status))
		return
	}
	defer far.Close()
	if req.Method == http.MethodConnect {
		_, err = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	} else {
		req.Header.Del("Proxy-Authorization")
		req.Close = true
		err = req.Write(far)
	}
	if err == nil {
		join(conn, r, far)
	}
}

// open connects to a target, or returns the status that refuses it.
func (p *Proxy) open(target, credentials string) (net.Conn, int) {
	if p.Screen != nil {
		if status := p.Screen(target, credentials); status != http.StatusOK {
			return nil, status
		}
	}
	switch {
	case p.Allow != nil && !p.Allow(credentials):
		return nil, http.StatusProxyAuthRequired
	case slices.Contains(p.Deny, target):
		return nil, http.StatusForbidden
	}
	network := p.Network
	if p.Choose != nil {
		network = p.Choose(target)
	}
	far, err := network.dialAlias(context.Background(), target)
	if err != nil {
		return nil, http.StatusBadGateway
	}
	return far, http.StatusOK
}

// serveSOCKS speaks RFC 1928, with the password login of RFC 1929.
func (p *Proxy) serveSOCKS(conn net.Conn, r *bufio.Reader) {
	read := func(n int) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(r, b) // a short read ends in a failed write
		return b
	}
	readString := func() string { return string(read(int(read(1)[0]))) }
	write := func(b ...byte) { _, _ = conn.Write(b) }
	read(1)
	readString()
	var credentials string
	if p.Allow == nil {
		write(5, 0)
	} else {
		write(5, 2)
		read(1)
		credentials = readString() + ":" + readString()
		if !p.Allow(credentials) {
			write(1, 1)
			return
		}
		write(1, 0)
	}
	var host string
	if kind := read(4)[3]; kind == 3 {
		host = readString()
	} else {
		host = net.IP(read(int(kind) * 4)).String()
	}
	far, _ := p.open(net.JoinHostPort(host, fmt.Sprint(binary.BigEndian.Uint16(read(2)))), credentials)
	if far == nil {
		write(5, 2, 0, 1, 0, 0, 0, 0, 0, 0)
		return
	}
	defer far.Close()
	write(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)
	join(conn, r, far)
}

// join copies both ways until the far side ends. It passes on a reset that a read meets.
func join(near net.Conn, fromNear io.Reader, far net.Conn) {
	go func() {
		if pass(far, fromNear) {
			_ = far.(*net.TCPConn).CloseWrite()
		}
	}()
	pass(near, far)
}

// pass copies src to dst, and reports false if it passed on a reset.
func pass(dst net.Conn, src io.Reader) bool {
	// With the types hidden there is no splice, whose errors name no side.
	_, err := io.Copy(struct{ io.Writer }{dst}, struct{ io.Reader }{src})
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Op == "read" && errors.Is(err, syscall.ECONNRESET) {
		reset(dst)
		return false
	}
	return true
}

// reset closes conn's socket with a reset. Package socket does the same, but
// would link wayouttest to more than the standard library.
func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // fails only once the connection has ended
	conn.Close()
}
