package lab

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

func TestStoredCompanionsLoseTheKeyRendering(t *testing.T) {
	r := installHook(t, hookSettings(t))
	r.start().register()
	ctx, namespace := t.Context(), r.namespace(true)
	secrets := r.admin.CoreV1().Secrets(namespace)

	r.create(namespace, hookPod())
	want := r.companion(namespace).Data
	marker := []byte(`{"stringData": {"rendering": "current"}}`)
	_, err := secrets.Patch(ctx, hookCompanion, types.MergePatchType, marker, metav1.PatchOptions{FieldManager: hookName})
	r.Check(err)
	r.create(namespace, hookPod())
	if diff := cmp.Diff(want, r.companion(namespace).Data); diff != "" {
		t.Errorf("the webhook's Secret (-want +got):\n%.2000s", diff)
	}

	config, template := proxy.Config{HTTPSProxy: hookProxy}, restrictedTemplate()
	stored := r.inject(&template, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "own"}}, config,
		operand.InjectOptions{})
	want = stored.DeepCopy().Data
	stored.Data["rendering"] = []byte("current")
	for _, secret := range []*corev1.Secret{stored, r.inject(&template, stored, config, operand.InjectOptions{})} {
		_, err := r.ownerClient(r.Kubeconfig("direct"), "web").Apply(ctx, secret)
		r.Check(err)
	}
	live, err := secrets.Get(ctx, "own", metav1.GetOptions{})
	r.Check(err)
	if diff := cmp.Diff(want, live.Data); diff != "" {
		t.Errorf("an operator's Secret (-want +got):\n%s", diff)
	}
}
