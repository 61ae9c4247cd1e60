package lab

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// The webhook's Secrets lose it when they are pruned.
func TestOperatorsCompanionsLoseTheKeyRendering(t *testing.T) {
	l := Join(t)
	ctx, namespace := t.Context(), "rendering"
	l.EnsureNamespace(namespace)
	secrets := l.Admin().CoreV1().Secrets(namespace)

	config, template := proxy.Config{HTTPSProxy: hookProxy}, restrictedTemplate()
	stored := l.inject(&template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "own"}}, config,
		operand.InjectOptions{})
	want := stored.DeepCopy().Data
	stored.Data["rendering"] = []byte("current")
	for _, secret := range []*corev1.Secret{stored, l.inject(&template, stored, config, operand.InjectOptions{})} {
		_, err := l.ownerClient(l.Kubeconfig("direct"), "web").Apply(ctx, secret)
		l.Check(err)
	}
	live, err := secrets.Get(ctx, "own", metav1.GetOptions{})
	l.Check(err)
	if diff := cmp.Diff(want, live.Data); diff != "" {
		t.Errorf("an operator's Secret (-want +got):\n%s", diff)
	}
}
