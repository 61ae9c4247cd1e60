package relay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/socket"
	"github.com/wayout/wayout/transport"
)

// A request's head is held as plain bytes until its client is admitted, because
// parsed it can take a hundred times the room.
const (
	maxUnadmittedHead = 32 << 10
	maxHead           = 1 << 20
	maxHeadLines      = 2000
)

var errLongHead = refusal{status: http.StatusRequestHeaderFieldsTooLarge, text: "the request has over 1 MiB or 2,000 lines of headers"}

// A clientConn is a connection to the relay.
//
// The relay reads requests itself, because net/http's server parses a head before
// anyone can refuse it, throws the Host header away, and takes a half-close for leaving.
type clientConn struct {
	conn   *net.TCPConn
	unread []byte // has come from conn, and Read has yet to give it
	scope  *scope // of its latest plain request
	room   []byte // empty; the heads of a client that sends many requests are read into it

	admitted bool   // it counts toward the relay's maxClients
	fromNode bool   // its first request was a CONNECT of Node's fetch
	origin   string // the host and port of its tunnel, if the relay reads the requests in that

	answered bool                               // an earlier request has had its answer
	giveUp   atomic.Pointer[context.CancelFunc] // ends the latest plain request; nil in a tunnel

	tunnel *bridge                // is to start once serve has returned
	bridge atomic.Pointer[bridge] // has started

	busy      atomic.Bool              // a request is being carried
	target    atomic.Pointer[net.Conn] // where the request goes, once that is connected
	delivered atomic.Bool              // target has been given all that the client had for it
	steps     atomic.Uint64            // grows as bytes move, and is odd while the relay waits for the client's
}

func (c *clientConn) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		if c.unread = c.unread[n:]; len(c.unread) == 0 {
			c.unread = nil // An idle tunnel does not keep its request.
		}
		return n, nil
	}
	c.steps.Add(1)
	defer c.steps.Add(1)
	return c.conn.Read(p)
}

var requestReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// takeBack has Read give again what in has read ahead. That is the last use of in.
func (c *clientConn) takeBack(in *bufio.Reader) {
	ahead, _ := in.Peek(in.Buffered())
	c.unread = slices.Concat(ahead, c.unread)
	in.Reset(nil)
	requestReaders.Put(in)
}

// peekHead returns the next request's line and headers, and leaves them unread.
// Past limit, it returns those that have come, and errLongHead.
func (c *clientConn) peekHead(limit int) ([]byte, error) {
	for searched := 0; ; {
		c.unread = bytes.TrimLeft(c.unread, "\r\n") // Old clients send a blank line after a body.
		for line := range bytes.Lines(c.unread[searched:]) {
			if line[len(line)-1] != '\n' {
				break
			}
			searched += len(line)
			if len(line) == 1 || string(line) == "\r\n" {
				return c.unread[:searched], nil
			}
		}
		if len(c.unread) >= limit {
			return c.unread[:searched], errLongHead
		}
		if len(c.unread) == 0 && c.answered {
			c.room = slices.Grow(c.room, 1<<10)
			c.unread = c.room
		}
		c.unread = slices.Grow(c.unread, min(512, limit-len(c.unread)))
		n, err := c.conn.Read(c.unread[len(c.unread):min(cap(c.unread), limit)])
		if err != nil {
			return nil, err
		}
		c.unread = c.unread[:len(c.unread)+n]
	}
}

// readRequest reads the next request, as far as its body, and returns the reader that the body comes from.
func (c *clientConn) readRequest() (*http.Request, *bufio.Reader, error) {
	head, err := c.peekHead(maxHead)
	if err != nil {
		return nil, nil, err
	}
	if bytes.Count(head, []byte("\n")) > maxHeadLines {
		return nil, nil, errLongHead
	}
	host := headerIn(head, "Host")
	coded := headerIn(head, "Transfer-Encoding") != ""
	if c.origin != "" {
		c.unread = withOrigin(c.unread, c.origin)
	}
	c.unread = escapePercents(restoreBrackets(c.unread, host))
	in := requestReaders.Get().(*bufio.Reader)
	in.Reset(c)
	req, err := http.ReadRequest(in)
	switch {
	case err != nil: // Its text may quote a password.
		return nil, nil, refusal{status: http.StatusBadRequest, text: "the request is not valid HTTP/1"}
	case coded && !req.ProtoAtLeast(1, 1): // net/http ignores the header, and the body would pass for a request.
		return nil, nil, refusal{status: http.StatusBadRequest, text: "HTTP/1.0 has no Transfer-Encoding"}
	case req.URL.Host == "":
		return nil, nil, refusal{status: http.StatusBadRequest, text: "this is a proxy, so a request needs a whole URL"}
	case host != "":
		req.Host = host
	}
	return req, in, nil
}

// headerIn returns the value of a head's first header of that name.
func headerIn(head []byte, name string) string {
	for line := range bytes.Lines(head) {
		if key, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(key, []byte(name)) {
			return strings.TrimSpace(string(value))
		}
	}
	return ""
}

// A refusal is an answer of the relay's own.
type refusal struct {
	status int
	text   string
	stage  transport.Stage
}

func (r refusal) Error() string { return r.text }

// refuse sends the last answer of a connection.
func (c *clientConn) refuse(r refusal) {
	headers := fault.StageHeader + ": " + string(cmp.Or(r.stage, "relay")) + "\r\n"
	if r.status == http.StatusProxyAuthRequired {
		headers += "Proxy-Authenticate: Basic realm=\"wayout\"\r\n"
	}
	body := fault.Prefix + r.text + "\n"
	fmt.Fprintf(c.conn, "HTTP/1.1 %d %s\r\n%sContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		r.status, http.StatusText(r.status), headers, len(body), body)
	c.linger()
}

// linger lets the client read its answer. Closing with bytes unread sends a reset, which can overtake that.
func (c *clientConn) linger() {
	c.rest()
	_ = c.conn.CloseWrite()
	_ = c.conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, struct{ io.Reader }{c.conn})
}

// rest records that the client has no request under way.
func (c *clientConn) rest() {
	c.delivered.Store(true)
	c.target.Store(nil)
	c.busy.Store(false)
}

// close ends the connection and the one to its target. That goes first, or the
// failing copies would reset it, and drop what it has yet to get.
func (c *clientConn) close() {
	if giveUp := c.giveUp.Load(); giveUp != nil {
		(*giveUp)()
	}
	if target := c.target.Load(); target != nil {
		socket.Of(*target).Close()
	}
	c.conn.Close()
	if b := c.bridge.Load(); b != nil {
		b.wake()
	}
}
