package cluster

import (
	"maps"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/wayout/wayout/internal/test/kubeapi"
	"github.com/wayout/wayout/kube"
)

func TestAnOperatorGetsTheWebhooksList(t *testing.T) {
	api, err := kubeapi.New(`---
{apiVersion: v1, kind: Secret, metadata: {namespace: wayout-system, name: wayout-proxy}, data: {httpsProxy: cC50ZXN0OjE=}}
---
{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, status: {httpsProxy: "o.test:1", noProxy: outranked.test}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: kubernetes}, spec: {clusterIPs: [10.96.0.1]}}
---
{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: kubernetes}, spec: {cidrs: [10.96.0.0/16]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: coredns}, data: {Corefile: kubernetes k8s.test}}
---
{apiVersion: crd.projectcalico.org/v1, kind: IPPool, metadata: {name: pods}, spec: {cidr: 10.42.0.0/16}}
`)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(api)
	defer server.Close()
	config := &rest.Config{Host: server.URL}

	webhook, err := ReadSettings(t.Context(), config, nil)
	if err != nil {
		t.Fatal(err)
	}
	secret := types.NamespacedName{Namespace: Namespace, Name: SettingsSecret}
	operator, err := kube.ReadRules(t.Context(), config, kube.WatcherOptions{Secret: secret, ClusterNetworks: true})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(webhook.Rules.Config().NoProxy, operator.Config().NoProxy); diff != "" {
		t.Errorf("the list (-webhook +operator):\n%s", diff)
	}
	if diff := cmp.Diff([]string{".k8s.test", ".svc", "10.96.0.0/16", "10.42.0.0/16"}, webhook.Networks); diff != "" {
		t.Errorf("the networks (-want +got):\n%s", diff)
	}
}

func TestFollowerRulesAreNarrow(t *testing.T) {
	cluster, namespaced := FollowerRules()
	if diff := cmp.Diff([]string{Namespace}, slices.Sorted(maps.Keys(namespaced))); diff != "" {
		t.Errorf("namespaces (-want +got):\n%s", diff)
	}
	for _, rule := range slices.Concat(cluster, namespaced[Namespace]) {
		if rule.APIGroups[0] == "" && !slices.Equal(rule.Resources, []string{"nodes", "pods", "services"}) && len(rule.ResourceNames) != 1 {
			t.Errorf("%v is not limited to one object", rule)
		}
	}
	for _, rule := range cluster {
		if slices.Contains(rule.Resources, "secrets") {
			t.Errorf("%v shows Secrets in every namespace", rule)
		}
	}
}
