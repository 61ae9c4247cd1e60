package podroute

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func TestTransport(t *testing.T) {
	c := newCluster(t, usualConf, map[string]string{
		"proxy.test":                      "192.0.2.100",
		"web.shop.svc.cluster.local":      "192.0.2.66 192.0.2.1",
		"closed.shop.svc.cluster.local":   "192.0.2.66",
		"public.shop.svc.cluster.local":   "outside.test",
		"private.shop.svc.cluster.local":  "outside.test 192.168.0.1",
		"isolated.shop.svc.cluster.local": "outside.test 192.168.0.66",
	})
	network := new(simnet.Network) // Every address in it stands for a port on loopback.
	t.Cleanup(network.Close)
	for _, addr := range []string{"192.0.2.1:80", "192.168.0.1:80", "outside.test:80"} {
		network.Serve(addr, nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			fmt.Fprint(w, string(body), " ", addr)
		}))
	}
	(&simnet.Proxy{Network: network}).Start("192.0.2.100:3128")
	base := &http.Transport{DialContext: func(ctx context.Context, kind, addr string) (net.Conn, error) {
		if strings.HasSuffix(addr, ".66:80") {
			return nil, syscall.ECONNREFUSED
		}
		return network.Dial(ctx, kind, addr)
	}}
	routed, err := c.Wrap(base, proxy.NewRouter(compile(t, "")), transport.Options{})
	check(t, err)
	t.Cleanup(routed.CloseIdleConnections)
	post := func(host, want string) {
		t.Helper()
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+host, strings.NewReader("reached"))
		req.Host = ""
		resp, err := routed.RoundTrip(req)
		got := fmt.Sprint(err)
		if err == nil {
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			got = fmt.Sprint(resp.StatusCode, " ", string(body))
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
	post("web", "200 reached 192.0.2.1:80")
	post("public", "200 reached outside.test:80")
	post("private", "200 reached 192.168.0.1:80")
	post("isolated", "200 reached outside.test:80")
	post("closed", "wayout: closed:80 direct (the cluster's DNS has it as closed.shop.svc.cluster.local): dial: connection refused")

	post("new", "502 ")
	if _, err := routed.DialTCP(t.Context(), "new:80"); !strings.HasSuffix(fmt.Sprint(err), "because the cluster's DNS has no such name") {
		t.Errorf("got %v", err)
	}
	c.change(func() { c.zone["new.shop.svc.cluster.local"] = "192.0.2.1" })
	post("new", "200 reached 192.0.2.1:80")

	c.server.Close()
	c.change(func() { clear(c.zone) })
	c.proxies.expire("proxy.test")
	post("outside.test", "200 reached outside.test:80")
}
