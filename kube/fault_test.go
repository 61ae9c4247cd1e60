package kube_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A peer is the proxy's end of a connection, and then the API server's.
type peer struct {
	net.Conn
	socket  *net.TCPConn
	stalled func()
}

// A step is one thing that a faulty peer does.
type step func(*peer)

func hear(p *peer)      { _, _ = http.ReadRequest(bufio.NewReader(p)) }
func hearAByte(p *peer) { _, _ = p.Read(make([]byte, 1)) }
func stall(p *peer)     { p.stalled(); _, _ = io.Copy(io.Discard, p) }
func drain(p *peer)     { _, _ = io.Copy(io.Discard, p) }
func reset(p *peer)     { _ = p.socket.SetLinger(0); p.socket.Close() }
func tunnel(p *peer)    { hear(p); say("HTTP/1.1 200 OK\r\n\r\n")(p) }

func say(text string) step { return func(p *peer) { _, _ = io.WriteString(p, text) } }

func answer(status string) []step {
	return []step{hear, say("HTTP/1.1 " + status + "\r\nContent-Length: 999\r\n\r\n"), drain}
}

func secure(ca *simnet.CA) step {
	return func(p *peer) {
		conn := tls.Server(p.Conn, ca.Server("10.96.0.1", "p.test"))
		_, p.Conn = conn.Handshake(), conn
	}
}

func endlessHeaders(p *peer) {
	_, err := io.WriteString(p, "HTTP/1.1 200 OK\r\n")
	for line := "X: " + strings.Repeat("x", 8000) + "\r\n"; err == nil; {
		_, err = io.WriteString(p, line)
	}
}

type fault struct {
	name, scheme string
	steps        []step
	dial         func(ctx context.Context, stalled func()) error // in place of steps
	stage        transport.Stage
	text         string
	stalls       bool
	is           func(error) bool
}

func faults(ca *simnet.CA) []fault {
	stranger := simnet.NewCA("Stranger CA")
	hang := func(ctx context.Context, stalled func()) error { stalled(); <-ctx.Done(); return ctx.Err() }
	fail := func(err error) func(context.Context, func()) error {
		return func(context.Context, func()) error { return &net.OpError{Op: "dial", Err: err} }
	}
	return []fault{
		{name: "unknown name", dial: fail(&net.DNSError{IsNotFound: true}), stage: "resolve", text: "check HTTPS_PROXY"},
		{name: "refuse", dial: fail(syscall.ECONNREFUSED), stage: "dial", text: "the proxy itself", is: utilnet.IsConnectionRefused},
		{name: "403", steps: answer("403 SECRET"), stage: "connect", text: `add "10.96.0.1" to NO_PROXY`},
		{name: "407", steps: answer("407 No"), stage: "proxy-auth", text: "password"},
		{
			name:  "407 NTLM",
			steps: answer("407 No\r\nProxy-Authenticate: Negotiate\r\nProxy-Authenticate: NTLM"),
			stage: "proxy-auth",
			text:  "Negotiate or NTLM, which needs Options.Login from the package wayout/transport/negotiate",
		},
		{name: "502", steps: answer("502 No"), stage: "connect", text: "502 Bad Gateway"},
		{name: "hang up", steps: []step{hear}, stage: "connect", text: "EOF", is: utilnet.IsProbableEOF},
		{name: "reset", steps: []step{hear, reset}, stage: "connect", is: utilnet.IsConnectionReset},
		{name: "garbage", steps: []step{hear, say("SECRET\x1b[2J"), drain}, stage: "connect", text: "not HTTP"},
		{name: "endless headers", steps: []step{hear, endlessHeaders}, stage: "connect", text: "64 KiB"},
		{
			name:   "proxy without TLS",
			scheme: "https",
			steps:  []step{say("HTTP/1.1 400 No\r\n\r\n"), drain},
			stage:  "proxy-tls",
			text:   "write http://",
		},
		{name: "untrusted proxy", scheme: "https", steps: []step{secure(stranger), drain}, stage: "proxy-tls", text: "Stranger CA"},
		{
			name:  "untrusted CA",
			steps: []step{tunnel, secure(stranger), drain},
			stage: "target-tls",
			text:  `"CN=Stranger CA", so the proxy may be intercepting`,
		},
		{name: "garbage from target", steps: []step{tunnel, secure(ca), hear, say("nonsense\r\n\r\n"), drain}, stage: "request"},
		{name: "endless headers from target", steps: []step{tunnel, secure(ca), hear, endlessHeaders}, stage: "request", text: "exceeded"},
		{
			name:  "reset mid-body",
			steps: []step{tunnel, secure(ca), hear, say("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"), reset},
			stage: "request",
			is:    utilnet.IsConnectionReset,
		},

		{name: "stall at resolve", stalls: true, stage: "resolve", dial: func(ctx context.Context, stalled func()) error {
			httptrace.ContextClientTrace(ctx).DNSStart(httptrace.DNSStartInfo{})
			return hang(ctx, stalled)
		}},
		{name: "stall at dial", stalls: true, dial: hang, stage: "dial"},
		{name: "stall at proxy TLS", stalls: true, scheme: "https", steps: []step{hearAByte, stall}, stage: "proxy-tls"},
		{name: "stall at CONNECT", stalls: true, steps: []step{hear, stall}, stage: "connect"},
		{name: "stall at SOCKS", stalls: true, scheme: "socks5", steps: []step{hearAByte, stall}, stage: "connect"},
		{name: "stall at target TLS", stalls: true, steps: []step{tunnel, hearAByte, stall}, stage: "target-tls"},
		{name: "stall at response", stalls: true, steps: []step{tunnel, secure(ca), hear, stall}, stage: "request"},
	}
}

