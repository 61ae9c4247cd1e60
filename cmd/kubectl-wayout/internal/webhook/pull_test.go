package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
)

func TestAPodThatCannotPullTheRelayGetsVariablesAlone(t *testing.T) {
	const pod = `{"metadata": {"name": %q}, "spec": {"imagePullSecrets": [%s], "containers": [{"name": "app", "image": %q}]}}`
	const registry = `{"name": "registry"}`
	type result struct{ Relay, Warned bool }
	for _, test := range []struct {
		name, image, ours, namespace, theirs string
		want                                 result
	}{
		{"an open image", relayImage, "", "shop", "", result{Relay: true}},
		{"no pull secret", relayImage, registry, "shop", "", result{Warned: true}},
		{"another", relayImage, registry, "shop", `{"name": "own"}`, result{Warned: true}},
		{"the same", relayImage, registry, "shop", registry, result{Relay: true}},
		{"a namespace that can pull", relayImage, registry, "pulling", "", result{Relay: true}},
		{"a namespace that wants no relay", relayImage, registry, "plain", "", result{}},
		{"a copy for the relay", "private.test/wayout:1", registry, "shop", "", result{Relay: true}},
		{"OpenShift's own", relayImage, `{"name": "wayout-webhook-dockercfg-x7k2p"}`, "shop", "", result{Relay: true}},
	} {
		store := newFakeStore()
		store.replicas = []*corev1.Pod{
			decodePod(t, fmt.Sprintf(pod, "this", test.ours, test.image)),
			decodePod(t, fmt.Sprintf(pod, "older", `{"name": "older"}`, relayImage)),
		}
		r := replicaWith(t, store, compile(t, oldProxy, nil), relayImage)
		r.readPullSecrets(t.Context(), "this")
		text := fmt.Sprintf(pod, "app", test.theirs, "app")
		made := decodePod(t, r.create(test.namespace, text))
		got := result{
			Relay:  slices.ContainsFunc(made.Spec.InitContainers, inject.IsRelay),
			Warned: strings.Contains(fmt.Sprint(r.review(podRequest(test.namespace, text)).Warnings), "pull-secret-missing (registry)"),
		}
		if diff := cmp.Diff(test.want, got); diff != "" || len(made.Spec.Containers[0].Env) == 0 {
			t.Errorf("%s: %d variables, and (-want +got):\n%s", test.name, len(made.Spec.Containers[0].Env), diff)
		}
	}
}
