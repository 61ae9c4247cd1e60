package transport_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestAMissingLoginIsNotCalledWrong(t *testing.T) {
	f := newFixture(t)
	f.proxy.Allow = func(string) bool { return false }
	f.use("http://proxy.test:3128", "")
	for _, target := range []string{"http://cloud.test", "https://cloud.test"} {
		_, err := fetch(f.transport(transport.Options{}), target)
		_ = failure(t, err, transport.StageProxyAuth, "wants a login")
	}
}

func TestZeroOptionsHoldBackAWrongPassword(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		for _, target := range []string{"http://cloud.test", "https://cloud.test"} {
			f := newFixture(t)
			var failed atomic.Int32
			f.proxy.Allow = func(login string) bool {
				if strings.HasSuffix(login, "old") {
					failed.Add(1)
				}
				return login == "me:SECRET"
			}
			f.use(scheme+"://me:SECRET-old@proxy.test:3128", "")
			rt := f.transport(transport.Options{})
			var err error
			for range 20 {
				_, err = fetch(rt, target)
			}
			_ = failure(t, err, transport.StageProxyAuth, "so as not to lock the account")
			// A stalled machine may reach the first retry.
			if n := failed.Load(); n < 1 || n > 2 {
				t.Errorf("%s by %s: %d failed logins", target, scheme, n)
			}
			f.use(scheme+"://me:SECRET@proxy.test:3128", "")
			if _, err := fetch(rt, target); err != nil {
				t.Errorf("%s by %s, with a new password: %v", target, scheme, err)
			}
		}
	}
}

func TestTransportsShareTheCountOfFailedLogins(t *testing.T) {
	for name, next := range map[string]func(f *fixture, i int) string{
		"routers of their own": func(f *fixture, _ int) string { f.router = new(proxy.Router); return "proxy.test:3128" },
		"proxies of their own": func(f *fixture, i int) string {
			addr := fmt.Sprint("proxy.test:", 4000+i)
			f.proxy.Start(addr)
			return addr
		},
	} {
		f := newFixture(t)
		var failed atomic.Int32
		f.proxy.Allow = func(login string) bool { return login != "" && failed.Add(1) < 0 }
		for i := range 20 {
			f.use("me:SECRET@"+next(f, i), "")
			_, err := fetch(f.transport(transport.Options{}), "https://cloud.test")
			_ = failure(t, err, transport.StageProxyAuth)
		}
		if n := failed.Load(); n < 1 || n > 3 {
			t.Errorf("%s: %d failed logins", name, n)
		}
	}
}

func TestSilentTargetsDoNotBlockAQuickOne(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		const silent = 20
		f, arrived := newFixture(t), make(chan bool, silent)
		ctx, cancel := context.WithCancel(t.Context())
		f.proxy.Allow = func(login string) bool { return login == "me:SECRET" }
		f.proxy.Screen = func(target, _ string) int {
			if strings.HasPrefix(target, "silent") {
				arrived <- true
				<-ctx.Done()
			}
			return http.StatusOK
		}
		f.use(scheme+"://me:SECRET@proxy.test:3128", "")
		rt := f.transport(transport.Options{})
		var dials sync.WaitGroup
		for i := range silent {
			dials.Go(func() { _, _ = rt.DialTCP(ctx, fmt.Sprint("silent", i, ".test:443")) })
		}
		if !simnet.Eventually(func() bool { return len(arrived) == silent }) {
			t.Errorf("%s: only %d dials reached the proxy", scheme, len(arrived))
		}
		f.get(rt, "https://cloud.test", "HTTP/2.0")
		cancel()
		dials.Wait()
	}
}

func TestZeroOptionsStopSendingBasicToAProxyThatWantsNTLM(t *testing.T) {
	f := newFixture(t)
	var sent atomic.Int32
	f.Listen("proxy.test:3128", func(conn net.Conn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil && req.Header.Get("Proxy-Authorization") != "" {
			sent.Add(1)
		}
		fmt.Fprint(conn, "HTTP/1.1 407 Log in\r\nProxy-Authenticate: NTLM\r\nConnection: close\r\n\r\n")
	})
	f.use("me:SECRET@proxy.test:3128", "")
	rt := f.transport(transport.Options{})
	for _, target := range []string{"https://cloud.test", "http://cloud.test", "https://cloud.test"} {
		_, err := fetch(rt, target)
		_ = failure(t, err, transport.StageProxyAuth, "NTLM")
	}
	if n := sent.Load(); n != 1 {
		t.Errorf("the password was sent %d times", n)
	}
}

func TestLoginsShareNoTunnel(t *testing.T) {
	type loginKey struct{}
	file := filepath.Join(t.TempDir(), "login")
	fromContext := func(ctx context.Context, _ *url.URL) (*url.Userinfo, error) {
		user, password, _ := strings.Cut(ctx.Value(loginKey{}).(string), ":")
		return url.UserPassword(user, password), nil
	}
	for name, options := range map[string]transport.Options{"context": {ProxyAuth: fromContext}, "file": {ProxyAuthFile: file}} {
		for _, way := range []string{"http h2", "http http/1.1", "http plain", "socks5 h2", "socks5 plain"} {
			t.Run(name+" "+way, func(t *testing.T) {
				f, target := newFixture(t), "https://cloud.test"
				scheme, protocol, _ := strings.Cut(way, " ")
				secure := f.ca.Server("cloud.test")
				secure.NextProtos = []string{protocol}
				f.Serve("cloud.test:443", secure, echo)
				if protocol == "plain" {
					target = "http://cloud.test"
				}
				f.proxy.Allow = func(login string) bool { return login == "alice:SECRET" }
				f.use(scheme+"://proxy.test:3128", "")
				var rt *transport.Transport
				var served []bool
				for _, login := range []string{"alice:SECRET", "bob:SECRET", "alice:SECRET-wrong", "alice:SECRET"} {
					if err := os.WriteFile(file, []byte(login), 0o600); err != nil {
						t.Fatal(err)
					}
					if rt == nil {
						rt = f.transport(options)
					}
					req, _ := http.NewRequestWithContext(context.WithValue(t.Context(), loginKey{}, login), http.MethodGet, target, nil)
					_, err := read(rt.RoundTrip(req))
					served = append(served, err == nil)
				}
				if diff := cmp.Diff([]bool{true, false, false, true}, served); diff != "" {
					t.Errorf("served (-want +got):\n%s", diff)
				}
			})
		}
	}
}
