package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// A roleAPI is a [fakeAPI] behind a role. It needs no socket, and so runs on synctest's clock.
type roleAPI struct {
	fakeAPI
	allows  atomic.Pointer[[]string] // words, of which a request's URL must have one
	denials atomic.Int64
}

func (api *roleAPI) allow(words ...string) { api.allows.Store(&words) }

func (api *roleAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasPrefix(r.URL.Path, "/apis") && strings.Count(r.URL.Path, "/") <= 3: // discovery is open to all
		api.ServeHTTP(w, r)
	case !slices.ContainsFunc(*api.allows.Load(), func(word string) bool { return strings.Contains(r.URL.String(), word) }):
		api.denials.Add(1)
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Query().Has("watch"):
		resp := w.Result()
		resp.Body, _ = io.Pipe() // no event ever comes
		context.AfterFunc(r.Context(), func() { resp.Body.Close() })
		return resp, nil
	default:
		api.ServeHTTP(w, r)
	}
	return w.Result(), nil
}

func TestANarrowRoleGivesTheNetworksThatItAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &roleAPI{fakeAPI: fakeAPI{edits: map[string]chan struct{}{}, objects: plainCluster(objects{
			secretPath: secret("httpsProxy", "http://secret.test:3128"),
			poolsPath:  `items: [{spec: {cidr: 10.42.0.0/16}}]`,
		})}}
		narrow := []string{"readyz", "wayout-proxy", "servicecidrs", "kubeadm-config"}
		api.allow(narrow...)
		options := Options{Sources: asPlugin.Sources[:1], Networks: AllowedNetworks}
		follower, err := NewFollower(&rest.Config{Host: "http://cluster.test", Transport: api}, options, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := follower.WaitForSync(t.Context()); err != nil {
			t.Fatal(err)
		}
		go func() { _ = follower.Start(t.Context()) }()
		expect := func(after time.Duration, list, failure string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			got, err := follower.Rules().Config().NoProxy, follower.Err()
			if got != list || (err == nil) != (failure == "") || !strings.Contains(fmt.Sprint(err), failure) {
				t.Errorf("got %q and %v, want %q and %q", got, err, list, failure)
			}
		}

		expect(time.Hour, "localhost,127.0.0.1,.cluster.local,.svc,10.96.0.0/16,"+metadata, "")
		if n := api.denials.Load(); n > 6*13 {
			t.Errorf("%d forbidden requests in an hour, want one for each of six objects every five minutes", n)
		}
		all := strings.Replace(ownList, metadata, "10.42.0.0/16,"+metadata, 1)
		api.allow("/")
		expect(watchLifetime+optionalRetry, all, "")
		api.allow(narrow...)
		expect(watchLifetime+optionalRetry, all, "needs a Role in default")
	})
}

func TestTheShippedRoleAllowsEveryNetworkSource(t *testing.T) {
	manifest, err := os.ReadFile("../../deploy/rbac/networks.yaml")
	if err != nil {
		t.Fatal(err)
	}
	rules := map[string][]rbacv1.PolicyRule{} // by namespace
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		rules[role.Namespace] = append(rules[role.Namespace], role.Rules...)
	}
	for _, o := range (Options{Networks: AllNetworks}).Objects() {
		allows := func(rule rbacv1.PolicyRule) bool {
			read := slices.Contains(rule.Verbs, "get") && slices.Contains(rule.ResourceNames, o.Name)
			if o.Name == "" {
				read = slices.Contains(rule.Verbs, "list") && rule.ResourceNames == nil
			}
			return read && slices.Contains(rule.Verbs, "watch") &&
				slices.Contains(rule.APIGroups, o.Resource.Group) && slices.Contains(rule.Resources, o.Resource.Resource)
		}
		if !slices.ContainsFunc(slices.Concat(rules[""], rules[o.Namespace]), allows) {
			t.Errorf("no rule allows %v", o)
		}
	}
}