// An expiring context reaches its deadline when told to, so that no test races a clock.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

var passwords atomic.Int32

func TestFaults(t *testing.T) {
	ca := simnet.NewCA("Cluster CA")
	for _, fault := range faults(ca) {
		for name, call := range traffic {
			t.Run(fault.name+"/"+name, func(t *testing.T) {
				f := newFixture(t)
				ctx, expire := context.WithCancelCause(t.Context())
				defer expire(nil)
				stalled := func() { expire(context.DeadlineExceeded) }
				f.Listen("p.test:1", func(conn net.Conn) {
					p := &peer{conn, conn.(*net.TCPConn), stalled}
					for _, step := range fault.steps {
						step(p)
					}
				})
				if fault.dial != nil {
					f.config.Dial = func(ctx context.Context, _, addr string) (net.Conn, error) {
						if addr != "p.test:1" {
							t.Errorf("dialled %s", addr)
						}
						return nil, fault.dial(ctx, stalled)
					}
				}
				f.config.CAData = ca.PEM
				// A password of its own, since the process remembers those that were rejected.
				f.store(proxy.Config{HTTPSProxy: fmt.Sprint(cmp.Or(fault.scheme, "http"), "://u:SECRET", passwords.Add(1), "@p.test:1")})
				defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

				// Only the context can end a stall in time for the leak check.
				long := transport.Options{DialTimeout: time.Hour, ConnectTimeout: time.Hour, HandshakeTimeout: time.Hour}
				err := call(expiring{ctx}, f.configure(kube.Options{Transport: long}))

				text := fmt.Sprint(err)
				if !strings.Contains(text, "): "+string(fault.stage)+": ") || !strings.Contains(text, fault.text) ||
					strings.Contains(text, "SECRET") {
					t.Errorf("got %v\nwant stage %s, and %q", err, fault.stage, fault.text)
				}
				// client-go's SPDY negotiation keeps only an error's text.
				if e := (*transport.Error)(nil); name != "SPDY" {
					if !errors.As(err, &e) || e.Stage != fault.stage || e.Timeout() != fault.stalls ||
						errors.Is(err, context.DeadlineExceeded) != fault.stalls || fault.is != nil && !fault.is(err) {
						t.Errorf("the error does not answer to its checks: %#v", e)
					}
				}
				if slices.Contains(f.Dialled(), apiAddress) {
					t.Error("went direct")
				}
				if !simnet.Eventually(func() bool { return f.Open() == 0 }) {
					t.Errorf("%d sockets stay open", f.Open())
				}
			})
		}
	}
}
