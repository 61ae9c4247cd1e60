package kube

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"
)

// maxRefusal is how much is read of a response that refuses an upgrade.
const maxRefusal = 64 << 10

// An upgradeConn is a connection for a library that writes its own HTTP upgrade
// request. The first Read sends what was written through a round tripper, and
// replays the response. After a 101 it is the upgraded connection.
//
// Until that Read returns, only one goroutine may use it.
type upgradeConn struct {
	// Conn supplies the addresses and deadlines alone. It is a noConn until the
	// upgrade, and then the socket beneath upgraded.
	net.Conn

	transport http.RoundTripper
	original  *http.Request // for its context, scheme and host

	request, response bytes.Buffer
	sent              bool
	err               error              // from sending the request
	refusal           []byte             // the body of a response other than 101
	upgraded          io.ReadWriteCloser // the body of a 101
}

func (c *upgradeConn) Write(p []byte) (int, error) {
	if c.upgraded != nil {
		return c.upgraded.Write(p)
	}
	return c.request.Write(p)
}

func (c *upgradeConn) Read(p []byte) (int, error) {
	if !c.sent {
		c.sent = true
		c.err = c.send()
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case c.response.Len() > 0 || c.upgraded == nil:
		return c.response.Read(p)
	}
	return c.upgraded.Read(p)
}

// send makes the request that the library wrote, and stores the response for Read.
func (c *upgradeConn) send() error {
	req, err := http.ReadRequest(bufio.NewReader(&c.request))
	if err != nil {
		return err
	}
	req.RequestURI = "" // only a server's requests may have it
	req.URL.Scheme, req.URL.Host = c.original.URL.Scheme, c.original.URL.Host
	socket := c.Conn
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { socket = info.Conn }}
	resp, err := c.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(c.original.Context(), trace)))
	if err != nil {
		return err
	}
	if upgraded, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		c.upgraded = upgraded
		c.Conn = socket
	} else {
		defer resp.Body.Close()
		timeout := time.AfterFunc(upgradeTimeout, func() { socket.Close() })
		defer timeout.Stop()
		c.refusal, err = io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
		if err != nil {
			return err
		}
		resp.Header.Del("Content-Length") // the body ends where the replay does
	}
	fmt.Fprintf(&c.response, "HTTP/1.1 %s\r\n", resp.Status)
	err = resp.Header.Write(&c.response)
	c.response.WriteString("\r\n")
	c.response.Write(c.refusal)
	return err
}

func (c *upgradeConn) Close() error {
	if c.upgraded == nil {
		return nil
	}
	return c.upgraded.Close()
}

// A noConn stands in for the socket before the upgrade. It has no addresses and
// ignores deadlines, since the request's context sets the time limit.
type noConn struct{ net.Conn }

func (noConn) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (noConn) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (noConn) SetDeadline(time.Time) error      { return nil }
func (noConn) SetReadDeadline(time.Time) error  { return nil }
func (noConn) SetWriteDeadline(time.Time) error { return nil }
