package lab

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

const tenantPassword = "tenant-secret"

// A tenant is a resource with a login of its own at one of Squid's ports.
type tenant struct{ user, address, ca string }

// tenants adds n users to Squid, and spreads them over its plain, TLS and intercepting ports. No two have the same CAs.
func (l Lab) tenants(n int) []tenant {
	addresses := []string{"http://proxy.test:3128", "https://proxy.test:3129", "http://proxy.test:3130"}
	prefix := "tenant-" + strings.ToLower(rand.Text()[:6])
	all, users := make([]tenant, n), make([]string, n)
	for i := range all {
		users[i] = fmt.Sprintf("%s-%03d", prefix, i)
		all[i] = tenant{users[i], addresses[i%3], l.Read("bump-ca.crt") + string(simnet.NewCA(users[i]).PEM)}
	}
	l.setSquidPasswords(tenantPassword, users...)
	return all
}

func (r tenant) secret(password string) map[string][]byte {
	return map[string][]byte{
		"address": []byte(r.address), "username": []byte(r.user), "password": []byte(password), "ca.crt": []byte(r.ca),
	}
}

// route is what [Lab.squidRoute] gives for the tenant's requests.
func (r tenant) route() string { return r.address[len(r.address)-4:] + " " + r.user }

// tenantEgress returns an Egress whose own proxy is tinyproxy, and that trusts the lab's CA.
func (l Lab) tenantEgress() *kube.Egress {
	rules := l.Router(proxy.Config{HTTPProxy: l.Get("TINYPROXY"), HTTPSProxy: l.Get("TINYPROXY"), NoProxy: "10.0.0.0/8"}).Load()
	options := kube.Options{Transport: transport.Options{CAFiles: []string{l.Path("lab-ca.crt")}}}
	egress, err := kube.NewEgress(l.Context(), l.Kubeconfig("direct"), kube.EgressOptions{Rules: rules, Client: options})
	l.Check(err)
	return egress
}

func (l Lab) clientFor(egress *kube.Egress, secrets ...map[string][]byte) *http.Client {
	l.Helper()
	client, err := egress.HTTPClientFor(secrets...)
	l.Check(err)
	return client
}

// reachOutside fails the test unless the outside host answers by way of a proxy.
func (l Lab) reachOutside(rt http.RoundTripper, url string) {
	l.Helper()
	if body, err := fetch(rt, url); !strings.Contains(body, throughProxy) {
		l.Fatalf("%s gave %q, %v", url, body, err)
	}
}

// squidRoute makes a request, and returns the port and the user that Squid logs for it.
func (l Lab) squidRoute(client *http.Client) (route string) {
	l.Helper()
	log, target := l.Tail("access.log"), "http://outside.test/"+rand.Text()
	l.reachOutside(client.Transport, target)
	l.eventually("Squid's line for "+target, func() bool {
		for line := range strings.Lines(log()) {
			if f := strings.Fields(line); strings.HasSuffix(line, "\n") && len(f) == 6 && f[4] == target {
				route = f[1] + " " + f[5]
			}
		}
		return route != ""
	})
	return route
}

func TestTwoHundredResourcesTakeTheirOwnRoutes(t *testing.T) {
	l := Join(t)
	tenants, egress, log := l.tenants(200), l.tenantEgress(), l.Tail("access.log")
	before := runtime.NumGoroutine()
	for _, r := range tenants {
		l.reachOutside(l.clientFor(egress, r.secret(tenantPassword)).Transport, "https://outside.test/")
	}
	runtime.GC() // No client is held, and 200 tunnels are open.
	for _, r := range tenants {
		for _, target := range []string{"https://outside.test/", "http://outside.test/"} {
			_, err := fetch(l.clientFor(egress, r.secret("wrong")).Transport, target)
			if e, ok := errors.AsType[*transport.Error](err); !ok || e.Status != http.StatusProxyAuthRequired {
				t.Fatalf("%s with a wrong password, for %s: %v", r.user, target, err)
			}
		}
		client := l.clientFor(egress, r.secret(tenantPassword))
		l.reachOutside(client.Transport, "https://outside.test/")
		if got := l.squidRoute(client); got != r.route() {
			t.Errorf("Squid saw %s, want %s", got, r.route())
		}
		client.CloseIdleConnections()
		l.clientFor(egress, r.secret("wrong")).CloseIdleConnections()
	}

	tunnels := map[string]int{} // Squid logs one as it closes.
	l.eventually("a tunnel for each resource", func() bool {
		clear(tunnels)
		for line := range strings.Lines(log()) {
			f := strings.Fields(line)
			if len(f) == 6 && f[3] == "CONNECT" && strings.HasSuffix(f[2], "/200") && strings.HasPrefix(f[5], "tenant-") {
				tunnels[f[1]+" "+f[5]]++
			}
		}
		return len(tunnels) >= len(tenants)
	})
	for _, r := range tenants {
		if n := tunnels[r.route()]; n != 1 {
			t.Errorf("%s took %d tunnels for two reconciles", r.route(), n)
		}
	}
	l.eventually("the end of every goroutine", func() bool { return runtime.NumGoroutine() <= before })
}

