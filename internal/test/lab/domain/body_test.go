package domain_test

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// postBodies sends a small and a large body over plain http, each with a new login
// from options, and checks that the origin gets every one whole and once.
func postBodies(l lab.Lab, proxyURL string, options func() transport.Options, user string) {
	l.Helper()
	listener, err := net.Listen("tcp", "192.0.2.2:0") // our end of the link to the proxies
	l.Check(err)
	var arrivals atomic.Int32
	origin := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrivals.Add(1)
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})}
	go func() { _ = origin.Serve(listener) }()
	defer origin.Close()
	target := "http://" + listener.Addr().String() + "/"

	for _, content := range []string{rand.Text(), strings.Repeat(rand.Text(), 100_000)} {
		log := l.Tail("domain-access.log")
		rt, err := transport.New(l.Router(proxy.Config{HTTPProxy: proxyURL}), options())
		l.Check(err)
		l.Cleanup(rt.CloseIdleConnections)
		// The first body cannot be read again, and meets the first challenge.
		for _, body := range []io.Reader{io.NopCloser(strings.NewReader(content)), strings.NewReader(content)} {
			resp, err := (&http.Client{Transport: rt}).Post(target, "text/plain", body)
			l.Check(err)
			echo, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			if n := arrivals.Swap(0); string(echo) != content || n != 1 {
				l.Errorf("%d bytes in a %T: %d came back from %d requests: %v", len(content), body, len(echo), n, err)
			}
		}
		expectLogged(l, log, "/200 POST "+target, user)
	}
}
