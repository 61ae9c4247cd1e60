package kube_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/simnet"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/transport"
	"github.com/wayout/wayout/wayouttest"
)

func ExampleEgress_RulesFor() {
	api := serveObjects(nil) // a stand-in
	defer api.Close()
	cluster := routerFor(proxy.Config{HTTPSProxy: "http://proxy.corp.test:3128", NoProxy: ".svc"}).Load()
	egress, err := kube.NewEgress(context.Background(), &rest.Config{Host: api.URL}, kube.EgressOptions{Rules: cluster})
	if err != nil {
		log.Fatal(err)
	}

	rules, err := egress.RulesFor(map[string][]byte{"address": []byte("http://team.corp.test:8080")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rules.Config().HTTPSProxy, rules.Config().NoProxy)
	// Output: http://team.corp.test:8080 .svc
}

func TestRulesForPodsSayWhatTheSecretAndTheClusterDo(t *testing.T) {
	api := serveObjects(nil)
	defer api.Close()
	first, second := wayouttest.NewProxy(wayouttest.Options{}), wayouttest.NewProxy(wayouttest.Options{})
	defer first.Close()
	defer second.Close()
	clusterCA, ownCA := first.CA.PEM, second.CA.PEM
	const clusters = "http://ops:secret@cluster.test:3128"
	cluster := proxy.Config{HTTPSProxy: clusters, NoProxy: ".svc", TrustedCA: clusterCA}
	egress, err := kube.NewEgress(t.Context(), &rest.Config{Host: api.URL}, kube.EgressOptions{Rules: routerFor(cluster).Load()})
	if err != nil {
		t.Fatal(err)
	}
	rulesFor := func(secret map[string][]byte) *proxy.Rules {
		rules, err := egress.RulesFor(secret)
		if err != nil {
			t.Fatal(err)
		}
		return rules
	}

	type data = map[string][]byte
	for name, tt := range map[string]struct {
		secret      data
		proxy, list string
	}{
		"another proxy gets no login": {data{"address": []byte("http://own.test:80\n")}, "http://own.test:80", ".svc"},
		"the same proxy keeps it":     {data{"address": []byte("http://cluster.test:3128")}, clusters, ".svc"},
		"a list":                      {data{"noProxy": []byte(".corp")}, clusters, ".corp"},
		"a CA":                        {data{"ca.crt": ownCA}, clusters, ".svc"},
		"a domain's login": {
			data{"address": []byte("http://own.test:80"), "username": []byte(`LAB\al`), "password": []byte("p@ss")},
			"http://LAB%5Cal:p%40ss@own.test:80", ".svc",
		},
	} {
		got := rulesFor(tt.secret).Config()
		if got.HTTPSProxy != tt.proxy || got.NoProxy != tt.list {
			t.Errorf("%s: got %s and %s", name, got.HTTPSProxy, got.NoProxy)
		}
		if !bytes.Contains(got.TrustedCA, clusterCA) || bytes.Contains(got.TrustedCA, ownCA) != (tt.secret["ca.crt"] != nil) {
			t.Errorf("%s: wrong CAs", name)
		}
	}

	secret := data{"ca.crt": ownCA}
	client, _ := egress.HTTPClientFor(secret)
	if before := rulesFor(secret); rulesFor(secret) != before {
		t.Error("equal settings were compiled again")
	}
	egress.Router().Store(routerFor(proxy.Config{HTTPSProxy: "http://next.test:3128"}).Load())
	if got := rulesFor(secret).Config().HTTPSProxy; got != "http://next.test:3128" {
		t.Errorf("after the cluster's change, the proxy is %s", got)
	}
	runtime.KeepAlive(client)
}

func injectFor(t *testing.T, egress *kube.Egress, data secretData, options operand.InjectOptions) (corev1.PodSpec, *corev1.Secret) {
	t.Helper()
	rules, err := egress.RulesFor(data)
	if err != nil {
		t.Fatal(err)
	}
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	injection, err := operand.Inject(template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}}, rules, options)
	if err != nil {
		t.Fatal(err)
	}
	return template.Spec, injection.Secret
}

func TestTheRelaysLoginStaysWithTheProgramsProxy(t *testing.T) {
	egress := newEgress(t, proxy.Config{HTTPSProxy: "cluster.test:3128"}, transport.Options{})
	options := operand.InjectOptions{Relay: &operand.RelayOptions{Image: "wayout", LoginSecret: "operator"}}
	isLogin := func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == "operator" }
	for name, c := range map[string]struct {
		data secretData
		want bool
	}{
		"a list":           {secret("noProxy", ".corp"), true},
		"the same proxy":   {secret("address", "cluster.test:3128"), true},
		"another proxy":    {secret("address", "other.test:3128"), false},
		"another for http": {secret("httpProxy", "other.test:3128"), false},
		"another login":    {secret("address", "cluster.test:3128", "username", "a", "password", "b"), false},
	} {
		pod, _ := injectFor(t, egress, c.data, options)
		if got := slices.ContainsFunc(pod.Volumes, isLogin); got != c.want || len(pod.InitContainers) != 1 {
			t.Errorf("%s: %d relays, and the program's login is mounted: %v", name, len(pod.InitContainers), got)
		}
	}
}

func TestResourcesThatAddNoCAShareTheirTrustFiles(t *testing.T) {
	egress := newEgress(t, proxy.Config{TrustedCA: simnet.NewCA("Cluster").PEM}, transport.Options{})
	largest := func(data secretData) (file []byte) {
		_, companion := injectFor(t, egress, data, operand.InjectOptions{CA: operand.CAEverywhere})
		for _, value := range companion.Data {
			if len(value) > len(file) {
				file = value
			}
		}
		return file
	}
	a, b := largest(secret("address", "a.test:3128")), largest(secret("address", "b.test:3128"))
	if &a[0] != &b[0] {
		t.Errorf("each resource has its own copy of %d bytes", len(a))
	}
	if own := largest(secret("ca.crt", string(simnet.NewCA("Team").PEM))); len(own) <= len(a) {
		t.Error("a resource's own CA is missing")
	}
}
