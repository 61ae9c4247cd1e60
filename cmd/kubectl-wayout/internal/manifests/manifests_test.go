package manifests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
)

// objects decodes the manifests, and fails on a field that Kubernetes lacks.
func objects(t *testing.T, options Options) []runtime.Object {
	t.Helper()
	var text strings.Builder
	if err := Write(&text, options); err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	var all []runtime.Object
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		all = append(all, object)
	}
	return all
}

func find[T runtime.Object](t *testing.T, options Options) (found T) {
	t.Helper()
	for _, object := range objects(t, options) {
		if match, ok := object.(T); ok {
			return match
		}
	}
	t.Fatalf("there is no %T", found)
	return found
}

// Clusters hold these names. GKE Autopilot refuses a Role in kube-system.
func TestObjectsAndTheirOrder(t *testing.T) {
	names := func(options Options) (got []string) {
		for _, object := range objects(t, options) {
			meta := object.(metav1.Object)
			got = append(got, fmt.Sprintf("%s %s/%s", object.GetObjectKind().GroupVersionKind().Kind, meta.GetNamespace(), meta.GetName()))
		}
		return got
	}
	want := []string{
		"Namespace /wayout-system",
		"MutatingWebhookConfiguration /wayout-webhook",
		"ServiceAccount wayout-system/wayout-webhook",
		"ClusterRole /wayout-webhook",
		"ClusterRoleBinding /wayout-webhook",
		"Role wayout-system/wayout-webhook",
		"RoleBinding wayout-system/wayout-webhook",
		"Service wayout-system/wayout-webhook",
		"Deployment wayout-system/wayout-webhook",
		"PodDisruptionBudget wayout-system/wayout-webhook",
	}
	if diff := cmp.Diff(want, names(Options{Image: "wayout"})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(want[1:], names(Options{Image: "wayout", OmitNamespace: true})); diff != "" {
		t.Errorf("without the namespace (-want +got):\n%s", diff)
	}
}

func TestImageStaysText(t *testing.T) {
	for _, image := range []string{
		"registry.example.com:5000/team/wayout@sha256:" + strings.Repeat("0", 64),
		"[::1]:5000/wayout", "null", "1e3", "no", "*a", "#a", `a","b`, `a\nb`, "{{.Name}}", "---",
	} {
		c := find[*appsv1.Deployment](t, Options{Image: image, RelayImage: image}).Spec.Template.Spec.Containers[0]
		if diff := cmp.Diff([]string{"--relay-image", image, image}, append(c.Args, c.Image)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestImpossibleImageIsRefused(t *testing.T) {
	for image, want := range map[string]string{
		"":                 "the image's name is empty",
		" ":                `an image's name cannot hold ' '`,
		"wayout\r":         `an image's name cannot hold '\r'`,
		"a\n---\nkind:Pod": `an image's name cannot hold '\n'`,
		"\ufeffwayout":     `an image's name cannot hold '\ufeff'`,
	} {
		var text strings.Builder
		if err := Write(&text, Options{Image: image}); err == nil || err.Error() != want || text.Len() > 0 {
			t.Errorf("%q: wrote %d bytes and got %v, want %s", image, text.Len(), err, want)
		}
	}
}

func TestWhichPodsWaitForTheWebhook(t *testing.T) {
	webhook := find[*admissionv1.MutatingWebhookConfiguration](t, Options{Image: "wayout"}).Webhooks[0]
	matches := func(s *metav1.LabelSelector, list string) bool {
		selector, err := metav1.LabelSelectorAsSelector(s)
		if err != nil {
			t.Fatal(err)
		}
		set, err := labels.ConvertSelectorToLabelsMap(list)
		if err != nil {
			t.Fatal(err)
		}
		return selector.Matches(set)
	}
	for _, test := range []struct {
		namespace, pod string
		want           bool
	}{
		{"wayout.dev/inject=enabled", "", true},
		{"wayout.dev/inject=enabled", "wayout.dev/inject=enabled", true},
		{"wayout.dev/inject=enabled", "wayout.dev/inject=disabled", false},
		{"wayout.dev/inject=disabled", "", false},
		{"", "wayout.dev/inject=enabled", false},
		{"wayout.dev/inject=enabled,kubernetes.io/metadata.name=wayout-system", "", false},
		{"wayout.dev/inject=enabled,kubernetes.io/metadata.name=kube-system", "", false},
	} {
		if got := matches(webhook.NamespaceSelector, test.namespace) && matches(webhook.ObjectSelector, test.pod); got != test.want {
			t.Errorf("namespace %q, pod %q: got %v", test.namespace, test.pod, got)
		}
	}
}

func TestWritesAndSecretsAreLimitedByName(t *testing.T) {
	all, namespaced := rules()
	for _, more := range namespaced {
		all = append(all, more...)
	}
	for _, rule := range all {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool {
			return !slices.Contains([]string{"get", "list", "watch"}, verb)
		})
		if (writes || slices.Contains(rule.Resources, "secrets")) && len(rule.ResourceNames) == 0 {
			t.Errorf("no name limits %v", rule)
		}
	}
}
