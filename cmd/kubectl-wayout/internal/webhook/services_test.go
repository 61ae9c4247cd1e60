package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

func TestPodsGetTheServicesOfTheirChart(t *testing.T) {
	const (
		owned = `{"metadata": {"ownerReferences": [{"uid": "1", "controller": true}]}, "spec": {"containers": [{"name": "app"}]}}`
		ms    = time.Millisecond
	)
	type result struct {
		Names       string
		Took, Again time.Duration
	}
	for name, test := range map[string]struct {
		image, pod string
		later      int // Services, of which one comes every 400 ms
		want       result
	}{
		"the relay needs no wait":   {relayImage, owned, 1, result{"web web.shop", 0, 0}},
		"a pod made by hand":        {"", plainPod, 0, result{"web web-new web-new.shop web.far web.shop", 0, 0}},
		"a workload's first pod":    {"", owned, 0, result{"web web.far web.shop", serviceLull, 0}},
		"Services that come later":  {"", owned, 2, result{"web web.far web.shop web0 web0.shop web1 web1.shop", 3 * serviceLull, 0}},
		"Services that never pause": {"", owned, 20, result{Took: maxServiceWait}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newFakeStore()
				store.services = []inject.Service{{Namespace: "far", Name: "web"}, {Namespace: "shop", Name: "web"}}
				store.newest = []inject.Service{{Namespace: "shop", Name: "web-new"}}
				r := replicaWith(t, store, compile(t, oldProxy, nil), test.image)
				for i := range test.later {
					time.AfterFunc(time.Duration(i+1)*400*ms, func() {
						store.edit(func() {
							store.services = append(store.services, inject.Service{Namespace: "shop", Name: fmt.Sprint("web", i)})
						})
					})
				}
				began := time.Now()
				env := decodePod(t, r.create("shop", test.pod)).Spec.Containers[0].Env
				got := result{Took: time.Since(began)}
				r.create("shop", test.pod)
				got.Again = time.Since(began) - got.Took

				list := strings.Split(env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == "no_proxy" })].Value, ",")
				list = slices.DeleteFunc(list, func(entry string) bool { return !strings.HasPrefix(entry, "web") })
				if test.want.Names != "" {
					got.Names = strings.Join(slices.Sorted(slices.Values(list)), " ")
				}
				if diff := cmp.Diff(test.want, got); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}
