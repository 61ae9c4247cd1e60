package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/wayout/wayout/internal/hostport"
)

// maxConnectReply limits the head of a proxy's answer to CONNECT, in bytes.
const maxConnectReply = 64 << 10

// usualHead has room for most CONNECT requests, and for most answers that accept one.
const usualHead = 256

// A callbackError is a failure of the base transport's GetProxyConnectHeader or
// OnProxyConnectResponse.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// sendConnect sends one CONNECT, and returns the head of the answer and the
// bytes that came after it.
func (d *dialer) sendConnect(ctx context.Context, conn net.Conn, authorization string) (*http.Response, []byte, error) {
	target := hostport.FromURL(d.route.url)
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if d.options.Login != nil {
		req.Header.Set("Proxy-Connection", "keep-alive") // Without it, an HTTP/1.0 proxy closes in the middle of NTLM's handshake.
	}
	inherited := d.base.ProxyConnectHeader
	if get := d.base.GetProxyConnectHeader; get != nil {
		header, err := get(untraced(ctx), d.route.proxyURL(), target)
		if err != nil {
			return nil, nil, callbackError{err}
		}
		inherited = header
	}
	for _, header := range []http.Header{inherited, d.options.ConnectHeader} {
		for name, values := range header {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if d.route.foreign {
		req.Header = http.Header{"Proxy-Connection": req.Header["Proxy-Connection"]} // Any other may hold a token.
	} else if d.route.ownLogin {
		req.Header.Del("Proxy-Authorization")
	}
	if authorization != "" {
		req.Header.Set("Proxy-Authorization", authorization)
	}
	var head bytes.Buffer // For any other writer, Write makes a buffer of 4 KiB.
	head.Grow(usualHead)
	if err := req.Write(&head); err != nil {
		return nil, nil, err
	}
	if _, err := head.WriteTo(conn); err != nil {
		return nil, nil, err
	}

	resp, early, err := readReply(conn, req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if onResponse := d.base.OnProxyConnectResponse; onResponse != nil {
		if err := onResponse(untraced(ctx), d.route.proxyURL(), req, resp); err != nil {
			return nil, nil, callbackError{err}
		}
	}
	return resp, early, nil
}

var errNotHTTP = errors.New("the proxy's reply is not HTTP")

// isMalformedReply recognises net/http's errors that quote a reply, which could
// echo the request's URL or the proxy's credentials. It has to read their text,
// since net/http makes them with no type of their own.
func isMalformedReply(e *Error) bool {
	if e == nil || e.Stage != StageRequest {
		return false
	}
	text := e.Err.Error()
	return strings.Contains(text, "malformed HTTP") || strings.Contains(text, "malformed MIME")
}

// readReply reads the head of the answer to CONNECT, and returns the bytes
// that came after it. Its errors never quote the reply, which could echo the
// credentials.
func readReply(conn io.Reader, req *http.Request) (resp *http.Response, early []byte, err error) {
	source := &recordingReader{Reader: conn}
	limited := &io.LimitedReader{R: source, N: maxConnectReply}
	r := bufio.NewReaderSize(limited, usualHead)
	// Garbage need not hold a line end, so do not wait for one.
	start, err := r.Peek(len("HTTP/"))
	if string(start) != "HTTP/"[:len(start)] {
		return nil, nil, errNotHTTP
	}
	if err != nil {
		return nil, nil, err
	}
	for resp == nil || resp.StatusCode/100 == 1 {
		resp, err = readHead(r, req)
		switch {
		case err == nil:
		case limited.N == 0:
			return nil, nil, errors.New("the proxy's reply has more than 64 KiB of headers")
		case source.err != nil:
			return nil, nil, source.err
		default:
			return nil, nil, errNotHTTP
		}
	}
	early, _ = r.Peek(r.Buffered())
	return resp, early, nil
}

// readHead is [http.ReadResponse] for an answer to CONNECT. An acceptance has no
// body, whatever its headers say (RFC 9110, section 9.3.6), and a refusal's is at most
// skipped. So net/http gets only the status line, and cannot object to a body's framing.
func readHead(r *bufio.Reader, req *http.Request) (*http.Response, error) {
	lines := textproto.NewReader(r)
	statusLine, err := lines.ReadLine()
	if err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(bufio.NewReaderSize(strings.NewReader(statusLine+"\r\n\r\n"), len(statusLine)+4), req)
	if err != nil {
		return nil, err
	}
	header, err := lines.ReadMIMEHeader()
	if err != nil {
		return nil, err
	}
	resp.Header = http.Header(header)
	resp.Body = http.NoBody
	return resp, nil
}

// A recordingReader keeps the error of its last read, which tells a failure to
// read from a failure to parse.
type recordingReader struct {
	io.Reader
	err error
}

func (r *recordingReader) Read(p []byte) (n int, err error) {
	n, r.err = r.Reader.Read(p)
	return n, r.err
}
