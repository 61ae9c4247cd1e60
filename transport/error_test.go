package transport_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestResetOnAForwardedRequestNamesItsOwnTarget(t *testing.T) {
	f := newFixture(t)
	reset := make(chan struct{})
	f.Listen("keepalive.test:3128", func(conn net.Conn) {
		for r := bufio.NewReader(conn); ; {
			req, err := http.ReadRequest(r)
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
			if req.Host == "second.test" {
				<-reset
				_ = conn.(*net.TCPConn).SetLinger(0)
				return
			}
			_, _ = io.WriteString(conn, "ok")
		}
	})
	f.use("keepalive.test:3128", "")
	rt := f.transport(transport.Options{})
	f.get(rt, "http://first.test", "ok")
	f.get(rt, "http://first.test", "ok")
	if n := len(f.Dialled()); n != 1 {
		t.Errorf("%d connections for one target, want 1", n)
	}
	resp, err := (&http.Client{Transport: rt}).Get("http://second.test")
	close(reset)
	_, err = read(resp, err)
	if e := failure(t, err, transport.StageRequest); e.Target != "second.test:80" || e.Bypass != "second.test" {
		t.Errorf("target %q, bypass %q; want second.test", e.Target, e.Bypass)
	}
}

func TestPlainHTTPThroughSOCKSWhoseURLIsHidden(t *testing.T) {
	f := newFixture(t)
	f.store(proxy.Config{HTTPProxy: "socks5://user:p@ss@proxy.test:3128", Strict: true})
	f.get(f.transport(transport.Options{}), "http://cloud.test", "HTTP/1.1")
	if n := len(f.proxy.Requests()); n != 0 {
		t.Errorf("the SOCKS5 proxy got %d HTTP requests", n)
	}
}

func TestUnknownAuthoritySaysWhenExtraCAsDoNotApply(t *testing.T) {
	f := newFixture(t)
	base := &http.Transport{DialContext: f.Dial, TLSClientConfig: &tls.Config{RootCAs: simnet.NewCA("Own CA").Pool}}
	rt, err := transport.Wrap(base, f.router, transport.Options{KeepRoots: true})
	if err != nil {
		t.Fatal(err)
	}
	_, err = fetch(rt, "https://cloud.test")
	if e := failure(t, err, transport.StageTargetTLS, "Test CA", "intercepting", "TrustExtraCAs"); e.HintCode != "roots-kept" {
		t.Errorf("the hint's code is %q", e.HintCode)
	}

	f.store(proxy.Config{})
	_, err = fetch(f.transport(transport.Options{KeepRoots: true}), "https://cloud.test")
	if e := failure(t, err, transport.StageTargetTLS); strings.Contains(e.Hint, "TrustExtraCAs") {
		t.Errorf("with no roots to keep, the hint is %q", e.Hint)
	}
}

func TestHintsAtTheWrongProxyScheme(t *testing.T) {
	f := newFixture(t)
	f.Listen("hangup.test:3128", func(net.Conn) {})
	f.use("hangup.test:3128", "")
	_, err := fetch(f.transport(transport.Options{}), "https://cloud.test")
	_ = failure(t, err, transport.StageConnect, "check the scheme and port in HTTPS_PROXY")
}

func TestWrongNameThroughAProxyHintsAtInterception(t *testing.T) {
	f := newFixture(t)
	f.Serve("10.0.0.1:443", simnet.NewCA("Bump CA").Server("forged.test"), echo)
	_, err := fetch(f.transport(transport.Options{}), "https://10.0.0.1")
	_ = failure(t, err, transport.StageTargetTLS, "Bump CA", "intercepting", `add "10.0.0.1" to NO_PROXY`)
}

func TestGarbageForAForwardedRequestIsNotQuoted(t *testing.T) {
	f := newFixture(t)
	f.Listen("echo.test:3128", func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	f.use("echo.test:3128", "")
	_, err := fetch(f.transport(transport.Options{}), "http://cloud.test/?token=SECRET")
	_ = failure(t, err, transport.StageRequest, "not HTTP", "check the scheme and port in HTTP_PROXY")
}

func TestHintNamesASourceOtherThanTheEnvironment(t *testing.T) {
	f := newFixture(t)
	(&simnet.Proxy{Network: f.Network, Deny: []string{"cloud.test:443"}}).Start("p.test:1")
	config := proxy.FromEnviron([]string{"HTTPS_PROXY=p.test:1"})
	for source, want := range map[string]string{config.Source: "to NO_PROXY;", "Proxy/cluster": "to NO_PROXY in Proxy/cluster;"} {
		config.Source = source
		f.store(config)
		_, err := fetch(f.transport(transport.Options{}), "https://cloud.test")
		_ = failure(t, err, transport.StageConnect, want)
	}
}
