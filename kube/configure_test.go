package kube_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/httpstream"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clienttransport "k8s.io/client-go/transport"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

func eachTraffic(t *testing.T, test func(f *fixture, call func(*rest.Config) error)) {
	for name, call := range traffic {
		t.Run(name, func(t *testing.T) {
			test(newFixture(t), func(config *rest.Config) error { return call(t.Context(), config) })
		})
	}
}

func (f *fixture) wantDials(want ...string) {
	f.Helper()
	if got := f.Dialled(); !slices.Equal(got, want) {
		f.Errorf("dialled %v, want %v", got, want)
	}
}

func TestRouteFollowsTheRouter(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		(&simnet.Proxy{Network: f.Network}).Start("p.test:1")
		config := f.configure(kube.Options{})
		for _, environ := range [][]string{
			{"HTTPS_PROXY=p.test:1"},
			{"HTTPS_PROXY=p.test:1", "KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443"},
			{"HTTPS_PROXY=socks5h://p.test:1"},
		} {
			f.store(proxy.FromEnviron(environ))
			f.check(call(config))
		}
		f.wantDials("p.test:1", apiAddress, "p.test:1")
	})
}

func TestKubeconfigProxyURLOutranksTheRouter(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		(&simnet.Proxy{Network: f.Network}).Start("own.test:1")
		f.store(proxy.Config{HTTPSProxy: "p.test:1", NoProxy: "*"})
		f.config.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "own.test:1"})
		f.check(call(f.configure(kube.Options{})))
		f.wantDials("own.test:1")
	})
}

func TestSettingsAndWrappersSurviveConfiguringTwice(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		f.config.BearerToken, f.config.ServerName = "token", "kubernetes"
		f.config.Wrap(func(rt http.RoundTripper) http.RoundTripper {
			return clienttransport.NewAuthProxyRoundTripper("wrapped", "", nil, nil, rt)
		})
		original := f.config
		f.store(proxy.Config{HTTPSProxy: "gone.test:1"})
		f.config, f.router = f.configure(kube.Options{Program: "op", Version: "v1.2", Component: "first"}), new(proxy.Router)
		f.store(proxy.Config{})
		f.check(call(f.configure(kube.Options{Component: "ingress"})))

		r := f.seen()
		got := fmt.Sprintln(f.user(), r.TLS.ServerName, r.Header["Authorization"], r.Header["X-Remote-User"], r.UserAgent())
		if !regexp.MustCompile(`^admin kubernetes \[Bearer token] \[wrapped] op/v1.2 \(\w+/\w+\) component/ingress\n$`).MatchString(got) {
			f.Errorf("the server saw %s", got)
		}
		if original.Proxy != nil || original.UserAgent != "" {
			f.Error("the original config changed")
		}
	})
}

func TestExecPluginSuppliesTheCertificate(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		cert, key := simnet.Encode(f.ca.Issue("plugin"))
		status, _ := json.Marshal(map[string]string{"clientCertificateData": string(cert), "clientKeyData": string(key)})
		const version = "client.authentication.k8s.io/v1"
		file := filepath.Join(f.TempDir(), "credential")
		f.check(os.WriteFile(file, fmt.Appendf(nil, `{"apiVersion":%q,"kind":"ExecCredential","status":%s}`, version, status), 0o600))
		f.config.CertData, f.config.KeyData = nil, nil
		f.config.ExecProvider = &clientcmdapi.ExecConfig{
			APIVersion:      version,
			Command:         "cat",
			Args:            []string{file},
			InteractiveMode: "Never",
		}
		if f.check(call(f.configure(kube.Options{}))); f.user() != "plugin" {
			f.Errorf("the server saw %s", f.user())
		}
	})
}

