package lab

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// account makes a namespace and an account of one name, which has the shipped roles and no others.
func (l Lab) account(roles ...string) (string, *rest.Config) {
	name := "watcher-" + strings.ToLower(rand.Text()[:6])
	l.EnsureNamespace(name)
	l.EnsureNamespace("openshift-config-managed")
	l.Kubectl("", "-n", name, "create", "serviceaccount", name)
	for _, role := range roles {
		l.ApplyFile("deploy/rbac/"+role, "my-namespace", name, "my-operator", name)
	}
	return name, l.AsServiceAccount(name, name)
}

func (l Lab) startWatcher(config *rest.Config, router *proxy.Router, options kube.WatcherOptions) *kube.Watcher {
	watcher, err := kube.NewWatcher(config, router, options)
	l.Check(err)
	l.Check(watcher.Sync(l.Context()))
	done := make(chan error)
	go func() { done <- watcher.Start(l.Context()) }()
	l.Cleanup(func() { l.Check(<-done) })
	return watcher
}

func (l Lab) eventually(what string, done func() bool) {
	l.Helper()
	if !simnet.Eventually(done) {
		l.Fatal("never happened: ", what)
	}
}

func TestWatcherFollowsOpenShift(t *testing.T) {
	l := Join(t)
	_, config := l.account("openshift.yaml")
	router := l.Router(proxy.FromEnviron(nil))
	var changes, failures atomic.Int64
	// As an operator would, it hands over a config that follows the same router.
	watcher := l.startWatcher(l.configure(config, router, kube.Options{}), router, kube.WatcherOptions{
		OnChange: func(*proxy.Rules) { changes.Add(1) }, OnError: func(error) { failures.Add(1) },
	})
	var route transport.Route
	cloud, err := transport.New(router, transport.Options{Observe: func(e transport.Event) { route = e.Route }})
	l.Check(err)
	through := func(port string) func() bool {
		return func() bool {
			body, _ := fetch(cloud, "https://outside.test/")
			return strings.Contains(body, throughProxy) && strings.HasSuffix(route.Proxy, port)
		}
	}
	direct := func() bool { return router.Load().Route(&url.URL{Scheme: "https", Host: "outside.test"}).Direct() }
	move := func(via, port string) {
		t.Helper()
		l.SetOpenShiftProxy(via, "")
		edited := time.Now()
		if l.eventually("traffic through "+port, through(port)); time.Since(edited) > 2*time.Second {
			t.Errorf("traffic moved after %v", time.Since(edited))
		}
	}
	if !direct() || changes.Load() != 0 {
		t.Fatal("with no CRD, the start-up rules do not apply")
	}

	// No list ever covers the API server, so Squid would refuse the watcher if it followed.
	l.InstallOpenShiftProxy()
	l.Kubectl("", "-n", "openshift-config-managed", "create", "configmap", "trusted-ca-bundle",
		"--from-file=ca-bundle.crt="+l.Path("lab-ca.crt"))
	defer l.Kubectl("", "-n", "openshift-config-managed", "delete", "configmap", "trusted-ca-bundle")
	l.SetOpenShiftProxy(l.Get("SQUID"), "")
	l.eventually("learning the proxy and its CA", through(":3128"))
	move(l.Get("TINYPROXY"), ":8888")

	before := changes.Load()
	l.Kubectl("", "label", "proxy/cluster", "irrelevant=true")
	l.SetOpenShiftProxy("htp://lab:SECRET@proxy.test", "")
	l.eventually("reporting the invalid edit", func() bool { return watcher.Err() != nil })
	if !through(":8888")() || changes.Load() != before || failures.Load() != 1 || strings.Contains(watcher.Err().Error(), "SECRET") {
		t.Errorf("after an invalid edit: route %v, %d changes, %d failures: %v",
			route, changes.Load()-before, failures.Load(), watcher.Err())
	}

	move(l.Get("SOCKS"), ":1080")
	l.Restart("apiserver")
	if !through(":1080")() {
		t.Error("the rules did not outlast a restart")
	}
	l.SetOpenShiftProxy(l.Get("SQUID_TLS"), "")
	l.eventually("following after a restart", through(":3129"))

	l.Kubectl("", "delete", "proxy/cluster")
	l.eventually("the start-up rules once the object is gone", direct)
	move(l.Get("SQUID"), ":3128")
	l.Kubectl("", "delete", "crd/proxies.config.openshift.io")
	l.eventually("the start-up rules once the CRD is gone", func() bool { return direct() && watcher.Err() == nil })
}

