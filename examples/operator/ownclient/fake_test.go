package ownclient

import (
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/kube/operand/operandtest"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/wayouttest"
)

func TestOperandClientSharesATrackerWithTheFake(t *testing.T) {
	for name, schemas := range map[string]managedfields.TypeConverter{
		"built-in schemas": applyconfigurations.NewTypeConverter(scheme.Scheme),
		"deduced schemas":  managedfields.NewDeducedTypeConverter(),
	} {
		t.Run(name, func(t *testing.T) {
			tracker := clienttesting.NewFieldManagedObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder(), schemas)
			api := fake.NewClientBuilder().WithObjectTracker(tracker).Build()
			owned, err := operandtest.NewClient(tracker, operand.Owner{Program: "op"}, operand.ClientOptions{})
			if err != nil {
				t.Fatal(err)
			}
			desired := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "driver"}}
			desired.Spec.Template.Spec.Containers = []corev1.Container{{Name: "driver", Image: "driver:1"}}

			var stored appsv1.Deployment
			applies := func(want operand.Outcome) {
				t.Helper()
				if got, err := owned.Apply(t.Context(), desired); got != want {
					t.Fatalf("got %q, %v; want %s", got, err, want)
				}
				if err := api.Get(t.Context(), client.ObjectKeyFromObject(desired), &stored); err != nil {
					t.Fatal(err)
				}
				if image := stored.Spec.Template.Spec.Containers[0].Image; image != "driver:1" {
					t.Fatalf("%s left the image %q", want, image)
				}
			}
			applies(operand.Created)
			applies(operand.Unchanged)
			stored.Spec.Template.Spec.Containers[0].Image = "edited"
			if err := api.Update(t.Context(), &stored); err != nil {
				t.Fatal(err)
			}
			applies(operand.Repaired)
		})
	}
}

func TestTheCompanionHasTheDeploymentsOwner(t *testing.T) {
	rules, err := proxy.Config{HTTPSProxy: "http://me:secret@proxy.test:3128"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	owner := metav1.OwnerReference{APIVersion: "example.test/v1", Kind: "Shop", Name: "shop", UID: "1"}
	build := func() *appsv1.Deployment {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "driver"}}
		deployment.OwnerReferences = []metav1.OwnerReference{owner}
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "driver"}}
		return deployment
	}
	for name, write := range map[string]func(client.Client, clienttesting.ObjectTracker) error{
		"Deploy": func(_ client.Client, tracker clienttesting.ObjectTracker) error {
			owned, err := operandtest.NewClient(tracker, operand.Owner{Program: "op"}, operand.ClientOptions{})
			if err != nil {
				return err
			}
			return Deploy(t.Context(), owned, build(), rules, operand.InjectOptions{})
		},
		"CreateOrUpdate": func(api client.Client, _ clienttesting.ObjectTracker) error {
			_, err := CreateOrUpdate(t.Context(), api, build(), func() {}, rules, operand.InjectOptions{})
			return err
		},
		"Apply": func(api client.Client, _ clienttesting.ObjectTracker) error {
			pod := corev1ac.PodSpec().WithContainers(corev1ac.Container().WithName("driver"))
			deployment := appsv1ac.Deployment("driver", "shop").
				WithOwnerReferences(metav1ac.OwnerReference().
					WithAPIVersion(owner.APIVersion).WithKind(owner.Kind).WithName(owner.Name).WithUID(owner.UID)).
				WithSpec(appsv1ac.DeploymentSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(pod)))
			return Apply(t.Context(), api, deployment, rules, operand.InjectOptions{})
		},
	} {
		schemas := applyconfigurations.NewTypeConverter(scheme.Scheme)
		tracker := clienttesting.NewFieldManagedObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder(), schemas)
		api := fake.NewClientBuilder().WithObjectTracker(tracker).Build()
		if err := write(api, tracker); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var companion corev1.Secret
		err := api.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "driver-proxy"}, &companion)
		if !slices.Equal(companion.OwnerReferences, []metav1.OwnerReference{owner}) {
			t.Errorf("%s: got the owners %v, %v", name, companion.OwnerReferences, err)
		}
	}
}

func TestCreateOrUpdateKeepsAnAddedKeyAndNoOldOne(t *testing.T) {
	companion := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "driver-proxy"},
		Data:       map[string][]byte{"note": []byte("mine")},
	}
	api := fake.NewClientBuilder().WithObjects(companion).Build()
	follows := func(config proxy.Config, want ...string) {
		t.Helper()
		rules, err := config.Compile()
		if err != nil {
			t.Fatal(err)
		}
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "driver"}}
		mutate := func() { deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "driver"}} }
		_, err = CreateOrUpdate(t.Context(), api, deployment, mutate, rules, operand.InjectOptions{CA: operand.CAEverywhere})
		if err != nil {
			t.Fatal(err)
		}
		if err := api.Get(t.Context(), client.ObjectKeyFromObject(companion), companion); err != nil {
			t.Fatal(err)
		}
		if got := slices.Sorted(maps.Keys(companion.Data)); !slices.Equal(want, got) {
			t.Errorf("got the keys %q, want %q", got, want)
		}
	}
	const login = "http://me:secret@proxy.test:3128"
	follows(proxy.Config{HTTPProxy: login, HTTPSProxy: login, TrustedCA: wayouttest.NewCA("proxy").PEM},
		"ca-bundle.crt", "hmac-key", "http_proxy", "https_proxy", "note", "roots.p12", "roots.pem", "wgetrc")
	follows(proxy.Config{HTTPSProxy: "http://proxy.test:3128"}, "hmac-key", "note")
}
