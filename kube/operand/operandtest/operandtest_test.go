package operandtest_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/managedfields"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, tracker clienttesting.ObjectTracker, program string) *operand.Client {
	t.Helper()
	client, err := operandtest.NewClient(tracker, operand.Owner{Program: program}, operand.ClientOptions{})
	must(t, err)
	return client
}

func settings(name, level string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name}, Data: map[string]string{"level": level}}
}

func deducingTracker(scheme *runtime.Scheme) clienttesting.ObjectTracker {
	return clienttesting.NewFieldManagedObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder(),
		managedfields.NewDeducedTypeConverter())
}

func TestEveryOutcomeAndItsDryRun(t *testing.T) {
	for name, tracker := range map[string]clienttesting.ObjectTracker{
		"the clientset's": fake.NewClientset().Tracker(),
		"deduced schemas": deducingTracker(scheme.Scheme),
	} {
		t.Run(name, func(t *testing.T) {
			stored := func() *corev1.ConfigMap {
				object, _ := tracker.Get(configMaps, "prod", "a")
				found, _ := object.(*corev1.ConfigMap)
				return found
			}
			added := map[string]string{}
			applies := func(client *operand.Client, level string, want operand.Outcome) {
				t.Helper()
				before := stored()
				if got, err := client.DryRun().Apply(t.Context(), settings("a", level)); got != want {
					t.Fatalf("the dry run gave %q, %v; want %s", got, err, want)
				}
				if diff := cmp.Diff(before, stored()); diff != "" {
					t.Fatalf("the dry run wrote: %s", diff)
				}
				if got, err := client.Apply(t.Context(), settings("a", level)); got != want {
					t.Fatalf("got %q, %v; want %s", got, err, want)
				}
				after := stored()
				if diff := cmp.Diff(map[string]string(labels.Merge(added, labels.Set{"level": level})), after.Data); diff != "" {
					t.Error(diff)
				}
				if before != nil &&
					(before.UID != after.UID || (before.ResourceVersion == after.ResourceVersion) != (want == operand.Unchanged)) {
					t.Errorf("%s went from %v to %v", want, before.ObjectMeta, after.ObjectMeta)
				}
			}
			edit := func(key string) {
				edited := stored()
				edited.Data[key] = "by hand"
				must(t, tracker.Update(configMaps, edited, "prod", metav1.UpdateOptions{FieldManager: "kubectl-edit"}))
			}

			client := newClient(t, tracker, "op")
			applies(client, "info", operand.Created)
			applies(client, "info", operand.Unchanged)
			applies(newClient(t, tracker, "op"), "info", operand.Unchanged)
			applies(client, "debug", operand.Updated)
			edit("level")
			applies(client, "debug", operand.Repaired)
			edit("added")
			added["added"] = "by hand"
			applies(client, "debug", operand.Unchanged)
			clear(added)
			must(t, tracker.Delete(configMaps, "prod", "a"))
			applies(client, "debug", operand.Restored)
		})
	}
}

func TestOwnersKeepApart(t *testing.T) {
	tracker := fake.NewClientset(settings("seeded", "info")).Tracker()
	one, two := newClient(t, tracker, "one"), newClient(t, tracker, "two")
	for _, name := range []string{"a", "b", "c"} {
		_, err := one.Apply(t.Context(), settings(name, "info"))
		must(t, err)
	}
	for name, from := range map[string]operand.Owner{"a": {Program: "one"}, "seeded": {}} {
		if _, err := two.Apply(t.Context(), settings(name, "debug")); !errors.As(err, new(*operand.ConflictError)) {
			t.Errorf("applying %s: %v", name, err)
		}
		if got, err := two.Adopt(t.Context(), settings(name, "debug"), from); got != operand.Adopted {
			t.Errorf("adopting %s: %q, %v", name, got, err)
		}
	}
	b := []operand.Ref{{Kind: "ConfigMap", Namespace: "prod", Name: "b"}}
	for i, step := range []struct {
		client *operand.Client
		want   []operand.Ref
	}{{one.DryRun(), b}, {one, b}, {one, nil}} {
		pruned, err := step.client.Prune(t.Context(), "", []schema.GroupKind{{Kind: "ConfigMap"}}, settings("c", ""))
		must(t, err)
		if diff := cmp.Diff(step.want, pruned); diff != "" {
			t.Errorf("step %d: %s", i, diff)
		}
	}
}

