package transport_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/transport"
)

// The codes roots-kept, ca-file-broken and idle-timeout need options, and are
// pinned by the tests of those options.
func TestHintCodes(t *testing.T) {
	f := newFixture(t)
	// say starts a server that sends its reply at once, and stays until the client leaves.
	say := func(addr, reply string) {
		f.Listen(addr, func(c net.Conn) {
			_, _ = io.WriteString(c, reply)
			_, _ = io.Copy(io.Discard, c)
		})
	}
	say("ssh.test:1", "SSH-2.0-server\r\n")
	say("ntlm.test:1", "HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\n\r\n")
	say("both.test:1", "HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM, Basic\r\n\r\n")
	say("relay-login.test:1", "HTTP/1.1 502 No\r\nWayout-Stage: proxy-auth\r\n\r\n")
	say("relay-denied.test:1", "HTTP/1.1 403 No\r\nWayout-Stage: connect\r\n\r\n")
	say("socks-no-method.test:1", "\x05\xff")
	say("socks-gssapi.test:1", "\x05\x01")
	say("socks-denies.test:1", "\x05\x02\x01\x00\x05\x02\x00\x01")
	f.Listen("socks-hangup.test:1", func(c net.Conn) {
		_, _ = io.WriteString(c, "\x05\x02")
		_ = c.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, c)
	})
	f.Listen("hangup.test:1", func(c net.Conn) { _, _ = http.ReadRequest(bufio.NewReader(c)) })
	(&simnet.Proxy{Network: f.Network, Allow: func(string) bool { return false }}).Start("login.test:1")
	(&simnet.Proxy{Network: f.Network, Deny: []string{"cloud.test:443"}}).Start("deny.test:1")
	mutual := f.ca.Server("mutual.test")
	mutual.ClientAuth = tls.RequireAnyClientCert
	(&simnet.Proxy{Network: f.Network, TLS: mutual}).Start("mutual.test:1")
	f.Serve("private.test:443", simnet.NewCA("Private").Server("private.test"), echo)
	f.Serve("misnamed.test:443", f.ca.Server("other.test"), echo)
	f.Serve("old.test:443", &tls.Config{Certificates: []tls.Certificate{f.ca.IssueAt(time.Now().Add(-48*time.Hour), "old.test")}}, echo)

	for _, tt := range []struct {
		via, list, target string
		stage             transport.Stage
		code              transport.HintCode
	}{
		{"gone.test:1", "", "cloud.test", "dial", "proxy-unreachable"},
		{"ssh.test:1", "", "cloud.test", "connect", "proxy-not-http"},
		{"https://ssh.test:1", "", "cloud.test", "proxy-tls", "proxy-not-tls"},
		{"https://mutual.test:1", "", "cloud.test", "proxy-tls", "proxy-client-cert"},
		{"login.test:1", "", "cloud.test", "proxy-auth", "proxy-credentials"},
		{"both.test:1", "", "cloud.test", "proxy-auth", "proxy-credentials"},
		{"ntlm.test:1", "", "cloud.test", "proxy-auth", "proxy-auth-scheme"},
		{"hangup.test:1", "", "cloud.test", "connect", "proxy-silent"},
		{"deny.test:1", "", "cloud.test", "connect", "proxy-denied"},
		{"proxy.test:3128", "", "gone.test", "connect", "proxy-gateway"},
		{"relay-login.test:1", "", "cloud.test", "connect", "relay-failed"},
		{"relay-denied.test:1", "", "cloud.test", "connect", "proxy-denied"},
		{"socks5://u:p@login.test:1", "", "cloud.test", "proxy-auth", "proxy-credentials"},
		{"socks5://socks-no-method.test:1", "", "cloud.test", "proxy-auth", "proxy-credentials"},
		{"socks5://u:p@socks-gssapi.test:1", "", "cloud.test", "proxy-auth", "proxy-credentials"},
		{"socks5://u:p@socks-hangup.test:1", "", "cloud.test", "connect", "proxy-silent"},
		{"socks5://u:right@socks-denies.test:1", "", "cloud.test", "connect", "tunnel-failed"},
		{"socks5://deny.test:1", "", "cloud.test", "connect", "tunnel-failed"},
		{"socks5://ssh.test:1", "", "cloud.test", "connect", "tunnel-failed"},
		{"proxy.test:3128", "gone.test", "gone.test", "dial", "target-listed"},
		{"", "", "gone.test", "dial", "proxy-unset"},
		{"", "", "ssh.test:1", "target-tls", "target-not-tls"},
		{"", "", "private.test", "target-tls", "unknown-ca"},
		{"proxy.test:3128", "", "private.test", "target-tls", "unknown-ca"},
		{"proxy.test:3128", "", "misnamed.test", "target-tls", "wrong-name"},
		{"", "", "misnamed.test", "target-tls", ""},
		{"", "", "old.test", "target-tls", "cert-expired"},
	} {
		t.Run(fmt.Sprint(tt.target, " by ", tt.via), func(t *testing.T) {
			f.use(tt.via, tt.list)
			_, err := fetch(f.transport(transport.Options{}), "https://"+tt.target)
			if e := failure(t, err, tt.stage); e.HintCode != tt.code {
				t.Errorf("got the code %q, want %q: %v", e.HintCode, tt.code, e)
			}
		})
	}
}

func TestOnlyAMissingRouteSuggestsAProxy(t *testing.T) {
	f := newFixture(t)
	f.use("", "")
	for errno, want := range map[syscall.Errno]transport.HintCode{
		syscall.ENETUNREACH: "proxy-unset", syscall.EHOSTUNREACH: "proxy-unset", syscall.ECONNREFUSED: "",
	} {
		tr, _ := transport.Wrap(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, fmt.Errorf("dialling unreachable.test: %w", os.NewSyscallError("connect", errno))
		}}, f.router, transport.Options{})
		_, err := fetch(tr, "https://unreachable.test")
		if e := failure(t, err, transport.StageDial); e.HintCode != want {
			t.Errorf("%v: got the code %q, want %q", errno, e.HintCode, want)
		}
	}
}