// heldBy returns the KiB of heap that a client for each tenant holds, with one connection open.
func (l Lab) heldBy(tenants []tenant, newClient func(tenant) *http.Client) int {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The first only moves what is in a sync.Pool aside.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 10)
	}
	goroutines, before := runtime.NumGoroutine(), heap()
	clients := make([]*http.Client, len(tenants))
	for i, r := range tenants {
		clients[i] = newClient(r)
		l.reachOutside(clients[i].Transport, "https://outside.test/")
	}
	held := heap() - before
	for _, client := range clients {
		client.CloseIdleConnections()
	}
	l.eventually("the end of the connections", func() bool { return runtime.NumGoroutine() <= goroutines })
	l.Cleanup(func() { runtime.KeepAlive(clients) }) // or collecting them would count in the next one's favour
	return held
}

func TestTwoHundredResourcesTakeNoMoreMemoryThanPlainTransports(t *testing.T) {
	l := Join(t)
	tenants, egress := l.tenants(200), l.tenantEgress()
	l.reachOutside(egress.Transport(), "https://outside.test/") // This loads the system's roots, which both sides share.
	plain := l.heldBy(tenants, func(r tenant) *http.Client {
		via, err := url.Parse(r.address)
		l.Check(err)
		via.User = url.UserPassword(r.user, tenantPassword)
		roots, err := x509.SystemCertPool()
		l.Check(err)
		roots.AppendCertsFromPEM([]byte(l.Read("lab-ca.crt") + r.ca))
		rt := &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
		return &http.Client{Transport: rt}
	})
	ours := l.heldBy(tenants, func(r tenant) *http.Client { return l.clientFor(egress, r.secret(tenantPassword)) })
	t.Logf("wayout holds %d KiB, and net/http %d KiB", ours, plain)
	if ours > plain {
		t.Error("wayout holds more")
	}
}

func TestAChangeMovesOnlyTheResourcesThatItIsFor(t *testing.T) {
	l := Join(t)
	tenants := l.tenants(6)
	ns, config := l.account("named.yaml")
	apply := func(kind, name string, args ...string) {
		create := append(append([]string{"-n", ns, "create"}, strings.Fields(kind)...), name, "--dry-run=client", "-ojson")
		l.Kubectl(l.Kubectl("", append(create, args...)...), "apply", "-f-")
	}
	setCluster := func(r tenant) {
		apply("configmap", "my-proxy", "--from-file=ca.crt="+l.Path("lab-ca.crt"), "--from-literal=noProxy=10.0.0.0/8",
			"--from-literal=address="+strings.Replace(r.address, "//", "//"+r.user+":"+tenantPassword+"@", 1))
	}
	setSecret := func(name string, r tenant) {
		apply("secret generic", name, "--from-literal=address="+r.address, "--from-literal=username="+r.user,
			"--from-literal=password="+tenantPassword)
	}
	setCluster(tenants[0])
	setSecret("edited", tenants[1])
	setSecret("untouched", tenants[4])
	apply("secret generic", "inherits", "--from-file=ca.crt="+l.Path("bump-ca.crt"))

	egress, err := kube.NewEgress(t.Context(), config, kube.EgressOptions{
		Rules: l.Router(proxy.Config{}).Load(),
		Watch: kube.WatcherOptions{ConfigMap: types.NamespacedName{Namespace: ns, Name: "my-proxy"}},
	})
	l.Check(err)
	done := make(chan error)
	go func() { done <- egress.Start(t.Context()) }()
	t.Cleanup(func() { l.Check(<-done) })

	secrets := l.Admin().CoreV1().Secrets(ns)
	reconcile := func(name string) *http.Client {
		secret, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		l.Check(err)
		return l.clientFor(egress, secret.Data)
	}
	inherits := reconcile("inherits") // It is kept, and must follow all the same.
	expect := func(edited, inherited tenant) {
		t.Helper()
		got := [...]string{l.squidRoute(reconcile("edited")), l.squidRoute(inherits), l.squidRoute(reconcile("untouched"))}
		if want := [...]string{edited.route(), inherited.route(), tenants[4].route()}; got != want {
			t.Errorf("Squid saw %q, want %q", got, want)
		}
		l.reachOutside(reconcile("untouched").Transport, "https://outside.test/")
	}
	log := l.Tail("access.log")
	expect(tenants[1], tenants[0])

	setSecret("edited", tenants[3])
	expect(tenants[3], tenants[0])

	setCluster(tenants[2])
	l.eventually("the cluster's new proxy", func() bool { return strings.Contains(egress.String(), ":3130") })
	expect(tenants[3], tenants[2])

	reconcile("untouched").CloseIdleConnections()
	tunnels := func() int { return strings.Count(log(), "CONNECT outside.test:443 "+tenants[4].user) }
	l.eventually("the tunnel's end", func() bool { return tunnels() > 0 })
	if n := tunnels(); n != 1 {
		t.Errorf("the untouched resource took %d tunnels", n)
	}
}

func TestConfigForReachesARemoteClusterByItsOwnProxy(t *testing.T) {
	l := Join(t)
	egress, log := l.tenantEgress(), l.Tail("access.log")
	for _, r := range l.tenants(2) {
		version := func(password string) error {
			config, err := egress.ConfigFor(l.Kubeconfig("remote"), r.secret(password))
			l.Check(err)
			client, err := rest.HTTPClientFor(config)
			l.Check(err)
			defer utilnet.CloseIdleConnectionsFor(client.Transport)
			_, err = fetch(client.Transport, config.Host+"/version")
			return err
		}
		l.Check(version(tenantPassword))
		if version("wrong") == nil {
			t.Error("a wrong password got through")
		}
		l.eventually("the tunnel of "+r.user, func() bool { return strings.Contains(log(), "/200 CONNECT api.remote.test:6443 "+r.user) })
	}
}
