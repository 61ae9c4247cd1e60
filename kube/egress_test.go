package kube_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
)

// A liveAPI is an API server with watches. It needs no socket, and so runs on synctest's clock.
type liveAPI struct {
	mu        sync.Mutex
	openShift bool              // discovery has config.openshift.io
	forbidden func(string) bool // by verb
	objects   map[string]string // bodies, by name
	watches   []*io.PipeWriter
	requests  []*http.Request
	denials   int
}

func (a *liveAPI) config() *rest.Config {
	return &rest.Config{Host: "http://api.test", WrapTransport: func(http.RoundTripper) http.RoundTripper { return a }}
}

func (a *liveAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r)
	verb := "get"
	if r.URL.Query().Has("watch") {
		verb = "watch"
	}
	object, exists := a.objects[path.Base(r.URL.Path)]
	resp := &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "Object", "metadata": {}` + object + "}")),
	}
	switch {
	case r.URL.Path == "/readyz", r.URL.Path == "/apis":
	case r.URL.Path == "/apis/config.openshift.io/v1" && a.openShift:
	case r.URL.Path == "/apis/config.openshift.io/v1":
		resp.StatusCode = http.StatusNotFound
	case a.forbidden != nil && a.forbidden(verb):
		resp.StatusCode = http.StatusForbidden
		a.denials++
	case verb == "watch":
		body, events := io.Pipe()
		context.AfterFunc(r.Context(), func() { events.Close() })
		resp.Body, a.watches = body, append(a.watches, events)
	case !exists:
		resp.StatusCode = http.StatusNotFound
	}
	return resp, nil
}

// edit changes the server, sends an event on each watch, and waits for all that follows at once.
func (a *liveAPI) edit(change func()) {
	synctest.Wait()
	a.mu.Lock()
	change()
	for _, events := range a.watches {
		go fmt.Fprint(events, `{"type": "MODIFIED", "object": {"apiVersion": "v1", "kind": "Object"}}`)
	}
	a.mu.Unlock()
	synctest.Wait()
}

func (a *liveAPI) setProxy(host string) {
	a.edit(func() { a.objects = map[string]string{"cluster": `, "status": {"httpsProxy": "` + host + `"}`} })
}

func (a *liveAPI) requestCount() int {
	synctest.Wait() // for a request that is due at this instant
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.requests)
}

func forbidAll(string) bool { return true }

func startEgress(t *testing.T, api *liveAPI, options kube.EgressOptions) *kube.Egress {
	t.Helper()
	options.Rules = routerFor(proxy.Config{HTTPSProxy: "env.test:1"}).Load()
	egress, err := kube.NewEgress(t.Context(), api.config(), options)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if err := egress.Start(t.Context()); err != nil {
			t.Error(err)
		}
	}()
	synctest.Wait()
	return egress
}

func proxyOf(egress *kube.Egress) string {
	return egress.Router().Load().Route(&url.URL{Scheme: "https", Host: "cloud.test"}).ProxyURL().Host
}

func TestEgressNeedsNoRoleOnAPlainCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, start := &liveAPI{forbidden: forbidAll}, time.Now()
		egress := startEgress(t, api, kube.EgressOptions{Watch: kube.WatcherOptions{OnError: func(err error) { t.Error(err) }}})
		if got := proxyOf(egress); got != "env.test:1" || time.Since(start) > 0 {
			t.Errorf("after %v the proxy is %s", time.Since(start), got)
		}
		time.Sleep(time.Minute)
		before := api.requestCount()
		time.Sleep(time.Minute)
		if n := api.requestCount() - before; n > 12 || egress.Err() != nil {
			t.Errorf("%d requests in an idle minute, want a look for the CRD every five seconds; %v", n, egress.Err())
		}
		api.edit(func() {
			if api.denials > 0 {
				t.Errorf("%d requests were forbidden", api.denials)
			}
		})
	})
}

func TestEgressSaysWhenItMayNotReadOpenShiftsProxy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &liveAPI{openShift: true, forbidden: forbidAll}
		api.setProxy("cluster.test:1")
		var log bytes.Buffer
		refuse := func(*http.Request) (*url.URL, error) { return nil, errors.New("no way") }
		egress := startEgress(t, api, kube.EgressOptions{Client: kube.Options{
			Transport: transport.Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), Override: refuse},
		}})
		time.Sleep(time.Minute)
		synctest.Wait()
		const rule = "needs a ClusterRole"
		resp, err := egress.HTTPClient().Get("https://cloud.test")
		if err == nil {
			resp.Body.Close()
		}
		if !errors.As(err, new(*transport.Error)) || !strings.Contains(err.Error(), rule) ||
			!strings.Contains(fmt.Sprint(egress.Err()), rule) || strings.Count(log.String(), rule) != 1 || proxyOf(egress) != "env.test:1" {
			t.Errorf("the client: %v\nErr: %v\nthe log: %s", err, egress.Err(), &log)
		}

		api.edit(func() { api.forbidden = nil })
		time.Sleep(10 * time.Second)
		if got := proxyOf(egress); got != "cluster.test:1" || egress.Err() != nil {
			t.Errorf("with the role: %s, %v", got, egress.Err())
		}

		api.edit(func() { api.forbidden = forbidAll })
		time.Sleep(time.Minute)
		if got := proxyOf(egress); got != "cluster.test:1" || egress.Err() == nil {
			t.Errorf("with the role taken away: %s, %v", got, egress.Err())
		}
	})
}

func TestOpenShiftNeedsTheRoleUnlessTheSettingsComeAnotherWay(t *testing.T) {
	for variable, starts := range map[string]bool{
		"HOME=/": false, "KUBERNETES_SERVICE_HOST=10.96.0.1": false,
		"HTTPS_PROXY=env.test:1": true, "HTTPS_PROXY=": true, "ALL_PROXY=env.test:1": true, "OPERATOR_CONDITION_NAME=shares.v1": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			api := &liveAPI{openShift: true, forbidden: forbidAll}
			options := kube.EgressOptions{Rules: routerFor(proxy.FromEnviron([]string{variable})).Load()}
			egress, err := kube.NewEgress(t.Context(), api.config(), options)
			if (err == nil) != starts {
				t.Fatalf("with %s: %v", variable, err)
			}
			if starts {
				err = egress.Err()
			}
			if !strings.Contains(fmt.Sprint(err), `needs a ClusterRole with the rule {apiGroups: ["config.openshift.io"]`) {
				t.Errorf("with %s, the rule is not named: %v", variable, err)
			}
		})
	}
}

func TestEveryClientsFailureNamesAMissingObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := new(liveAPI)
		refuse := func(*http.Request) (*url.URL, error) { return nil, errors.New("no way") }
		egress := startEgress(t, api, kube.EgressOptions{
			Watch: kube.WatcherOptions{
				Secret:   types.NamespacedName{Namespace: "ns", Name: "proxy"},
				CABundle: types.NamespacedName{Namespace: "ns", Name: "cas"},
			},
			Client: kube.Options{Transport: transport.Options{Override: refuse}},
		})
		expect := func(want string) {
			t.Helper()
			_, viaClient := egress.HTTPClient().Get("https://cloud.test")
			_, viaDial := egress.Transport().DialTCP(t.Context(), "cloud.test:443")
			for _, err := range []error{viaClient, viaDial} {
				if !strings.HasSuffix(fmt.Sprint(err), want) || egress.Err() != nil {
					t.Errorf("got %v, want %q; Err is %v", err, want, egress.Err())
				}
			}
		}
		expect("no way (and the settings may be incomplete: there is no Secret ns/proxy and no ConfigMap ns/cas)")
		api.edit(func() { api.objects = map[string]string{"proxy": "", "cas": ""} })
		expect("no way")
	})
}

func TestNewEgressFails(t *testing.T) {
	named := kube.WatcherOptions{ConfigMap: types.NamespacedName{Namespace: "ns", Name: "proxy"}}
	unreachable := statusFunc(func(*http.Request) (int, error) { return 0, errors.New("no route to the server") })
	for name, tt := range map[string]struct {
		config *rest.Config
		watch  kube.WatcherOptions
		want   string
	}{
		"no config":                   {want: "the rest.Config is nil"},
		"a named object is forbidden": {(&liveAPI{forbidden: forbidAll}).config(), named, "needs a Role in ns"},
		"invalid settings": {
			config: (&liveAPI{openShift: true, objects: map[string]string{"cluster": `, "status": {"httpsProxy": "htp://x"}`}}).config(),
			want:   "HTTPS_PROXY is not",
		},
		"no API server, no deadline": {
			config: &rest.Config{Host: "http://api.test", WrapTransport: func(http.RoundTripper) http.RoundTripper { return unreachable }},
			want:   "no route to the server",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				options := kube.EgressOptions{Watch: tt.watch, Rules: routerFor(proxy.Config{}).Load()}
				_, err := kube.NewEgress(t.Context(), tt.config, options)
				if !strings.Contains(fmt.Sprint(err), tt.want) {
					t.Errorf("got %v, want %q", err, tt.want)
				}
			})
		})
	}
}

func TestEgressGivesItsOptionsToEveryClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := new(liveAPI)
		egress := startEgress(t, api, kube.EgressOptions{Client: kube.Options{Program: "shares"}})
		egress.Config().UserAgent = "an edit of one copy"
		for _, agent := range []string{api.requests[0].UserAgent(), egress.Config().UserAgent} {
			if !strings.HasPrefix(agent, "shares/") {
				t.Errorf("the User-Agent is %q", agent)
			}
		}
	})
}

func TestRequeueLosesNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &liveAPI{openShift: true}
		var reports []string
		record := func(err error) { reports = append(reports, err.Error()) }
		egress := startEgress(t, api, kube.EgressOptions{Watch: kube.WatcherOptions{OnError: record}})
		var failsUntil time.Time
		list := func(context.Context) ([]string, error) {
			if time.Now().Before(failsUntil) {
				return nil, errors.New("the cache is not ready")
			}
			return []string{proxyOf(egress)}, nil
		}
		start := func(source *kube.Requeuer[string]) workqueue.TypedRateLimitingInterface[string] {
			queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
			t.Cleanup(queue.ShutDown)
			if err := source.Start(t.Context(), queue); err != nil {
				t.Fatal(err)
			}
			return queue
		}
		expect := func(when string, queue workqueue.TypedRateLimitingInterface[string], want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for queue.Len() > 0 {
				item, _ := queue.Get()
				queue.Done(item)
				got = append(got, item)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", when, diff)
			}
		}

		first, late := start(kube.Requeue(egress, list)), kube.Requeue(egress, list)
		expect("before any change", first)
		api.setProxy("a.test:1")
		expect("after a change", first, "a.test:1")
		second := start(late)
		expect("for a source that starts after the change", second, "a.test:1")
		api.setProxy("a.test:1")
		expect("after an edit that changes nothing", first)

		failsUntil = time.Now().Add(time.Minute)
		api.setProxy("b.test:1")
		time.Sleep(2 * time.Minute)
		expect("once the list works again", first, "b.test:1")
		expect("for the other source too", second, "b.test:1")
		if len(reports) != 2 || !strings.Contains(reports[0], "the cache is not ready") {
			t.Errorf("want one report from each source, got %q", reports)
		}
		if err := kube.Requeue[string](nil, nil).Start(t.Context(), first); err == nil {
			t.Error("a source with no Egress started")
		}
	})
}
