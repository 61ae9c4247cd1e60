package lab

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	pod := hookPod()
	fromSecret := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}}
	pod.Spec.InitContainers[0].EnvFrom = []corev1.EnvFromSource{fromConfigMap, fromSecret}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{fromConfigMap}

	var warnings hookWarnings
	config := r.Kubeconfig("direct")
	config.WarningHandler = &warnings
	log := r.Tail("audit.log")
	pod, err := r.Clientset(config).CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	r.Check(err)

	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		var got []string
		for _, v := range c.Env {
			if name := strings.ToLower(v.Name); name == "http_proxy" || name == "https_proxy" {
				got = append(got, name)
			}
		}
		if diff := cmp.Diff([]string{"http_proxy", "http_proxy"}, got); diff != "" {
			t.Errorf("the proxies in the env of %s (-want +got):\n%s", c.Name, diff)
		}
	}
	text := strings.Join(warnings, "\n")
	for part, want := range map[string]bool{
		"variable-overridden (app/HTTPS_PROXY)": true,
		"env-from-unread (init)":                true,
		"env-from-unread (app)":                 false,
		"own-value":                             false,
	} {
		if strings.Contains(text, part) != want {
			t.Errorf("want %q to be there: %v, in the warnings\n%s", part, want, text)
		}
	}
	// The one Secret is the companion.
	if diff := cmp.Diff(map[string]int{"get secrets": 1, "get configmaps": 1}, hookRequests(t, log(), namespace)); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}
