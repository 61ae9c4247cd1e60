package kube_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/trust"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

var settingsName = types.NamespacedName{Namespace: "ns", Name: "settings"}

// syncedRules returns the rules after a Sync with an API server at api.test, which has these objects.
func syncedRules(t *testing.T, environ []string, options kube.WatcherOptions, objects map[string]string) (*proxy.Rules, *kube.Watcher) {
	t.Helper()
	router, watcher := syncedRouter(t, environ, options, objects)
	return router.Load(), watcher
}

func syncedRouter(t *testing.T, environ []string, options kube.WatcherOptions, objects map[string]string) (*proxy.Router, *kube.Watcher) {
	t.Helper()
	api := serveObjects(objects)
	defer api.Close()
	// The stand-in serves as the kubeconfig's proxy-url, so that the API server can have a name.
	config := &rest.Config{Host: "http://api.test", Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(api.URL) }}
	router := routerFor(proxy.FromEnviron(environ))
	watcher, err := kube.NewWatcher(config, router, options)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := watcher.Sync(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return router, watcher
}

func proxyFor(rules *proxy.Rules, host string) string {
	return fmt.Sprint(rules.Route(&url.URL{Scheme: "http", Host: host}).ProxyURL())
}

func TestTheAPIServerKeepsItsRouteAndPodsDoNotInheritIt(t *testing.T) {
	for name, tt := range map[string]struct{ startup, settings, want string }{
		"direct":         {"", `"httpProxy": "c.test:1"`, "<nil>"},
		"another proxy":  {"env.test:1", `"httpProxy": "c.test:1"`, "http://env.test:1"},
		"listed":         {"env.test:1", `"httpProxy": "c.test:1", "noProxy": "api.test:80"`, "http://env.test:1"},
		"a new password": {"u:old@c.test:1", `"httpProxy": "u:new@c.test:1"`, "http://u:new@c.test:1"},
		"no login":       {"u:old@c.test:1", `"httpProxy": "c.test:1"`, "http://u:old@c.test:1"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := map[string]string{"settings": `"data": {` + tt.settings + `}`}
			router, _ := syncedRouter(t, []string{"HTTP_PROXY=" + tt.startup}, kube.WatcherOptions{ConfigMap: settingsName}, objects)
			rules := router.Load()
			via := func(host string) string {
				u, _ := router.Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: host}})
				return fmt.Sprint(u)
			}
			if got, other := via("api.test"), via("api.test:8080"); got != tt.want || !strings.HasSuffix(other, "c.test:1") {
				t.Errorf("the API server goes through %s, want %s; another port through %s", got, tt.want, other)
			}
			forPods := func(rules *proxy.Rules) []string {
				targets := []*url.URL{{Scheme: "http", Host: "api.test"}}
				translation, err := dialect.Translate(dialect.Curl, rules, dialect.Options{Targets: targets})
				if err != nil {
					t.Fatal(err)
				}
				return translation.Environ()
			}
			if diff := cmp.Diff(forPods(routerFor(rules.Config()).Load()), forPods(rules)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnyOneVariableOutranksTheClusterIfPreferred(t *testing.T) {
	const cluster, direct = "http://c.test:1", "<nil>"
	for _, tt := range []struct {
		pair   string
		prefer bool
		want   string
	}{
		{"HTTP_PROXY=", true, direct},
		{"HTTPS_PROXY=", true, direct},
		{"NO_PROXY=.svc", true, direct},
		{"OTHER=", true, cluster},
		{"HTTP_PROXY=", false, cluster},
	} {
		options := kube.WatcherOptions{ConfigMap: settingsName, PreferEnvironment: tt.prefer}
		rules, _ := syncedRules(t, []string{tt.pair}, options, map[string]string{"settings": `"data": {"httpProxy": "c.test:1"}`})
		if got := proxyFor(rules, "x.test"); got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}

func TestCAsUnderAnotherKeyAreReported(t *testing.T) {
	ca, other := fmt.Sprintf("%q", wayouttest.NewCA("CA").PEM), fmt.Sprintf("%q", wayouttest.NewCA("Other").PEM)
	inline := kube.WatcherOptions{ConfigMap: settingsName}
	apart := kube.WatcherOptions{ConfigMap: settingsName, CABundle: types.NamespacedName{Namespace: "ns", Name: "bundle"}}
	filled := kube.WatcherOptions{ConfigMap: settingsName, CABundle: types.NamespacedName{Namespace: "ns", Name: "filled"}}
	for name, tt := range map[string]struct {
		options  kube.WatcherOptions
		settings string
		want     string
		trusted  bool
	}{
		"trustedCA":           {options: inline, settings: `"trustedCA": ` + ca, want: "key trustedCA of configmaps ns/settings"},
		"ca-certificates.crt": {options: inline, settings: `"ca-certificates.crt": ` + ca, want: "key ca-certificates.crt"},
		"any key":             {options: inline, settings: `"corp": ` + ca, want: "key corp"},
		"a name":              {options: inline, settings: `"trustedCA": "user-ca-bundle"`, want: "key trustedCA"},
		"beside a bundle":     {options: inline, settings: `"ca.crt": ` + ca + `, "corp": ` + other, want: "key corp", trusted: true},
		"a copy":              {options: inline, settings: `"ca.crt": ` + ca + `, "corp": ` + ca, trusted: true},
		"no CA":               {options: inline, settings: `"trustedCA": "", "tls.crt": ` + ca},
		"the bundle object":   {options: apart, settings: `"other": ""`, want: "key root.pem of configmaps ns/bundle"},
		"beside a bundle object": {
			options:  filled,
			settings: `"trustedCA": ` + other,
			want:     "key trustedCA of configmaps ns/settings",
			trusted:  true,
		},
		"also in the bundle object": {options: filled, settings: `"trustedCA": ` + ca, trusted: true},
		"OpenShift":                 {settings: `"other": ""`, want: "key trustedCA of proxies cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			var reports []error
			tt.options.OnError = func(err error) { reports = append(reports, err) }
			rules, watcher := syncedRules(t, nil, tt.options, map[string]string{
				"settings": `"data": {"httpProxy": "c.test:1", ` + tt.settings + `}`,
				"bundle":   `"data": {"root.pem": ` + ca + `}`,
				"filled":   `"data": {"ca-bundle.crt": ` + ca + `}`,
				"cluster":  `"spec": {"trustedCA": {"name": "user-ca-bundle"}}, "status": {"httpProxy": "c.test:1"}`,
			})
			if len(reports) != min(len(tt.want), 1) || !strings.Contains(fmt.Sprint(watcher.Err()), tt.want) {
				t.Errorf("got %v and the reports %v, want %q", watcher.Err(), reports, tt.want)
			}
			if proxyFor(rules, "x.test") != "http://c.test:1" || (len(rules.Config().TrustedCA) > 0) != tt.trusted {
				t.Errorf("the rules are %v", rules)
			}
		})
	}
}

func TestFluxsKeysGiveTheProxyAndItsLogin(t *testing.T) {
	for _, tt := range []struct{ keys, want string }{
		{`"address": "http://c.test:1\n", "username": "u\n", "password": "p@ss\n"`, "http://u:p%40ss@c.test:1"},
		{`"address": "http://u@c.test:1", "password": "p"`, "http://u:p@c.test:1"},
		{`"httpProxy": "c.test:1", "username": "u", "password": "p"`, "http://u:p@c.test:1"},
		{`"address": "c.test:1", "username": "", "password": ""`, "http://c.test:1"},
		{`"address": "c.test:1", "username": "u"`, "wayout: configmaps ns/settings has no key password"},
		{`"address": "c.test:1", "password": "p"`, "wayout: configmaps ns/settings has no key username, and the proxy's URL has no user"},
	} {
		api := serveObjects(map[string]string{"settings": `"data": {` + tt.keys + `}`})
		rules, err := kube.ReadRules(t.Context(), &rest.Config{Host: api.URL}, kube.WatcherOptions{ConfigMap: settingsName})
		api.Close()
		got := fmt.Sprint(err)
		if err == nil {
			got = proxyFor(rules, "cloud.test")
		}
		if got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.keys, got, tt.want)
		}
	}
}

