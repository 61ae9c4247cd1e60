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

const maxRefusal = 64 << 10

// A bridge is a connection for a library that writes its own upgrade request.
// At the first Read it sends what was written through a round tripper, and
// plays the answer back. After a 101 it is the upgraded connection.
//
// Until that Read returns, only one goroutine may use it.
type bridge struct {
	via      http.RoundTripper
	original *http.Request // for its context, scheme and host

	request, answer bytes.Buffer
	sent            bool
	err             error
	refusal         []byte // the body of an answer other than 101

	upgraded io.ReadWriteCloser
	conn     net.Conn // beneath upgraded
}

func (b *bridge) Write(p []byte) (int, error) {
	if b.upgraded != nil {
		return b.upgraded.Write(p)
	}
	return b.request.Write(p)
}

func (b *bridge) Read(p []byte) (int, error) {
	if !b.sent {
		b.sent, b.err = true, b.send()
	}
	switch {
	case b.err != nil:
		return 0, b.err
	case b.answer.Len() > 0 || b.upgraded == nil:
		return b.answer.Read(p)
	}
	return b.upgraded.Read(p)
}

func (b *bridge) send() error {
	req, err := http.ReadRequest(bufio.NewReader(&b.request))
	if err != nil {
		return err
	}
	req.RequestURI, req.URL.Scheme, req.URL.Host = "", b.original.URL.Scheme, b.original.URL.Host
	var conn net.Conn
	resp, err := b.via.RoundTrip(req.WithContext(httptrace.WithClientTrace(b.original.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { conn = info.Conn },
	})))
	if err != nil {
		return err
	}
	if upgraded, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		b.upgraded, b.conn = upgraded, conn
	} else {
		defer resp.Body.Close()
		defer time.AfterFunc(upgradeTimeout, func() { conn.Close() }).Stop()
		if b.refusal, err = io.ReadAll(io.LimitReader(resp.Body, maxRefusal)); err != nil {
			return err
		}
		resp.Header.Del("Content-Length") // the body ends where the playback does
	}
	fmt.Fprintf(&b.answer, "HTTP/1.1 %s\r\n", resp.Status)
	err = resp.Header.Write(&b.answer)
	b.answer.WriteString("\r\n")
	b.answer.Write(b.refusal)
	return err
}

func (b *bridge) Close() error {
	if b.upgraded == nil {
		return nil
	}
	return b.upgraded.Close()
}

// Before the upgrade there are no addresses, and the context is the deadline.

func (b *bridge) LocalAddr() net.Addr                { return b.socket().LocalAddr() }
func (b *bridge) RemoteAddr() net.Addr               { return b.socket().RemoteAddr() }
func (b *bridge) SetDeadline(t time.Time) error      { return b.socket().SetDeadline(t) }
func (b *bridge) SetReadDeadline(t time.Time) error  { return b.socket().SetReadDeadline(t) }
func (b *bridge) SetWriteDeadline(t time.Time) error { return b.socket().SetWriteDeadline(t) }

func (b *bridge) socket() net.Conn {
	if b.conn == nil {
		return unconnected{}
	}
	return b.conn
}

type unconnected struct{ net.Conn }

func (unconnected) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (unconnected) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (unconnected) SetDeadline(time.Time) error      { return nil }
func (unconnected) SetReadDeadline(time.Time) error  { return nil }
func (unconnected) SetWriteDeadline(time.Time) error { return nil }
