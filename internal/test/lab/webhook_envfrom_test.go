package lab

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestWebhookRespectsEnvFrom(t *testing.T) {
	r := installHook(t, hookSettings(t))
	r.start().register()
	namespace := r.namespace(true)
	r.create(namespace, hookPod())
	r.Kubectl("", "-n", namespace, "create", "configmap", "own", "--from-literal=HTTPS_PROXY=http://own-value.test:3128")
	t.Cleanup(func() { r.Kubectl("", "-n", namespace, "delete", "configmap", "own") })

	own := corev1.LocalObjectReference{Name: "own"}
	fromConfigMap := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: own}}
	fromOther := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: "absent"}, Optional: new(true),
	}}
	pod := hookPod()
	fromSecret := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}}
	pod.Spec.InitContainers[0].EnvFrom = []corev1.EnvFromSource{fromOther, fromSecret}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{fromConfigMap}

	log := r.Tail("audit.log")
	pod, warnings := r.createWarned(namespace, pod)
	r.checkStartable(pod)

	// The Secret cannot be read, so the init container takes defaults, which it outranks.
	got := map[string]string{}
	for _, c := range slices.Concat(pod.Spec.InitContainers[1:], pod.Spec.Containers) {
		for _, v := range c.Env {
			if name := strings.ToLower(v.Name); name == "http_proxy" || name == "https_proxy" {
				got[c.Name] += name + " "
			}
		}
		if first := c.EnvFrom[0].SecretRef; first != nil {
			got[c.Name] += first.Name
		}
	}
	want := map[string]string{"init": "wayout-injected-relay-ca-env", "app": "http_proxy http_proxy "}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the containers' proxies (-want +got):\n%s", diff)
	}
	text := strings.Join(warnings, "\n")
	if !strings.Contains(text, "variable-overridden (app/HTTPS_PROXY)") || strings.Contains(text, "env-from-unread") ||
		strings.Contains(text, "own-value") {
		t.Errorf("got the warnings:\n%s", text)
	}
	if reads := hookRequests(t, log(), namespace)["get configmaps"]; reads != 2 {
		t.Errorf("two ConfigMaps took %d requests", reads)
	}
}
