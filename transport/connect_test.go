package transport_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/transport"
)

func TestAcceptedTunnelHasNoBody(t *testing.T) {
	for _, headers := range []string{
		"Transfer-Encoding: chunked", "Transfer-Encoding: identity", "transfer-encoding: gzip,\r\n chunked",
		"Transfer-Encoding: chunked\r\nTrailer: Content-Length",
		"Content-Length: 3", "Content-Length: -1", "Content-Length: many", "Content-Length:", "Content-Length: 1\r\nContent-Length: 2",
	} {
		f := newFixture(t)
		f.Listen("proxy.test:3128", func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\nhello", headers)
		})
		conn, err := f.transport(transport.Options{}).DialTCP(t.Context(), "cloud.test:22")
		if err != nil {
			t.Errorf("%q: %v", headers, err)
			continue
		}
		if got, err := io.ReadAll(conn); string(got) != "hello" || err != nil {
			t.Errorf("%q: got %q, %v", headers, got, err)
		}
		conn.Close()
	}
}

func TestRequestsOfConnectCallbacksAreTheirOwn(t *testing.T) {
	f, log := newFixture(t), new(callLog)
	other := f.transport(transport.Options{})
	callback := func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://vault.test", nil)
		_, err := read(other.RoundTrip(req))
		return err
	}
	for _, base := range []*http.Transport{
		{GetProxyConnectHeader: func(ctx context.Context, _ *url.URL, _ string) (http.Header, error) { return nil, callback(ctx) }},
		{OnProxyConnectResponse: func(ctx context.Context, _ *url.URL, _ *http.Request, _ *http.Response) error { return callback(ctx) }},
	} {
		base.DialContext = f.Dial
		tr, err := transport.Wrap(base, f.router, transport.Options{})
		if err != nil {
			t.Fatal(err)
		}
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GetConn:     func(addr string) { log.add("GetConn " + addr) },
			ConnectDone: func(_, _ string, _ error) { log.add("ConnectDone") },
		})
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://cloud.test", nil)
		_, err = read(tr.RoundTrip(req))
		if e := failure(t, err, transport.StageConnect, "vault.test"); e.Target != "cloud.test:443" {
			t.Errorf("the failure is that of %s", e.Target)
		}
		if diff := cmp.Diff([]string{"GetConn cloud.test:443", "ConnectDone"}, log.take()); diff != "" {
			t.Errorf("calls (-want +got):\n%s", diff)
		}
	}
}

func TestResetThatAWriteHeardAlsoFailsTheRead(t *testing.T) {
	f := newFixture(t)
	f.use("", "")
	f.Listen("cloud.test:80", func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		fmt.Fprint(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n")
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	})
	req, _ := http.NewRequest(http.MethodGet, "http://cloud.test", nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"x"}}
	resp, err := f.transport(transport.Options{}).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	for err == nil {
		_, err = resp.Body.(io.Writer).Write(make([]byte, 1<<10))
	}
	if _, readErr := read(resp, nil); !errors.Is(readErr, err) {
		t.Errorf("the write got %v, and the read %v", err, readErr)
	}
}

func TestRefusalIsReadWhateverFramesItsBody(t *testing.T) {
	for _, header := range []string{"Transfer-Encoding: identity", "Content-Length: -1", "Content-Length: 1\r\nContent-Length: 2"} {
		f := newFixture(t)
		f.Listen("proxy.test:3128", func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprintf(conn, "HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\n%s\r\n\r\n", header)
		})
		_, err := f.transport(transport.Options{}).DialTCP(t.Context(), "cloud.test:22")
		_ = failure(t, err, transport.StageProxyAuth, "NTLM")
	}
}
