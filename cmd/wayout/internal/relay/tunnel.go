package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
)

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

// A tunnelDialer opens a connection by the route of one scheme.
type tunnelDialer = func(ctx context.Context, addr string) (net.Conn, error)

// tunnel answers a CONNECT.
func (r *Relay) tunnel(ctx context.Context, c *clientConn, addr string, dial tunnelDialer) error {
	target, err := dialForClient(ctx, c, addr, dial)
	switch {
	case errors.Is(err, errLeft):
		return nil
	case err != nil && len(c.unread) > 0 && socket.PeerClosed(c.conn):
		r.lose(fault.Message(err))
		return nil
	case err != nil:
		return r.report(err)
	}
	r.leaveTunnel(c, target, addr, []byte(established))
	return nil
}

// leaveTunnel sends the client its first bytes, and leaves the rest to a bridge, which takes over target.
func (r *Relay) leaveTunnel(c *clientConn, target net.Conn, addr string, first []byte) {
	if _, err := c.conn.Write(first); err != nil {
		target.Close()
		return
	}
	c.tunnel = r.newBridge(c, side{target, target}, r.watchHandshake(addr))
}

var errLeft = errors.New("the client left")

// dialForClient gives the dial up, with errLeft, if the client leaves with nothing to deliver.
func dialForClient(ctx context.Context, c *clientConn, addr string, dial tunnelDialer) (net.Conn, error) {
	sentNothing := len(c.unread) == 0
	ctx, cancel := untilLeft(ctx, func() bool { return !socket.Connected(c.conn) || sentNothing && mayHaveLeft(c.conn) })
	defer cancel()
	target, err := dial(ctx, addr)
	if ctx.Err() == nil {
		return target, err
	}
	if err == nil {
		socket.Reset(target)
		target.Close()
	}
	return nil, errLeft
}

// spliceSlots limits the copies that are left to the kernel. Each holds a 1 MiB
// pipe until its turn ends, and once a user has 64 MiB of pipes Linux shrinks all
// their new ones, the child's included.
var spliceSlots = make(chan struct{}, 16)

// A stream waits for data with a small buffer, and borrows a large one only while
// data comes fast.
const (
	smallBuffer = 4 << 10
	largeBuffer = 32 << 10
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
)

// copyStream copies until src ends. Once data comes faster than a buffer takes it,
// it hands over to io.Copy, which splices between TCP connections on Linux.
// Until then observe, unless nil, sees each piece before it is passed on.
func copyStream(dst io.Writer, src io.Reader, observe func([]byte)) error {
	// A read of fewer bytes than this means that the next is likely to wait. TLS
	// gives one record at a time, however much has arrived.
	drained := smallBuffer
	bare := src // io.Copy can splice only a bare TCP connection.
	client, isClient := src.(*clientConn)
	if isClient {
		bare = client.conn
	}
	_, isTCP := bare.(*net.TCPConn)
	if isTCP {
		drained = largeBuffer
	}
	_, toTCP := dst.(*net.TCPConn)
	canSplice := isTCP && toTCP && runtime.GOOS == "linux"
	small := smallBuffers.Get().(*[smallBuffer]byte)
	buffer := small[:]
	shrink := func() {
		if len(buffer) == largeBuffer {
			largeBuffers.Put((*[largeBuffer]byte)(buffer))
			buffer = small[:]
		}
	}
	defer smallBuffers.Put(small)
	defer shrink()
	for {
		n, err := src.Read(buffer)
		if observe != nil {
			observe(buffer[:n])
		}
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n == smallBuffer && len(buffer) == smallBuffer:
			buffer = largeBuffers.Get().(*[largeBuffer]byte)[:]
		case n < drained:
			shrink()
		case n == largeBuffer && canSplice && (!isClient || len(client.unread) == 0):
			select {
			case spliceSlots <- struct{}{}:
				shrink()
				_, err := io.Copy(dst, bare)
				<-spliceSlots
				return err
			default:
			}
		}
	}
}