func TestOneOwnerWinsARace(t *testing.T) {
	tracker := fake.NewClientset().Tracker()
	errs := make([]error, 4)
	var group sync.WaitGroup
	for i := range errs {
		client := newClient(t, tracker, strings.Repeat("x", i+1))
		group.Go(func() { _, errs[i] = client.Apply(t.Context(), settings("a", "info")) })
	}
	group.Wait()
	conflicts := 0
	for _, err := range errs {
		if errors.As(err, new(*operand.ConflictError)) {
			conflicts++
		} else {
			must(t, err)
		}
	}
	if conflicts != len(errs)-1 {
		t.Errorf("got %v", errs)
	}
}

func TestClusterWideKindsNeedNoNamespace(t *testing.T) {
	api := fake.NewClientset()
	client := newClient(t, api.Tracker(), "op")
	_, err := client.Apply(t.Context(), &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "edge"}})
	must(t, err)
	_, err = api.NetworkingV1().IngressClasses().Get(t.Context(), "edge", metav1.GetOptions{})
	must(t, err)
	if _, err := client.Apply(t.Context(), &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "web"}}); err == nil {
		t.Error("an Ingress needed no namespace")
	}
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              int `json:"size"`
}

func (w *Widget) DeepCopyObject() runtime.Object { return &Widget{w.TypeMeta, *w.DeepCopy(), w.Size} }

func TestACustomResource(t *testing.T) {
	version := schema.GroupVersion{Group: "example.test", Version: "v1"}
	for name, object := range map[string]runtime.Object{"typed": new(Widget), "unstructured": new(unstructured.Unstructured)} {
		t.Run(name, func(t *testing.T) {
			kinds := runtime.NewScheme()
			kinds.AddKnownTypeWithName(version.WithKind("Widget"), object)
			client, err := operandtest.NewClient(deducingTracker(kinds), operand.Owner{Program: "op"}, operand.ClientOptions{Scheme: kinds})
			must(t, err)
			for size, step := range []struct {
				client *operand.Client
				want   operand.Outcome
			}{
				{client.DryRun(), operand.Created},
				{client, operand.Created},
				{client.DryRun(), operand.Updated},
				{client, operand.Updated},
			} {
				widget := &Widget{
					metav1.TypeMeta{APIVersion: version.String(), Kind: "Widget"},
					metav1.ObjectMeta{Namespace: "prod", Name: "w"},
					size,
				}
				var result Widget
				if got, err := step.client.ApplyInto(t.Context(), widget, &result); got != step.want || result.Size != size {
					t.Errorf("size %d: got %q, %v, and size %d", size, got, err, result.Size)
				}
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	owner := operand.Owner{Program: "op"}
	_, noTracker := operandtest.NewClient(nil, owner, operand.ClientOptions{})
	_, twoClients := operandtest.NewClient(fake.NewClientset().Tracker(), owner,
		operand.ClientOptions{Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())})
	plain := clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
	_, unmanaged := newClient(t, plain, "op").Apply(t.Context(), settings("a", "info"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, late := newClient(t, fake.NewClientset().Tracker(), "op").Prune(ended, "", []schema.GroupKind{{Kind: "ConfigMap"}})
	for want, err := range map[string]error{
		"tracker is nil":         noTracker,
		"leave it nil":           twoClients,
		"does not manage fields": unmanaged,
		"context canceled":       late,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
