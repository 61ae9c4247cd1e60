package relay

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"github.com/wayout/wayout/internal/socket"
)

// A heldConn is a connection for plain requests, whose Close can be put off. net/http closes one
// as soon as the answer is whole, though a server may accept an upload first and read it afterwards.
type heldConn struct {
	net.Conn

	mu     sync.Mutex
	holds  int
	closed bool // or is to be, when the last hold ends
}

// plainKey marks the context of a plain request. A tunnel's connection stays bare, so that it can be spliced.
type plainKey struct{}

// holdable returns a dial that gives a plain request a heldConn.
func holdable(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil || ctx.Value(plainKey{}) == nil {
			return conn, err
		}
		return &heldConn{Conn: conn}, nil
	}
}

// hold keeps conn open until release is called. It can do nothing under TLS, which takes no writes after its own Close.
func hold(conn net.Conn) (release func()) {
	switch c := conn.(type) {
	case *heldConn:
		_ = c.change(func() { c.holds++ })
		return sync.OnceFunc(func() { _ = c.change(func() { c.holds-- }) })
	case *tls.Conn:
	case interface{ NetConn() net.Conn }:
		return hold(c.NetConn())
	}
	return func() {}
}

// change edits the state, and closes the connection if that is then due.
func (c *heldConn) change(edit func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if edit(); c.closed && c.holds == 0 {
		return c.Conn.Close()
	}
	return nil
}

func (c *heldConn) Close() error      { return c.change(func() { c.closed = true }) }
func (c *heldConn) CloseWrite() error { return socket.CloseWrite(c.Conn) }
func (c *heldConn) NetConn() net.Conn { return c.Conn }
