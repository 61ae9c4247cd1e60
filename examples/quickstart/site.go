package main

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
)

// The site's addresses are made up. Each stands for a server on loopback, and
// none is ever dialled.
const (
	apiServer = "10.96.0.1:443"
	cloud     = "example.com:443"
	proxyAddr = "proxy.corp.test:3128"
)

// A site is a company's network as a pod sees it. The API server can only be
// reached directly, and the cloud only through the proxy.
type site struct{ api, cloud, proxy *httptest.Server }

func newSite() *site {
	s := &site{
		api:   httptest.NewTLSServer(reply(`{"kind":"NamespaceList","apiVersion":"v1","items":[{"metadata":{"name":"default"}},{"metadata":{"name":"kube-system"}}]}`)),
		cloud: httptest.NewTLSServer(reply("{}")),
	}
	s.proxy = httptest.NewServer(http.HandlerFunc(s.serveProxy))
	return s
}

func (s *site) close() {
	s.api.Close()
	s.cloud.Close()
	s.proxy.Close()
}

// clusterCA returns the API server's certificate, which names example.com.
func (s *site) clusterCA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.api.Certificate().Raw})
}

func (s *site) cloudCA() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(s.cloud.Certificate())
	return pool
}

// dial is the pod's network, which has no route to the cloud.
func (s *site) dial(ctx context.Context, network, address string) (net.Conn, error) {
	server := map[string]*httptest.Server{apiServer: s.api, proxyAddr: s.proxy}[address]
	if server == nil {
		return nil, fmt.Errorf("dial %s: network is unreachable", address)
	}
	return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
}

// serveProxy wants a password, and opens tunnels to the cloud alone.
func (s *site) serveProxy(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("app:hunter2")) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	if r.Method != http.MethodConnect || r.Host != cloud {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	server, err := net.Dial("tcp", s.cloud.Listener.Addr().String())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client) }()
	_, _ = io.Copy(client, server)
}

func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, body)
	}
}
