package transport_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// These tests run the default limits on synctest's clock, over pipes.

func overPipe(t *testing.T, c proxy.Config, options transport.Options, serve func(net.Conn)) http.RoundTripper {
	rules, err := c.Compile()
	if err != nil {
		t.Fatal(err)
	}
	tr, err := transport.Wrap(&http.Transport{ForceAttemptHTTP2: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if serve == nil {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			near, far := net.Pipe()
			go func() { defer far.Close(); serve(far) }()
			return near, nil
		}}, proxy.NewRouter(rules), options)
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func TestEachStageHasADefaultLimit(t *testing.T) {
	swallow := func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }
	for _, tt := range []struct {
		via   string
		serve func(net.Conn)
		stage transport.Stage
		limit time.Duration
	}{
		{"http://p.test", nil, transport.StageDial, 10 * time.Second},
		{"https://p.test", swallow, transport.StageProxyTLS, 10 * time.Second},
		{"http://p.test", swallow, transport.StageConnect, 20 * time.Second},
		{"socks5://p.test", swallow, transport.StageConnect, 20 * time.Second},
		{"", swallow, transport.StageTargetTLS, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := fetch(overPipe(t, proxy.Config{HTTPSProxy: tt.via}, transport.Options{}, tt.serve), "https://cloud.test")
			if e := failure(t, err, tt.stage, "no answer within"); !e.Timeout() || time.Since(start) != tt.limit {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
		})
	}
}

func TestRequestThatEndsFirstNamesTheStageAndEndsItsDial(t *testing.T) {
	for _, tt := range []struct {
		via   string
		stage transport.Stage
	}{
		{"https://p.test", transport.StageProxyTLS},
		{"http://p.test", transport.StageConnect},
		{"socks5://p.test", transport.StageConnect},
		{"", transport.StageTargetTLS},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, closed := time.Now(), make(chan struct{})
			tr := overPipe(t, proxy.Config{HTTPSProxy: tt.via}, transport.Options{}, func(c net.Conn) {
				_, _ = io.Copy(io.Discard, c)
				close(closed)
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://cloud.test", nil)
			_, err := read(tr.RoundTrip(req))
			<-closed
			if e := failure(t, err, tt.stage); !e.Timeout() || time.Since(start) != time.Second {
				t.Errorf("closed after %v: %v", time.Since(start), err)
			}
		})
	}
}

// A lossyConn can start to drop all it is given, as a firewall does.
type lossyConn struct {
	net.Conn
	dropped atomic.Bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.dropped.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestSilentlyDroppedTunnelIsNoticed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		synctest.Test(t, func(t *testing.T) {
			ca := simnet.NewCA("Test CA")
			secure := ca.Server("cloud.test")
			secure.NextProtos, secure.SessionTicketsDisabled = []string{protocol}, true
			lossy := new(lossyConn)
			tr := overPipe(t, proxy.Config{TrustedCA: ca.PEM}, transport.Options{IdleReadTimeout: 20 * time.Second}, func(c net.Conn) {
				lossy.Conn = c
				conn := tls.Server(lossy, secure)
				if protocol == "h2" && conn.Handshake() == nil {
					new(http2.Server).ServeConn(conn,
						&http2.ServeConnOpts{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
							w.(http.Flusher).Flush()
							<-r.Context().Done()
						})})
					return
				}
				_, _ = conn.Read(make([]byte, 4096))
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
				for range 20 {
					time.Sleep(15 * time.Second)
					_, _ = io.WriteString(conn, "1\r\n.\r\n")
				}
				_, _ = io.Copy(io.Discard, conn)
			})
			// A live connection outlasts every limit.
			drop := time.Now().Add(5 * time.Minute)
			time.AfterFunc(time.Until(drop), func() { lossy.dropped.Store(true) })
			_, err := fetch(tr, "https://cloud.test")
			if took := time.Since(drop); err == nil || took <= 0 || took > time.Minute {
				t.Errorf("%v after the drop: %v", took, err)
			}
			if protocol != "h2" {
				if e := failure(t, err, transport.StageRequest, "IdleReadTimeout"); e.HintCode != "idle-timeout" {
					t.Errorf("the hint's code is %q", e.HintCode)
				}
			}
			time.Sleep(time.Minute)
		})
	})
}
