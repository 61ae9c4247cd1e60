package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/socket"
)

// An upload is a request's body, which the transport reads in a goroutine of its own.
type upload struct {
	client       *clientConn
	body         io.Reader
	invite       sync.Once // tells a client that waits for "100 Continue" to send
	done, broken atomic.Bool
	empty        bool
	held         atomic.Pointer[func()] // releases the connection of the latest try
	wrote        chan error             // how that try's writing ended

	mu      sync.Mutex // held for a read
	stopped bool
}

func newUpload(c *clientConn, req *http.Request) *upload {
	u := &upload{client: c, body: req.Body, empty: req.ContentLength == 0}
	if !u.empty {
		u.wrote = make(chan error, 1)
	}
	u.done.Store(u.empty)
	if !req.ProtoAtLeast(1, 1) || !httpguts.HeaderValuesContainsToken(req.Header["Expect"], "100-continue") {
		u.invite.Do(func() {})
	}
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.stopped {
		return 0, net.ErrClosed
	}
	u.invite.Do(func() { _, _ = io.WriteString(u.client.conn, "HTTP/1.1 100 Continue\r\n\r\n") }) // The read reports a failure.
	n, err := u.body.Read(p)
	if errors.Is(err, io.EOF) {
		u.done.Store(true)
	} else if err != nil {
		u.broken.Store(true)
	}
	return n, err
}

// trace follows the request to its connection, and holds that open for the body.
func (u *upload) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			u.client.target.Store(new(info.Conn))
			if u.empty {
				return
			}
			u.release()
			u.held.Store(new(hold(info.Conn)))
			select {
			case <-u.wrote:
			default:
			}
		},
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil && u.done.Load() {
				u.client.delivered.Store(true)
			}
			select {
			case u.wrote <- info.Err:
			default:
			}
		},
	}
}

// release lets the transport close its connection.
func (u *upload) release() {
	if release := u.held.Swap(nil); release != nil {
		(*release)()
	}
}

// finish waits for the rest of a body that has had its answer. It reports false if that was cut,
// other than by the client or the server.
func (u *upload) finish(ctx context.Context) bool {
	if u.empty {
		return true
	}
	select {
	case err := <-u.wrote:
		if release := u.held.Swap(nil); release != nil {
			time.AfterFunc(time.Second, *release) // net/http sends the last chunk just after it has said so.
		}
		if ctx.Err() == nil {
			return u.broken.Load() || !errors.Is(err, net.ErrClosed)
		}
	case <-ctx.Done():
	}
	return u.client.delivered.Load() || !socket.Connected(u.client.conn)
}

// stop takes the client's connection back from the transport.
func (u *upload) stop() {
	u.release()
	if u.done.Load() {
		return
	}
	_ = u.client.conn.SetReadDeadline(time.Now()) // fails only once closed, which ends a read too
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
}
