package kube_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// How the watcher follows changes is tested against a real API server, in internal/test/lab.

// serveObjects is an API server that has the bodies of these objects, by name.
func serveObjects(objects map[string]string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if body, ok := objects[path.Base(r.URL.Path)]; ok {
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Object", %s}`, body)
		} else {
			http.NotFound(w, r)
		}
	}))
}

func routerFor(c proxy.Config) *proxy.Router {
	rules, err := c.Compile()
	if err != nil {
		log.Fatal(err)
	}
	return proxy.NewRouter(rules)
}

func TestSync(t *testing.T) {
	named := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "ns", Name: name} }
	const fromEnvironment = "http://env.test:1 .env.test"
	const metadata = "metadata.google.internal,100.100.100.200,168.63.129.16,169.254.169.252,169.254.169.254,169.254.170.2," +
		"169.254.170.23,fd00:ec2::23,fd00:ec2::254,fd20:ce::254"
	for _, tt := range []struct {
		name, settings string
		options        kube.WatcherOptions
		want, wantErr  string
	}{
		{
			name:     "the cluster replaces the environment",
			settings: `"httpsProxy": "c.test:1", "noProxy": ".c.test"`,
			want:     "http://c.test:1 .c.test",
		},
		{name: "variables as keys", settings: `"https_proxy": "c.test:1\n", "other": "x"`, want: "http://c.test:1 "},
		{name: "no proxy named", settings: `"httpsProxy": "", "noProxy": "*"`, want: fromEnvironment},
		{
			name:     "the environment preferred",
			settings: `"httpsProxy": "c.test:1"`,
			options:  kube.WatcherOptions{PreferEnvironment: true},
			want:     fromEnvironment,
		},
		{
			name:     "password",
			settings: `"httpsProxy": "u@c.test:1"`,
			options:  kube.WatcherOptions{ProxyAuth: named("auth")},
			want:     "http://u:SECRET%23@c.test:1 ",
		},
		{
			name:     "kubeadm",
			settings: `"httpsProxy": "c.test:1"`,
			options:  kube.WatcherOptions{ClusterNetworks: true},
			want:     "http://c.test:1 localhost,127.0.0.1,::1,.k8s.test,.svc,10.96.0.0/12,fd00::/108,10.244.0.0/16," + metadata,
		},
		{
			name:     "kubeadm and a JSON list",
			settings: `"httpsProxy": "c.test:1", "noProxy": "[\"10.0.0.0\\/8\"]"`,
			options:  kube.WatcherOptions{ClusterNetworks: true},
			want: "http://c.test:1 localhost,127.0.0.1,::1,.k8s.test,.svc,10.96.0.0/12,fd00::/108,10.244.0.0/16," +
				metadata + ",10.0.0.0/8",
		},
		{
			name:     "no user",
			settings: `"httpsProxy": "c.test:1"`,
			options:  kube.WatcherOptions{ProxyAuth: named("auth")},
			wantErr:  "no key username",
		},
		{
			name:     "no Secret",
			settings: `"httpsProxy": "u@c.test:1"`,
			options:  kube.WatcherOptions{ProxyAuth: named("gone")},
			wantErr:  "secrets ns/gone is missing",
		},
		{name: "broken URL", settings: `"httpsProxy": "htp://u:SECRET@c.test"`, wantErr: "configmaps ns/settings: HTTPS_PROXY is not"},
		{name: "broken bundle", settings: `"ca.crt": "SECRET"`, wantErr: "the CA bundle in configmaps ns/settings"},
		{name: "misspelt key", settings: `"https-proxy": "c.test:1", "noProxy": ""`, wantErr: "the key https-proxy"},
		{name: "two spellings", settings: `"httpsProxy": "a.test", "HTTPS_PROXY": "b.test"`, wantErr: "they differ"},
		{name: "another object", settings: `"url": "c.test:1"`, wantErr: "none of the keys"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			api := serveObjects(map[string]string{
				"settings": `"data": {` + tt.settings + `}`,
				"auth":     `"data": {"password": "U0VDUkVUIwo="}`,
				"kubeadm-config": `"data": {"ClusterConfiguration": "networking: {dnsDomain: k8s.test, ` +
					`podSubnet: 10.244.0.0/16, serviceSubnet: '10.96.0.0/12,fd00::/108'}"}`,
			})
			defer api.Close()
			router := routerFor(proxy.Config{HTTPSProxy: "env.test:1", NoProxy: ".env.test", APIServer: apiAddress})
			tt.options.ConfigMap = named("settings")
			watcher, err := kube.NewWatcher(&rest.Config{Host: api.URL}, router, tt.options)
			if err != nil {
				t.Fatal(err)
			}
			err = watcher.Sync(t.Context())
			text := fmt.Sprint(err)
			if (err == nil) != (tt.wantErr == "") || !strings.Contains(text, tt.wantErr) ||
				strings.Contains(text, "SECRET") || !errors.Is(watcher.Err(), err) {
				t.Errorf("got %v, want %q", err, tt.wantErr)
			}
			if tt.wantErr != "" {
				tt.want = fromEnvironment
			}
			rules := router.Load()
			got := fmt.Sprint(rules.Route(&url.URL{Scheme: "https", Host: "x.test"}).ProxyURL(), " ", rules.Config().NoProxy)
			if got != tt.want || !rules.Route(execURL).Direct() {
				t.Errorf("the rules give %q, want %q and a direct API server", got, tt.want)
			}
		})
	}
}

// Off OpenShift the bundle's namespace does not exist, so no Role can allow the read.
func TestOpenShiftsBundleIsNeededOnlyWithItsProxy(t *testing.T) {
	for name, hasProxy := range map[string]bool{"OpenShift": true, "another cluster": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				watcher := watcherOf(t, kube.WatcherOptions{}, func(r *http.Request) (int, error) {
					switch {
					case strings.Contains(r.URL.Path, "/openshift-config-managed/"):
						return http.StatusForbidden, nil
					case hasProxy:
						return http.StatusOK, nil
					}
					return http.StatusNotFound, nil
				})
				err := watcher.Sync(t.Context())
				if (err != nil) != hasProxy || hasProxy && !strings.Contains(err.Error(), "a Role in openshift-config-managed") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestSyncSaysWhyItGaveUp(t *testing.T) {
	f := newFixture(t)
	f.store(proxy.Config{HTTPSProxy: "gone.test:1"})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	watcher, err := kube.NewWatcher(f.config, f.router, kube.WatcherOptions{OnError: func(error) { cancel() }})
	f.check(err)
	if err := watcher.Sync(ctx); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "gone.test:1") {
		t.Errorf("got %v", err)
	}
}
