package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wayout/wayout/internal/socket"
)

// tunnel answers a CONNECT. It hijacks before it dials, or net/http would take
// a client that has sent everything and half-closed for one that has left.
func (r *Relay) tunnel(ctx context.Context, w http.ResponseWriter, addr string, dial func(context.Context, string) (net.Conn, error)) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the client has left
	}
	defer client.Close()
	target, err := dial(ctx, addr)
	if err != nil {
		status, text := r.report(err)
		fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"+
			"Content-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			status, http.StatusText(status), len(text)+1, text)
		// Closing with bytes unread sends a reset, which can overtake the answer.
		_ = socket.CloseWrite(client)
		_ = client.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, client)
		return
	}
	defer target.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		r.copyBothWays(client, buffered.Reader, side{target, target}, r.watchHandshake(addr))
	}
}

// spliceSlots limits the copies that are left to the kernel. Each holds a 1 MiB
// pipe even while idle, and once a user has 64 MiB of pipes Linux shrinks all
// their new ones, the child's included.
var spliceSlots = make(chan struct{}, 16)

// A stream waits for data with a small buffer, and borrows a large one only while
// data comes fast. Most tunnels are idle, and there may be thousands.
const (
	smallBuffer = 4 << 10
	largeBuffer = 32 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// copyStream copies until src ends. Once data comes faster than a buffer takes it,
// it hands over to io.Copy, which splices between TCP connections on Linux.
// Until then observe, unless nil, sees each piece before it is passed on.
func copyStream(dst io.Writer, src io.Reader, observe func([]byte)) error {
	// A read of fewer bytes than this means that the next is likely to wait. TLS
	// gives one record at a time, however much has arrived.
	drained := smallBuffer
	if _, ok := src.(*net.TCPConn); ok {
		drained = largeBuffer
	}
	small := make([]byte, smallBuffer)
	for buffer := small; ; {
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
		case n < drained && len(buffer) == largeBuffer:
			largeBuffers.Put((*[largeBuffer]byte)(buffer))
			buffer = small
		case n == largeBuffer:
			select {
			case spliceSlots <- struct{}{}:
				_, err := io.Copy(dst, src)
				<-spliceSlots
				return err
			default:
			}
		}
	}
}
