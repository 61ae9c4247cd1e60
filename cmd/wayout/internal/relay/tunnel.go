package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// tunnel answers a CONNECT. It hijacks before it dials, or net/http would take
// a client that has sent everything and half-closed for one that has left.
func (r *Relay) tunnel(w http.ResponseWriter, target string, dial func(context.Context, string) (net.Conn, error)) {
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return // the client has left
	}
	defer near.Close()
	far, err := dial(r.running, target)
	if err != nil {
		status, text := r.report(err)
		fmt.Fprintf(near, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			status, http.StatusText(status), len(text)+1, text)
		// Closing with bytes unread sends a reset, which can overtake the answer.
		closeWrite(near)
		_ = near.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, near)
		return
	}
	defer far.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		r.join(near, buffered.Reader, far)
	}
}

// drainTime is how long one direction may go on after the other has broken,
// since a peer often says why just before it resets.
const drainTime = 5 * time.Second

// join copies both ways until both have ended. buffered holds what the client
// sent right behind its request.
func (r *Relay) join(near net.Conn, buffered *bufio.Reader, far io.ReadWriteCloser) {
	if recalling, ok := near.(*recallingConn); ok {
		near = recalling.TCPConn // for the kernel to splice
	}
	cut := func() { near.Close(); far.Close() }
	defer context.AfterFunc(r.running, cut)()
	ended := make(chan error, 2)
	go func() {
		_, err := io.CopyN(far, buffered, int64(buffered.Buffered()))
		if err == nil {
			err = pour(far, near)
		}
		closeWrite(far)
		ended <- err
	}()
	go func() {
		err := pour(near, far)
		closeWrite(near)
		ended <- err
	}()
	if <-ended != nil {
		defer time.AfterFunc(drainTime, cut).Stop()
	}
	<-ended
}

// splicing limits the copies that are left to the kernel. Each holds a 1 MiB
// pipe even while idle, and once a user has 64 MiB of pipes Linux shrinks all
// their new ones, the child's included.
var splicing = make(chan struct{}, 16)

// pour copies until src ends. Once data comes faster than a buffer takes it,
// it hands over to io.Copy, which splices between TCP connections on Linux.
func pour(dst io.Writer, src io.Reader) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := src.Read(buffer)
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
		case n == len(buffer):
			select {
			case splicing <- struct{}{}:
				_, err := io.Copy(dst, src)
				<-splicing
				return err
			default:
			}
		}
	}
}

// closeWrite passes on the end of one direction, or of both if c cannot half-close.
func closeWrite(c io.Closer) {
	if half, ok := c.(interface{ CloseWrite() error }); !ok || errors.Is(half.CloseWrite(), errors.ErrUnsupported) {
		c.Close()
	}
}
