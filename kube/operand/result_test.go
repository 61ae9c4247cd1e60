package operand_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
	"github.com/wayout/wayout/proxy"
)

func fakeClient(t *testing.T, api *fake.Clientset, program string) *operand.Client {
	t.Helper()
	client, err := operandtest.NewClient(api.Tracker(), operand.Owner{Program: program}, operand.ClientOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func settingsConfiguration() runtime.Object {
	return operand.AsObject(corev1ac.ConfigMap("settings", "prod").WithData(map[string]string{"level": "info"}))
}

func TestApplyIntoReplacesTheResult(t *testing.T) {
	api := fake.NewClientset()
	client := fakeClient(t, api, "op")
	for _, want := range []operand.Outcome{operand.Created, operand.Unchanged} {
		result := &corev1.ConfigMap{Data: map[string]string{"stale": "yes"}}
		if got, err := client.ApplyInto(t.Context(), settingsConfiguration(), result); got != want {
			t.Fatalf("got %q, %v; want %s", got, err, want)
		}
		stored, err := api.CoreV1().ConfigMaps("prod").Get(t.Context(), "settings", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(stored.Data, result.Data); diff != "" || result.UID == "" || result.UID != stored.UID {
			t.Errorf("%s: UID %q, want %q; %s", want, result.UID, stored.UID, diff)
		}
	}

	var loose unstructured.Unstructured
	if _, err := client.ApplyInto(t.Context(), settingsConfiguration(), &loose); err != nil || loose.GetKind() != "ConfigMap" {
		t.Errorf("got %v, %v", loose, err)
	}
	kept := &corev1.ConfigMap{Data: map[string]string{"kept": "yes"}}
	_, err := fakeClient(t, api, "other").ApplyInto(t.Context(), settingsConfiguration(), kept)
	if !errors.As(err, new(*operand.ConflictError)) || kept.Data["kept"] == "" {
		t.Errorf("after a conflict: %v, %v", kept, err)
	}
}

func TestApplyIntoRefusesBeforeItWrites(t *testing.T) {
	for _, tt := range []struct {
		want           string
		object, result runtime.Object
	}{
		{"must be a pointer", settingsConfiguration(), nil},
		{"must be a pointer", settingsConfiguration(), (*corev1.ConfigMap)(nil)},
		{"a *v1.Secret cannot hold the result", settingsConfiguration(), new(corev1.Secret)},
		{"the apply configuration is nil", operand.AsObject(nil), new(corev1.ConfigMap)},
		{"the apply configuration is nil", operand.AsObject((*corev1ac.ConfigMapApplyConfiguration)(nil)), new(corev1.ConfigMap)},
		{"has no kind", operand.AsObject(new(corev1ac.ConfigMapApplyConfiguration).WithName("settings")), new(corev1.ConfigMap)},
		{"has no name", operand.AsObject(corev1ac.ConfigMap("", "prod")), new(corev1.ConfigMap)},
	} {
		t.Run(tt.want, func(t *testing.T) {
			api := fake.NewClientset()
			if _, err := fakeClient(t, api, "op").ApplyInto(t.Context(), tt.object, tt.result); err == nil ||
				!strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v", err)
			}
			if list, err := api.CoreV1().ConfigMaps("prod").List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) > 0 {
				t.Errorf("the cluster has %v, %v", list, err)
			}
		})
	}
}

func TestADynamicClientNeedsAMapper(t *testing.T) {
	options := operand.ClientOptions{Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())}
	if _, err := operand.NewClient(nil, operand.Owner{Program: "op"}, options); err == nil ||
		!strings.Contains(err.Error(), "needs a Mapper") {
		t.Errorf("got %v", err)
	}
}

func TestAdoptTakesOnlyInjectedContainersProxyVariables(t *testing.T) {
	deployment := func(env ...corev1.EnvVar) *appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "driver"}}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Env: env}, {Name: "sidecar", Env: env}}
		return d
	}
	byHand := []corev1.EnvVar{
		{Name: "HTTP_PROXY", Value: injectProxy},
		{Name: "HTTPS_PROXY", Value: injectProxy},
		{Name: "LEVEL", Value: "info"},
	}
	api := fake.NewClientset()
	deployments := api.AppsV1().Deployments("ns")
	if _, err := deployments.Create(t.Context(), deployment(byHand...), metav1.CreateOptions{FieldManager: "old-operator"}); err != nil {
		t.Fatal(err)
	}

	rules, err := proxy.Config{HTTPSProxy: injectLogin}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	desired, companion := deployment(), &corev1.Secret{ObjectMeta: objectNamed("ns", "companion")}
	if _, err := operand.Inject(&desired.Spec.Template, companion, rules, operand.InjectOptions{Containers: []string{"main"}}); err != nil {
		t.Fatal(err)
	}
	want := append(slices.Clone(desired.Spec.Template.Spec.Containers[0].Env), byHand[2])
	if _, err := fakeClient(t, api, "op").Adopt(t.Context(), desired, operand.Owner{}); err != nil {
		t.Fatal(err)
	}
	stored, err := deployments.Get(t.Context(), "driver", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	containers := stored.Spec.Template.Spec.Containers
	inAnyOrder := cmpopts.SortSlices(func(a, b corev1.EnvVar) bool { return a.Name < b.Name })
	if diff := cmp.Diff(want, containers[0].Env, inAnyOrder) + cmp.Diff(byHand, containers[1].Env); diff != "" {
		t.Error(diff)
	}
}
