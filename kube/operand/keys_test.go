package operand_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
	"github.com/wayout/wayout/wayouttest"
)

func TestUpdateCompanionKeepsOnlyOthersKeys(t *testing.T) {
	companion := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "proxy"},
		Data:       map[string][]byte{"note": []byte("mine"), "rendering": []byte("2")},
	}
	for _, step := range []struct {
		config proxy.Config
		want   []string
	}{
		{
			proxy.Config{AllProxy: injectLogin, TrustedCA: wayouttest.NewCA("proxy").PEM},
			[]string{"all_proxy", "ca-bundle.crt", "hmac-key", "http_proxy", "https_proxy", "note", "roots.p12", "roots.pem", "wgetrc"},
		},
		{proxy.Config{HTTPSProxy: injectProxy}, []string{"hmac-key", "note"}},
	} {
		rules, err := step.config.Compile()
		if err != nil {
			t.Fatal(err)
		}
		template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
		options := operand.InjectOptions{CA: operand.CAEverywhere, Dialect: dialect.Options{Shared: true}}
		injection, err := operand.Inject(template, companion, rules, options)
		if err != nil {
			t.Fatal(err)
		}
		injection.UpdateCompanion(companion)
		if diff := cmp.Diff(step.want, slices.Sorted(maps.Keys(companion.Data))); diff != "" {
			t.Errorf("with %v (-want +got):\n%s", step.config, diff)
		}
	}
}