func TestOneSecretMayHoldTheCAsAndTheLoginForTheStartUpProxy(t *testing.T) {
	objects := map[string]string{"settings": `"data": {"ca.crt": "", "username": "dQ==", "password": "cA=="}`}
	options := kube.WatcherOptions{Secret: settingsName, ProxyAuth: settingsName}
	rules, _ := syncedRules(t, []string{"HTTP_PROXY=env.test:1"}, options, objects)
	if got, want := proxyFor(rules, "cloud.test"), "http://u:p@env.test:1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAClustersBundleMayBeDER(t *testing.T) {
	block, _ := pem.Decode(wayouttest.NewCA("Saved by Windows").PEM)
	api := serveObjects(map[string]string{"settings": `"binaryData": {"ca.crt": "` + base64.StdEncoding.EncodeToString(block.Bytes) + `"}`})
	defer api.Close()
	router := routerFor(proxy.Config{TrustedCA: wayouttest.NewCA("From the start").PEM})
	watcher, err := kube.NewWatcher(&rest.Config{Host: api.URL}, router, kube.WatcherOptions{ConfigMap: settingsName})
	if err != nil {
		t.Fatal(err)
	}
	if err := watcher.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
	if certs, err := trust.Parse(router.Load().Config().TrustedCA); len(certs) != 2 {
		t.Errorf("got %d CAs, %v", len(certs), err)
	}
}
