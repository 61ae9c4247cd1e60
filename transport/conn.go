package transport

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// A pooledConn is a connection in a pool. It enforces IdleReadTimeout, and turns
// a failed read into an [*Error], so that a response's body needs no wrapper.
type pooledConn struct {
	net.Conn
	route       route
	idleTimeout time.Duration // zero for none; set before the connection is shared
	ready       atomic.Bool   // past the handshake, which names its own failures

	writing sync.Mutex // held for a write
	reset   error      // what a write was told of a reset; guarded by writing

	open   *atomic.Int64 // the generation's count, which Close lowers once
	closed sync.Once
}

// extendDeadline gives the peer another idleTimeout to send something.
func (c *pooledConn) extendDeadline() {
	if c.idleTimeout > 0 {
		_ = c.SetReadDeadline(time.Now().Add(c.idleTimeout)) // fails only once closed, which the read reports
	}
}

func (c *pooledConn) Read(p []byte) (int, error) {
	c.extendDeadline()
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) && !socket.Connected(c.Conn) {
		// The system tells of a reset once. If a write heard it, reads see a clean
		// end, and half an answer would look whole.
		c.writing.Lock()
		err = cmp.Or(c.reset, err)
		c.writing.Unlock()
	}
	// Callers compare io.EOF with ==.
	if err == nil || errors.Is(err, io.EOF) || !c.ready.Load() {
		return n, err
	}
	e := c.route.fail(StageRequest, err)
	if c.idleTimeout > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		e.HintCode = "idle-timeout"
		e.Hint = "nothing arrived for " + c.idleTimeout.String() + " (IdleReadTimeout), so the connection may have been dropped silently"
	}
	return n, e
}

func (c *pooledConn) Write(p []byte) (int, error) {
	c.extendDeadline() // the read that will get the answer is already waiting
	c.writing.Lock()
	defer c.writing.Unlock()
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.ECONNRESET) {
		c.reset = err
	}
	return n, err
}

// NetConn returns the wrapped connection, as that of a [tls.Conn] does.
func (c *pooledConn) NetConn() net.Conn { return c.Conn }

func (c *pooledConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *pooledConn) Close() error {
	c.closed.Do(func() { c.open.Add(-1) })
	return c.Conn.Close()
}

// A prefixedConn is a tunnel whose first bytes were read with the proxy's
// answer, as happens when the server speaks first. Read gives those first.
type prefixedConn struct {
	net.Conn
	reader io.Reader // those bytes, and then Conn
}

// withPrefix returns conn with early put back in front of it.
func withPrefix(conn net.Conn, early []byte) net.Conn {
	if len(early) == 0 {
		return conn
	}
	return &prefixedConn{conn, io.MultiReader(bytes.NewReader(early), conn)}
}

func (c *prefixedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// NetConn returns the wrapped connection, as that of a [tls.Conn] does.
func (c *prefixedConn) NetConn() net.Conn { return c.Conn }

func (c *prefixedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite half-closes c. Embedding net.Conn in a wrapper hides that method.
func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
