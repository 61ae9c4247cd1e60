package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A pooledConn gives the failures of an open connection their route, which
// reaches a response's body with no wrapper around each one.
type pooledConn struct {
	net.Conn
	route route
	idle  time.Duration
	ready atomic.Bool // past the handshake, which names its own failures

	open   *atomic.Int64
	closed sync.Once
}

// limitIdle must be called before the connection is shared.
func (c *pooledConn) limitIdle(d time.Duration) { c.idle = d }

func (c *pooledConn) extend() {
	if c.idle > 0 {
		_ = c.SetReadDeadline(time.Now().Add(c.idle)) // fails only once closed, which the read reports
	}
}

func (c *pooledConn) Read(p []byte) (int, error) {
	c.extend()
	n, err := c.Conn.Read(p)
	// Callers compare io.EOF with ==.
	if err == nil || errors.Is(err, io.EOF) || !c.ready.Load() {
		return n, err
	}
	e := c.route.fail(StageRequest, err)
	if c.idle > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		e.Hint = "nothing arrived for " + c.idle.String() + " (IdleReadTimeout), so the connection may have been dropped silently"
	}
	return n, e
}

func (c *pooledConn) Write(p []byte) (int, error) {
	c.extend() // the read that will get the answer is already waiting
	return c.Conn.Write(p)
}

func (c *pooledConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *pooledConn) Close() error {
	c.closed.Do(func() { c.open.Add(-1) })
	return c.Conn.Close()
}

// A prefixedConn first gives the bytes that arrived with the proxy's answer,
// as they do when the server speaks first.
type prefixedConn struct {
	net.Conn
	prefix []byte
}

func (c *prefixedConn) Read(p []byte) (int, error) {
	if len(c.prefix) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.prefix)
	c.prefix = c.prefix[n:]
	return n, nil
}

func (c *prefixedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