func TestWatcherFollowsAConfigMapAndASecret(t *testing.T) {
	l := Join(t)
	ns, config := l.account("named.yaml", "networks.yaml")
	l.Kubectl("", "-n", ns, "create", "configmap", "my-proxy",
		"--from-literal=HTTPS_PROXY=proxy.test:3128", "--from-file=ca.crt="+l.Path("lab-ca.crt"))
	l.Kubectl("", "-n", ns, "create", "secret", "generic", "my-proxy-auth", "--from-literal=username=lab", "--from-literal=password=stale")
	auth := types.NamespacedName{Namespace: ns, Name: "my-proxy-auth"}
	router := l.Router(proxy.Config{})
	l.startWatcher(config, router, kube.WatcherOptions{
		ConfigMap:       types.NamespacedName{Namespace: ns, Name: "my-proxy"},
		ProxyAuth:       auth,
		ClusterNetworks: true,
	})
	if got := router.Load().Config().NoProxy; !strings.HasPrefix(got, "localhost,127.0.0.1,.cluster.local,.svc,10.96.0.1,10.96.0.0/16,") {
		t.Errorf("the list is %q", got)
	}

	cloud, err := transport.New(router, transport.Options{})
	l.Check(err)
	if _, err := fetch(cloud, "https://outside.test/"); err == nil || !strings.Contains(err.Error(), "407") {
		t.Errorf("with the stale password: %v", err)
	}
	l.Kubectl("", "-n", ns, "patch", "secret/my-proxy-auth", "-p", `{"stringData": {"password": "`+l.Get("PROXY_PASSWORD")+`\n"}}`)
	l.eventually("the new password", func() bool { _, err := fetch(cloud, "https://outside.test/"); return err == nil })

	source, err := kube.SecretSource(config, auth)
	l.Check(err)
	if values, err := source.Read(t.Context()); err != nil || values["username"].Reveal() != "lab" {
		t.Errorf("the Secret as a source: %v, %v", values, err)
	}
	l.Kubectl("", "-n", ns, "delete", "secret/my-proxy-auth")
	if _, err := source.Read(t.Context()); !apierrors.IsNotFound(err) {
		t.Errorf("a deleted Secret as a source: %v", err)
	}
}

func TestForbiddenAccessNamesTheRule(t *testing.T) {
	l := Join(t)
	name, config := l.account()
	l.InstallOpenShiftProxy()
	const rule = `a ClusterRole with the rule {apiGroups: ["config.openshift.io"], resources: ["proxies"], ` +
		`resourceNames: ["cluster"], verbs: `
	for _, verb := range []string{"get", "watch"} {
		watcher, err := kube.NewWatcher(config, l.Router(proxy.Config{}), kube.WatcherOptions{})
		l.Check(err)
		if err := watcher.Start(t.Context()); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), rule+`["`+verb+`"]}`) {
			t.Errorf("without %s: got %v", verb, err)
		}
		l.ApplyFile("deploy/rbac/openshift.yaml", "my-namespace", name, "my-operator", name, "get, watch", "get")
	}
}

// Squid refuses the direct address, and the remote one has no direct route.
func TestAPIServerKeepsItsStartupRoute(t *testing.T) {
	for name, tt := range map[string]struct{ view, startup, noProxy string }{
		"direct":                       {view: "direct"},
		"a proxy, and the list has it": {view: "remote", startup: "TINYPROXY", noProxy: "api.remote.test"},
	} {
		t.Run(name, func(t *testing.T) {
			l := Join(t)
			settings := types.NamespacedName{Namespace: l.ownNamespace(), Name: "my-proxy"}
			l.Kubectl("", "-n", settings.Namespace, "create", "configmap", settings.Name, "--from-literal=httpsProxy="+l.Get("SQUID"),
				"--from-literal=noProxy="+tt.noProxy, "--from-file=ca.crt="+l.Path("lab-ca.crt"))
			var startup proxy.Config
			if tt.startup != "" {
				startup.HTTPSProxy = l.Get(tt.startup)
			}
			router := l.Router(startup)
			before := l.configure(l.Kubeconfig(tt.view), router, kube.Options{})
			l.startWatcher(before, router, kube.WatcherOptions{ConfigMap: settings})
			for _, config := range []*rest.Config{before, l.configure(l.Kubeconfig(tt.view), router, kube.Options{})} {
				_, err := l.Clientset(config).ServerVersion()
				l.Check(err)
			}
			cloud, err := transport.New(router, transport.Options{})
			l.Check(err)
			if body, err := fetch(cloud, "https://outside.test/"); !strings.Contains(body, throughProxy) {
				t.Errorf("the outside host gave %q, %v", body, err)
			}
		})
	}
}

func TestSyncWaitsOutARestart(t *testing.T) {
	l := Join(t)
	ns, config := l.account("named.yaml")
	options := kube.WatcherOptions{ConfigMap: types.NamespacedName{Namespace: ns, Name: "my-proxy"}, OnError: func(err error) {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			t.Errorf("reported: %v", err)
		}
	}}
	l.startWatcher(config, l.Router(proxy.Config{}), options)
	var denials atomic.Int64
	options.Client.Transport.Observe = func(e transport.Event) {
		if e.Status == http.StatusForbidden || e.Status == http.StatusUnauthorized {
			denials.Add(1)
		}
	}
	for range 3 {
		var wg sync.WaitGroup
		var restarted atomic.Bool
		for range 4 { // their retries fall at different moments of the start
			watcher, err := kube.NewWatcher(config, l.Router(proxy.Config{}), options)
			l.Check(err)
			wg.Go(func() {
				for !restarted.Load() && !t.Failed() {
					if err := watcher.Sync(t.Context()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		t.Cleanup(wg.Wait) // in case the restart fails the test
		l.Restart("apiserver")
		restarted.Store(true)
		wg.Wait()
	}
	t.Logf("waited out %d denials", denials.Load())
}