func TestProxyNeverSeesTheClusterIdentity(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		proxyCA := simnet.NewCA("Proxy CA")
		seen := make(chan tls.ConnectionState, 1)
		secure := proxyCA.Server("p.test")
		secure.ClientAuth, secure.NextProtos = tls.RequestClientCert, []string{"h2", "http/1.1"}
		secure.VerifyConnection = func(s tls.ConnectionState) error { seen <- s; return nil }
		(&simnet.Proxy{Network: f.Network, TLS: secure}).Start("p.test:443")
		f.store(proxy.Config{HTTPSProxy: "https://p.test", TrustedCA: proxyCA.PEM})
		f.config.ServerName = "kubernetes"

		f.check(call(f.configure(kube.Options{})))
		if s := <-seen; len(s.PeerCertificates) > 0 || s.ServerName != "p.test" || s.NegotiatedProtocol == "h2" || f.user() != "admin" {
			f.Errorf("the proxy saw %d certificates, name %q, protocol %q", len(s.PeerCertificates), s.ServerName, s.NegotiatedProtocol)
		}
	})
}

func TestExtraCAsCannotPoseAsTheAPIServer(t *testing.T) {
	eachTraffic(t, func(f *fixture, call func(*rest.Config) error) {
		other := simnet.NewCA("Other CA")
		f.serveAPI(other)
		f.store(proxy.Config{TrustedCA: other.PEM})
		untrusting := f.configure(kube.Options{Transport: transport.Options{CA: other.PEM}})
		if err := call(untrusting); err == nil || !strings.Contains(err.Error(), "Other CA") {
			f.Errorf("with a CA of its own: got %v", err)
		}
		f.check(call(f.configure(kube.Options{TrustExtraCAs: true})))
		f.config.CAData = nil
		f.check(call(f.configure(kube.Options{})))
	})
}

