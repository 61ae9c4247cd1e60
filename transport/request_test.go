package transport_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A callLog records the hooks that a request calls, in order.
type callLog struct {
	mu    sync.Mutex
	calls []string
}

func (l *callLog) add(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, name)
}

// take returns the calls so far, and forgets them.
func (l *callLog) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := l.calls
	l.calls = nil
	return calls
}

func TestEveryHookRunsOnceAndInOrder(t *testing.T) {
	for _, scheme := range []string{"direct", "http", "https", "socks5"} {
		for _, target := range []struct{ url, protocol, want string }{
			{"http://traced.test", "http/1.1", "HTTP/1.1"},
			{"https://traced.test", "http/1.1", "HTTP/1.1"},
			{"https://traced.test", "h2", "HTTP/2.0"},
		} {
			t.Run(fmt.Sprint(scheme, " ", target.url, " ", target.protocol), func(t *testing.T) {
				f, log := newFixture(t), new(callLog)
				// HTTP/2 calls WroteRequest after it sends, so a quick answer could overtake it.
				wrote := make(chan struct{}, 4)
				handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					<-wrote
					echo(w, r)
				})
				secure := f.ca.Server("traced.test")
				secure.NextProtos = []string{target.protocol}
				secure.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
					log.add("hello-at-target")
					return nil, nil
				}
				listeners := map[string]string{
					"traced.test:443": f.Serve("traced.test:443", secure, handler).Listener.Addr().String(),
					"traced.test:80":  f.Serve("traced.test:80", nil, handler).Listener.Addr().String(),
				}
				var proxyTLS *tls.Config
				if scheme == "https" {
					proxyTLS = f.ca.Server("p.test")
					proxyTLS.NextProtos = []string{"http/1.1"}
				}
				if scheme != "socks5" && strings.HasPrefix(target.url, "http:") {
					// The handler stands in for a forwarding proxy, since simnet's keeps no connection open.
					listeners["p.test:1"] = f.Serve("p.test:1", proxyTLS, handler).Listener.Addr().String()
				} else {
					listeners["p.test:1"] = (&simnet.Proxy{Network: f.Network, TLS: proxyTLS}).Start("p.test:1")
				}
				// Dialling by name makes a real look-up, in the hosts file.
				dial := func(ctx context.Context, _, addr string) (net.Conn, error) {
					return new(net.Dialer).DialContext(ctx, "tcp4", strings.Replace(listeners[addr], "127.0.0.1", "localhost", 1))
				}
				tr, err := transport.Wrap(&http.Transport{DialContext: dial, ForceAttemptHTTP2: true}, f.router, transport.Options{
					Override: func(*http.Request) (*url.URL, error) {
						log.add("Override")
						if scheme == "direct" {
							return nil, nil
						}
						return &url.URL{Scheme: scheme, Host: "p.test:1"}, nil
					},
				})
				if err != nil {
					t.Fatal(err)
				}
				defer tr.CloseIdleConnections()
				ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
					GetConn:           func(string) { log.add("GetConn") },
					DNSStart:          func(httptrace.DNSStartInfo) { log.add("DNSStart") },
					DNSDone:           func(httptrace.DNSDoneInfo) { log.add("DNSDone") },
					ConnectStart:      func(_, _ string) { log.add("ConnectStart") },
					ConnectDone:       func(_, _ string, _ error) { log.add("ConnectDone") },
					TLSHandshakeStart: func() { log.add("TLSHandshakeStart") },
					TLSHandshakeDone:  func(s tls.ConnectionState, _ error) { log.add("TLSHandshakeDone:" + s.ServerName) },
					GotConn:           func(httptrace.GotConnInfo) { log.add("GotConn") },
					WroteRequest: func(httptrace.WroteRequestInfo) {
						log.add("WroteRequest")
						wrote <- struct{}{}
					},
					GotFirstResponseByte: func() { log.add("GotFirstResponseByte") },
				})

				cold := "DNSStart DNSDone ConnectStart ConnectDone"
				if strings.HasPrefix(target.url, "https:") {
					cold += " TLSHandshakeStart hello-at-target TLSHandshakeDone:traced.test"
				}
				for _, dialHooks := range []string{cold, ""} {
					req, _ := http.NewRequestWithContext(ctx, http.MethodGet, target.url, nil)
					resp, err := tr.RoundTrip(req)
					if got, err := read(resp, err); got != target.want || resp.Request != req {
						t.Fatalf("got %q, %v", got, err)
					}
					want := strings.Fields("Override GetConn " + dialHooks + " GotConn WroteRequest GotFirstResponseByte")
					if diff := cmp.Diff(want, log.take()); diff != "" {
						t.Errorf("calls (-want +got):\n%s", diff)
					}
				}
			})
		}
	}
}

func TestTraceSeesAFailedHandshake(t *testing.T) {
	f, log := newFixture(t), new(callLog)
	f.store(proxy.Config{HTTPSProxy: "proxy.test:3128"})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		TLSHandshakeStart: func() { log.add("start") },
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			log.add(fmt.Sprint("done, unverified: ", errors.As(err, new(*tls.CertificateVerificationError))))
		},
	})
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://cloud.test", nil)
	_, err := read(f.transport(transport.Options{}).RoundTrip(req))
	_ = failure(t, err, transport.StageTargetTLS)
	if diff := cmp.Diff([]string{"start", "done, unverified: true"}, log.take()); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

func TestRequestsOfProxyAuthStayOutOfTheTrace(t *testing.T) {
	f, log := newFixture(t), new(callLog)
	f.store(proxy.Config{HTTPSProxy: "proxy.test:3128"})
	vault := f.Serve("vault.test:80", nil, echo)
	tr := f.transport(transport.Options{ProxyAuth: func(ctx context.Context, _ *url.URL) (*url.Userinfo, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+vault.Listener.Addr().String(), nil)
		_, err := read((&http.Transport{DisableKeepAlives: true}).RoundTrip(req))
		log.add(fmt.Sprint("ProxyAuth: ", err))
		return nil, errors.New("the vault is sealed")
	}})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		GetConn:     func(addr string) { log.add("GetConn " + addr) },
		ConnectDone: func(_, _ string, _ error) { log.add("ConnectDone") },
		GotConn:     func(httptrace.GotConnInfo) { log.add("GotConn") },
	})
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://cloud.test", nil)
	_, err := read(tr.RoundTrip(req))
	_ = failure(t, err, transport.StageProxyAuth)
	if diff := cmp.Diff([]string{"ProxyAuth: <nil>"}, log.take()); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}
