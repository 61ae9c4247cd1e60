package doctorpod

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const (
	record    = `wayout.dev/injected: '{"version": 1, "containers": {"app": {"env": {"https_proxy": "x"}}}}'`
	byWebhook = record + `, wayout.dev/injected-by: wayout-webhook`
	relay     = `{name: wayout-relay, env: [{name: WAYOUT_POD}]}`
)

func injectedPod(t *testing.T, annotations, initContainer string) *corev1.Pod {
	t.Helper()
	return parse[corev1.Pod](t, fmt.Sprintf("metadata: {namespace: shop, name: web, annotations: {%s}}\n"+
		"spec: {initContainers: [%s], containers: [{name: app}, {name: skipped}]}", annotations, initContainer))
}

func TestAFailureSaysWhereToMendThePod(t *testing.T) {
	for _, test := range []struct {
		name, annotations, initContainer, container string
		says                                        []string // one for each note
	}{
		{"not injected", "", "", "app", []string{`not injected this container; "kubectl wayout audit -n shop"`}},
		{"skipped", byWebhook, relay, "skipped", []string{"not injected"}},
		{"the webhook's", byWebhook, relay, "app", []string{"wayout-system/wayout-proxy, the CA as ca-bundle.crt"}},
		{"the webhook's relay", byWebhook, relay, "wayout-relay", []string{"wayout-system/wayout-proxy"}},
		{"an operator's", record, relay, "app", []string{"an operator"}},
		{"with no relay", byWebhook, "", "app", []string{"wayout-proxy", "variables alone"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := injectedPod(t, test.annotations, test.initContainer)
			target, err := findTarget(pod, test.container)
			notes := whereToMend(pod, target)
			if err != nil || len(notes) != len(test.says) {
				t.Fatalf("got %q, %v", notes, err)
			}
			for i, text := range test.says {
				if !strings.Contains(notes[i], text) {
					t.Errorf("%q does not say %q", notes[i], text)
				}
			}
		})
	}
}

func TestAFinishedPodStillHasItsRelaysLog(t *testing.T) {
	pod := injectedPod(t, byWebhook, relay)
	pod.Status.Phase = corev1.PodFailed
	if err := checkPod(pod); !strings.Contains(fmt.Sprint(err), `"kubectl logs -n shop web -c wayout-relay"`) {
		t.Errorf("got %v", err)
	}
}
