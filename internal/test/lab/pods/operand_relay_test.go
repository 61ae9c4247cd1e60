package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/wayout/wayout/internal/test/lab"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func TestTheRelayIsAdmittedWhereverItsPodIs(t *testing.T) {
	const policies = `{apiVersion: v1, kind: LimitRange, metadata: {name: usual}, spec: {limits: [{type: Container,
  min: {cpu: 100m, memory: 100Mi}, max: {cpu: 1, memory: 1Gi}, maxLimitRequestRatio: {cpu: 2, memory: 1500m},
  default: {cpu: 200m, memory: 150Mi}, defaultRequest: {cpu: 100m, memory: 100Mi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: usual},
  spec: {hard: {requests.cpu: 1, requests.memory: 1Gi, limits.cpu: 2, limits.memory: 2Gi}}}`
	l := lab.Join(t)
	ns := l.Namespace()
	ns.Kubectl(policies, "create", "-f", "-")
	ns.Kubectl("", "wait", "--for=jsonpath={.status.used}", "resourcequota/usual")
	relay, err := operand.RelayFor(t.Context(), l.Kubeconfig("direct"), "wayout:1")
	l.Check(err)
	rules := l.Router(proxy.Config{HTTPSProxy: l.Get("SQUID")}).Load()
	for _, resources := range []string{
		"{}", "{limits: {cpu: 500m, memory: 700Mi}}", "{requests: {cpu: 700m, memory: 700M}, limits: {cpu: 1, memory: 1000M}}",
	} {
		template := lab.Template(lab.Busybox)
		template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000660000))}
		l.Check(yaml.Unmarshal([]byte(resources), &template.Spec.Containers[0].Resources))
		companion := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "proxy"}}
		_, err := operand.Inject(&template, companion, rules, operand.InjectOptions{Relay: relay})
		l.Check(err)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}, Spec: template.Spec}
		pod, err = l.Admin().CoreV1().Pods(ns.Name).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil || len(pod.Spec.InitContainers) != 1 {
			t.Errorf("beside %s: %v", resources, err)
		}
	}
}

// The container has envFrom, so it is given the companion too, and the user is one such as OpenShift assigns.
func TestAnOperatorsRelayServesEveryClientAndShowsNoPassword(t *testing.T) {
	w := newWorkload(lab.Join(t))
	w.ns.Kubectl("", "create", "configmap", "mine", "--from-literal=NO_PROXY=vault.test")
	w.container().EnvFrom = []corev1.EnvFromSource{
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "mine"}}},
	}
	w.template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000660000)), RunAsGroup: new(int64(0))}
	options := operand.InjectOptions{Relay: &operand.RelayOptions{Image: w.WayoutImage()}}
	injection, err := operand.Inject(&w.template, w.companion, w.Router(w.settings("SQUID_BUMP", "bump-ca.crt")).Load(), options)
	w.Check(err)
	_, err = w.owned.Apply(t.Context(), injection.Secret)
	w.Check(err)

	pod := w.ns.Start(w.template)
	w.expectOutside(pod, "")
	env, err := pod.Exec("printenv")
	if err != nil || strings.Contains(env, w.Get("PROXY_PASSWORD")) || !strings.Contains(env, "vault.test") {
		t.Errorf("the variables have the password, or lack the container's list: %v", err)
	}
	if len(injection.Omissions) > 0 {
		t.Errorf("omitted %v", injection.Omissions)
	}
}