func TestClientsShareConnectionsOnlyWithinAnIdentity(t *testing.T) {
	f := newFixture(t)
	config := f.configure(kube.Options{})
	f.check(get(t.Context(), config))
	var wg sync.WaitGroup
	for range 200 {
		wg.Go(func() {
			if err := get(t.Context(), rest.CopyConfig(config)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if n := len(f.Dialled()); n > 2 || f.seen().ProtoMajor != 2 {
		t.Errorf("200 clients made %d connections, on %s", n, f.seen().Proto)
	}

	other := rest.CopyConfig(config)
	other.CertData, other.KeyData = simnet.Encode(f.ca.Issue("other"))
	if f.check(get(t.Context(), other)); f.user() != "other" {
		t.Errorf("another certificate was seen as %s", f.user())
	}
	other = rest.CopyConfig(config)
	other.CAData = simnet.NewCA("Other CA").PEM
	if get(t.Context(), other) == nil {
		t.Error("a client with other roots used a verified connection")
	}
}

func TestAlikeClientsKeepOneTransport(t *testing.T) {
	f := newFixture(t)
	f.config.CertData, f.config.KeyData = nil, nil
	var made []http.RoundTripper
	f.config.Wrap(func(rt http.RoundTripper) http.RoundTripper { made = append(made, rt); return rt })
	config := f.configure(kube.Options{})
	other := rest.CopyConfig(config)
	other.CAData = simnet.NewCA("Other CA").PEM
	for _, c := range []*rest.Config{config, config, other} {
		_, err := rest.HTTPClientFor(c)
		f.check(err)
	}
	if made[0] != made[1] || made[0] == made[2] {
		t.Error("want one transport for the same roots, and another for others")
	}
}

func TestRotatedFilesReachAnExistingClient(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	mount := func(ca *simnet.CA, user string) {
		cert, key := simnet.Encode(ca.Issue(user))
		f.check(simnet.Mount(dir, map[string][]byte{"ca.crt": ca.PEM, "tls.crt": cert, "tls.key": key}))
		f.serveAPI(ca)
	}
	mount(f.ca, "old")
	f.config.TLSClientConfig = rest.TLSClientConfig{CAFile: dir + "/ca.crt", CertFile: dir + "/tls.crt", KeyFile: dir + "/tls.key"}
	client, err := rest.HTTPClientFor(f.configure(kube.Options{}))
	f.check(err)
	seenAs := func(user string) func() bool {
		return func() bool {
			resp, err := client.Get(f.config.Host)
			return err == nil && resp.Body.Close() == nil && f.user() == user
		}
	}
	if !seenAs("old")() {
		t.Fatal("the first certificate is not used")
	}
	if mount(simnet.NewCA("Next CA"), "new"); !simnet.Eventually(seenAs("new")) {
		t.Error("the new CA and certificate are not used")
	}
}

func TestClientGoFindsTheTLSSettingsAndARoutedDialer(t *testing.T) {
	f := newFixture(t)
	f.store(proxy.Config{HTTPSProxy: "gone.test:1"})
	rt, err := rest.TransportFor(f.configure(kube.Options{}))
	f.check(err)
	if secure, err := utilnet.TLSClientConfig(rt); err != nil || !secure.RootCAs.Equal(f.ca.Pool) {
		t.Errorf("TLS settings: %v", err)
	}
	dial, err := utilnet.DialerFor(rt)
	f.check(err)
	if _, err := dial(t.Context(), "tcp", apiAddress); !errors.As(err, new(*transport.Error)) {
		t.Errorf("the dialer gave %v", err)
	}
	f.wantDials("gone.test:1")
}

func TestRefusedWebSocketAllowsTheFallbackToSPDY(t *testing.T) {
	f := newFixture(t)
	f.Serve(apiAddress, f.ca.Server("10.96.0.1"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":"no exec for you"}`)
	}))
	config := f.configure(kube.Options{})
	if err := traffic["WebSocket"](t.Context(), config); !httpstream.IsUpgradeFailure(err) || !apierrors.IsForbidden(err) {
		t.Errorf("WebSocket: got %v", err)
	}
	// Newer client-go keeps only the message of a SPDY refusal.
	if err := traffic["SPDY"](t.Context(), config); !strings.Contains(fmt.Sprint(err), "no exec for you") {
		t.Errorf("SPDY: got %v", err)
	}
}

func TestConfigureNamesBadArguments(t *testing.T) {
	router := newFixture(t).router
	for want, tt := range map[string]struct {
		config  *rest.Config
		router  *proxy.Router
		options kube.Options
	}{
		"rest.Config is nil": {router: router},
		"router is nil":      {config: new(rest.Config)},
		"Component":          {new(rest.Config), router, kube.Options{Component: "a\r\nb"}},
		"cannot reach":       {config: &rest.Config{Transport: http.NewFileTransport(nil)}, router: router},
	} {
		if _, err := kube.Configure(tt.config, tt.router, tt.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// client-go has MinConnectionPoolSize from v0.38, which "make newest" tests.
func TestAConnectionPoolKeepsItsSize(t *testing.T) {
	f, want := newFixture(t), 1
	if size := reflect.ValueOf(f.config).Elem().FieldByName("MinConnectionPoolSize"); size.IsValid() {
		want = 3
		size.SetInt(3)
		featurestesting.SetFeatureDuringTest(t, "ClientsAllowConnectionPool", true)
	}
	f.config = f.configure(kube.Options{})
	client, err := rest.HTTPClientFor(f.configure(kube.Options{}))
	f.check(err)
	for range 12 {
		resp, err := client.Get(f.config.Host)
		f.check(err)
		resp.Body.Close()
	}
	f.wantDials(slices.Repeat([]string{apiAddress}, want)...)
}

func TestABrokenClientCertificateIsReportedOnce(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	cert := f.config.CertData
	f.check(os.WriteFile(certFile, cert, 0o600))
	f.check(os.WriteFile(keyFile, f.config.KeyData, 0o600))
	f.config.TLSClientConfig = rest.TLSClientConfig{CAData: f.ca.PEM, CertFile: certFile, KeyFile: keyFile}
	var reports []error
	config := f.configure(kube.Options{Transport: transport.Options{OnReloadError: func(err error) { reports = append(reports, err) }}})
	var clients []*http.Client
	for range 2 {
		client, err := rest.HTTPClientFor(config)
		f.check(err)
		clients = append(clients, client)
	}
	request := func() {
		for _, client := range clients {
			resp, err := client.Get(f.config.Host) // with the last good certificate
			f.check(err)
			resp.Body.Close()
		}
	}
	request()
	for i, damage := range []func() error{
		func() error { return os.WriteFile(certFile, cert[:len(cert)/2], 0o600) },
		func() error { return os.Remove(certFile) },
	} {
		f.check(damage())
		simnet.Eventually(func() bool { request(); return len(reports) > i })
		request()
		if len(reports) != i+1 || !strings.Contains(reports[i].Error(), certFile) {
			t.Fatalf("after fault %d, the reports are %v", i+1, reports)
		}
	}
}
