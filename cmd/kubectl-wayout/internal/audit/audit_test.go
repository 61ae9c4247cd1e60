package audit

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// proxied returns a pod with both proxies and a list, in both letter cases.
func proxied(list string, more ...string) *corev1.Pod {
	env := []string{"NO_PROXY=" + list, "no_proxy=" + list}
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"} {
		env = append(env, name+"="+openProxy)
	}
	return pod(append(env, more...)...)
}

// via returns a pod with a good list and this proxy.
func via(url string) *corev1.Pod { return pod("NO_PROXY="+goodList, "HTTPS_PROXY="+url) }

func TestFaultsOfAContainer(t *testing.T) {
	const (
		fromSecret    = `envFrom: [{secretRef: {name: proxy}}]`
		fromConfigMap = `envFrom: [{configMapRef: {name: proxy}}]`
		running       = `status: {containerStatuses: [{name: main, state: {running: {}}}]}`
	)
	settings := []string{"HTTPS_PROXY=" + authProxy, "NO_PROXY=" + goodList, "PASSWORD=" + password}
	for _, test := range []struct {
		name, forbidden string
		pod             *corev1.Pod
		want            string
	}{
		{name: "no proxy", pod: pod("NO_PROXY=10.*")},
		{name: "healthy", pod: proxied(goodList)},
		{name: "healthy, from a Secret", pod: with(pod(), "", fromSecret)},
		{name: "opted out", pod: with(proxied(""), `metadata: {labels: {wayout.dev/inject: disabled}}`, "")},
		{name: "finished", pod: with(proxied(""), `status: {phase: Failed}`, "")},

		{name: "no list", pod: proxied(""), want: "error api-server-proxied, error service-proxied"},
		{
			name: "the API server by name alone",
			pod:  proxied(".svc,.cluster.local,kubernetes"),
			want: "error api-server-proxied, info service-proxied",
		},
		{name: "the API server by reference", pod: proxied(".svc,.cluster.local,10.96.0.0/16,$(KUBERNETES_SERVICE_HOST)")},
		{name: "the API server by range", pod: proxied(".svc,.cluster.local,10.96.0.0/16"), want: "info client-dependent"},
		{
			name: "no token",
			pod:  with(proxied(".svc,.cluster.local"), "", `volumeMounts: []`),
			want: "warning api-server-proxied, info service-proxied",
		},
		{name: "a public API server", pod: proxied(goodList, "KUBERNETES_SERVICE_HOST=api.cloud.test"), want: "info api-server-proxied"},
		{name: "another private API server", pod: proxied(goodList, "KUBERNETES_SERVICE_HOST=10.0.0.1"), want: "error api-server-proxied"},
		{name: "a proxy that Go ignores", pod: pod("ALL_PROXY=" + openProxy), want: "warning api-server-proxied, warning service-proxied"},
		{
			name: "Java alone",
			pod:  pod("JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=proxy.test -Dhttp.nonProxyHosts=*.svc|*.cluster.local"),
			want: "error api-server-proxied, info service-proxied",
		},

		{name: "no suffix", pod: proxied("10.96.0.0/16,10.96.0.1"), want: "error service-proxied"},
		{name: "one suffix", pod: proxied(".svc,10.96.0.0/16,10.96.0.1"), want: "warning service-proxied"},
		{name: "suffixes that curl ignores", pod: proxied("*.svc,*.cluster.local,10.96.0.0/16,10.96.0.1"), want: "info client-dependent"},
		{name: "a short name", pod: proxied(goodList, "CART=http://my-cart:8080/v1"), want: "warning service-proxied"},
		{
			name: "a short name in an argument",
			pod:  with(proxied(goodList), "", `args: [--cart=http://my-cart.shop]`),
			want: "warning service-proxied",
		},
		{name: "a listed short name", pod: proxied(goodList+",my-cart", "CART=http://my-cart:8080")},
		{name: "other names", pod: proxied(goodList, "A=http://my-cart.shop.svc", "B=http://my-cart.com", "C=http://intranet")},

		{name: "a password", pod: via(authProxy), want: "warning password-in-spec"},
		{
			name: "a password by reference",
			pod:  pod("P="+password, "HTTPS_PROXY=http://me:$(P)@proxy.test:1", "NO_PROXY="+goodList),
			want: "warning password-in-spec",
		},
		{name: "a Secret's password by reference", pod: with(via("http://me:$(PASSWORD)@proxy.test:1"), "", fromSecret)},
		{name: "a password in a ConfigMap", pod: with(pod(), "", fromConfigMap), want: "info password-in-spec"},
		{name: "a password that is overridden", pod: pod("HTTPS_PROXY="+authProxy, "HTTPS_PROXY="), want: "warning password-in-spec"},
		{name: "a password in an argument", pod: with(pod(), "", `args: [--proxy, "`+authProxy+`"]`), want: "warning password-in-spec"},
		{name: "a password for Java", pod: pod("JAVA_OPTS=-Dhttp.proxyPassword=" + password), want: "warning password-in-spec"},
		{name: "a database's password", pod: pod("DATABASE_URL=postgres://me:" + password + "@db")},

		{
			name: "lists differ",
			pod:  proxied(goodList, "no_proxy=.svc,.cluster.local"),
			want: "warning api-server-proxied, warning cases-differ",
		},
		{name: "proxies differ", pod: proxied(goodList, "https_proxy=http://old.test:1"), want: "warning cases-differ"},
		{
			name: "only the order differs",
			pod:  proxied(goodList, "no_proxy=10.96.0.1,10.96.0.0/16,.cluster.local,.svc", "http_proxy="+openProxy+"/"),
		},

		{name: "an entry that matches nothing", pod: proxied(goodList + ",192.168"), want: "warning entry-doubtful"},
		{
			name: "an entry that only wayout reads",
			pod:  proxied(".svc,.cluster.local,10.*"),
			want: "error api-server-proxied, warning entry-doubtful, info service-proxied",
		},
		{name: "host bits", pod: proxied(goodList + ",172.16.0.1/12"), want: "info entry-doubtful"},
		{
			name: "a password in the list",
			pod:  with(pod("NO_PROXY="+goodList+",$(HTTPS_PROXY),$(PASSWORD)/x"), "", fromSecret),
			want: "warning entry-doubtful",
		},
		{
			name: "a broken URL hides no other fault",
			pod:  pod("HTTPS_PROXY=http://me:" + password + "@proxy.test:port"),
			want: "error api-server-proxied, error service-proxied, warning password-in-spec, warning proxy-doubtful",
		},
		{name: "a line break after the URL", pod: via(openProxy + "\n"), want: "warning proxy-doubtful"},
		{name: "a reference to nothing", pod: via("http://me:$(LATER)@proxy.test:1"), want: "warning proxy-doubtful"},

		{name: "a missing source", pod: with(pod(), "", `envFrom: [{secretRef: {name: gone}}]`), want: "error source-missing"},
		{name: "a source that went", pod: with(pod(), running, `envFrom: [{secretRef: {name: gone}}]`), want: "warning source-missing"},
		{name: "a forbidden Secret", forbidden: "shop/secrets", pod: with(pod(), "", fromSecret), want: "warning unknown"},
		{
			name:      "a forbidden API Service",
			forbidden: "default/services",
			pod:       proxied(""),
			want:      "error service-proxied, warning unknown, warning unknown",
		},
		{name: "forbidden settings", forbidden: "wayout-system", pod: pod(), want: "warning unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := serve(t, test.forbidden, test.pod, object(secret("proxy"), settings...), object(configMap("proxy"), settings...))
			if diff := cmp.Diff(test.want, codes(run(t, config))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFindingsNameTheTopOwnerOnce(t *testing.T) {
	ownedBy := func(apiVersion, kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: ptr.To(true)}}
	}
	var objects []any
	addOwner := func(apiVersion, kind, name string, owners []metav1.OwnerReference) []metav1.OwnerReference {
		objects = append(objects, metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), OwnerReferences: owners},
		})
		return ownedBy(apiVersion, kind, name)
	}
	deployment := addOwner("apps/v1", "Deployment", "web", addOwner("shop.test/v1", "Store", "outlet", nil))
	for i, owners := range [][]metav1.OwnerReference{
		addOwner("apps/v1", "ReplicaSet", "web-old", deployment),
		addOwner("apps/v1", "ReplicaSet", "web-new", deployment),
		addOwner("batch/v1", "Job", "sum-1", addOwner("batch/v1", "CronJob", "sum", nil)),
		addOwner("shop.test/v1", "Loop", "circle", ownedBy("shop.test/v1", "Loop", "circle")),
		ownedBy("gone.test/v1", "Gone", "gone"),
		ownedBy("v1", "Node", "node"),
	} {
		p := via(authProxy)
		p.Name, p.OwnerReferences = fmt.Sprint("pod-", i), owners
		if i == 0 {
			p.Spec.InitContainers = []corev1.Container{{Name: "sidecar", Env: p.Spec.Containers[0].Env}}
		}
		objects = append(objects, p)
	}
	others := []string{"CronJob/sum main 1 pod-2", "Gone/gone main 1 pod-4", "Loop/circle main 1 pod-3", "Pod/pod-5 main 1 pod-5"}
	for forbidden, want := range map[string][]string{
		"": append(others[:4:4], "Store/outlet main 2 pod-0", "Store/outlet sidecar 1 pod-0"),
		"deployments": {
			others[0],
			"Deployment/web main 2 pod-0",
			"Deployment/web sidecar 1 pod-0",
			others[1],
			others[2],
			others[3],
			"Cluster/Deployment.apps  0 ",
		},
	} {
		var got []string
		for _, f := range run(t, serve(t, forbidden, objects...)) {
			got = append(got, fmt.Sprintf("%s/%s %s %d %s", f.Kind, f.Name, f.Container, f.Pods, f.Pod))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q forbidden: %s", forbidden, diff)
		}
	}
}
