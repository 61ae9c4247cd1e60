package kube_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/internal/test/kubelet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

const apiAddress = "10.96.0.1:443"

// A fixture has an API server stand-in, and a config with a client certificate for it.
type fixture struct {
	*testing.T
	*simnet.Network
	ca     *simnet.CA
	config *rest.Config
	router *proxy.Router

	mu   sync.Mutex
	last *http.Request
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, Network: new(simnet.Network), ca: simnet.NewCA("Cluster CA"), router: new(proxy.Router)}
	t.Cleanup(f.Close)
	f.serveAPI(f.ca)
	f.config = &rest.Config{Host: "https://" + apiAddress, Dial: f.Dial, QPS: -1}
	f.config.CAData = f.ca.PEM
	f.config.CertData, f.config.KeyData = simnet.Encode(f.ca.Issue("admin"))
	f.store(proxy.Config{})
	return f
}

func (f *fixture) serveAPI(ca *simnet.CA) {
	secure := ca.Server("10.96.0.1", "kubernetes")
	secure.ClientAuth = tls.RequestClientCert
	f.Serve(apiAddress, secure, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.last = r.Clone(context.Background())
		f.mu.Unlock()
		if r.URL.Path == "/exec" {
			kubelet.Serve(w, r)
		} else {
			fmt.Fprint(w, "{}")
		}
	}))
}

// seen returns the last request at the API server.
func (f *fixture) seen() *http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.last
}

func (f *fixture) user() string { return f.seen().TLS.PeerCertificates[0].Subject.CommonName }

func (f *fixture) store(c proxy.Config) {
	f.Helper()
	rules, err := c.Compile()
	f.check(err)
	f.router.Store(rules)
}

func (f *fixture) configure(options kube.Options) *rest.Config {
	f.Helper()
	config, err := kube.Configure(f.config, f.router, options)
	f.check(err)
	return config
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func get(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return client.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
}

func cat(ctx context.Context, executor remotecommand.Executor, err error) error {
	if err != nil {
		return err
	}
	var out strings.Builder
	in := strings.Repeat("0123456789", 10000)
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: strings.NewReader(in), Stdout: &out}); err != nil {
		return err
	}
	if out.String() != in {
		return fmt.Errorf("%d of %d bytes came back", out.Len(), len(in))
	}
	return nil
}

var execURL = &url.URL{Scheme: "https", Host: apiAddress, Path: "/exec"}

// traffic makes one call of each kind, with client-go's stock constructors.
var traffic = map[string]func(context.Context, *rest.Config) error{
	"REST": get,
	"SPDY": func(ctx context.Context, config *rest.Config) error {
		executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, execURL)
		return cat(ctx, executor, err)
	},
	"WebSocket": func(ctx context.Context, config *rest.Config) error {
		executor, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, execURL.String())
		return cat(ctx, executor, err)
	},
}
