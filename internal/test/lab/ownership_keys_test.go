package lab

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
)

// withKeys returns a Secret or a ConfigMap named "keys".
func withKeys(kind, namespace string, keys ...string) runtime.Object {
	named, data := metav1.ObjectMeta{Namespace: namespace, Name: "keys"}, map[string]string{}
	for _, key := range keys {
		data[key] = "ours"
	}
	if kind == "Secret" {
		return &corev1.Secret{ObjectMeta: named, StringData: data}
	}
	return &corev1.ConfigMap{ObjectMeta: named, Data: data}
}

func (l Lab) hasKeys(kind, namespace string, want ...string) {
	l.Helper()
	var object struct{ Data, BinaryData map[string]string }
	l.Check(json.Unmarshal([]byte(l.byHand(namespace, "get", kind, "keys", "-o=json")), &object))
	got := slices.AppendSeq(slices.Collect(maps.Keys(object.Data)), maps.Keys(object.BinaryData))
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		l.Errorf("keys (-want +got):\n%s", diff)
	}
}

func TestKeysThatAnAdministratorAddedStay(t *testing.T) {
	const added = `{"added": "eA=="}`
	type target struct{ kind, field, namespace string }
	// alone is a manifest with just the new key, and whole is a copy of the object with it.
	alone := func(_ Lab, o target) string {
		return `{"apiVersion": "v1", "kind": "` + o.kind + `", "metadata": {"name": "keys"}, "` + o.field + `": ` + added + `}`
	}
	whole := func(l Lab, o target) string {
		return l.byHand(o.namespace, "patch", o.kind, "keys", "--type=merge", "-p", alone(l, o), "--dry-run=client", "-o=json")
	}
	send := func(manifest func(Lab, target) string, args ...string) func(Lab, target) {
		return func(l Lab, o target) {
			l.Kubectl(manifest(l, o), slices.Concat(args, []string{"-n", o.namespace, "-f-"})...)
		}
	}
	ways := map[string]func(Lab, target){
		"patch":                       func(l Lab, o target) { l.byHand(o.namespace, "patch", o.kind, "keys", "-p", alone(l, o)) },
		"apply":                       send(alone, "apply"),
		"apply a copy":                send(whole, "apply"),
		"apply on the server":         send(alone, "apply", "--server-side"),
		"apply a copy on the server":  send(whole, "apply", "--server-side"),
		"replace":                     send(whole, "replace"),
		"delete and make from a copy": send(whole, "replace", "--force"),
		"a web console":               send(whole, "replace", "--field-manager=Mozilla"),
		"edit": func(l Lab, o target) {
			edited := filepath.Join(l.TempDir(), "edited")
			l.Check(os.WriteFile(edited, []byte(whole(l, o)), 0o600))
			l.Setenv("KUBE_EDITOR", "cp "+edited)
			l.byHand(o.namespace, "edit", o.kind, "keys", "-o=json")
		},
	}
	for _, place := range []string{"Secret.data", "Secret.stringData", "ConfigMap.data", "ConfigMap.binaryData"} {
		for way, add := range ways {
			t.Run(place+"/"+way, func(t *testing.T) {
				l := Join(t)
				kind, field, _ := strings.Cut(place, ".")
				ns, a, b := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a"), l.ownerClient(l.Kubeconfig("direct"), "b")
				l.applies(a, withKeys(kind, ns, "first", "second", "third"), operand.Created)
				add(l, target{kind, field, ns})
				_, err := a.Apply(t.Context(), withKeys(kind, ns, "first", "second", "third"))
				l.Check(err)
				l.applies(a, withKeys(kind, ns, "second", "third"), operand.Updated)
				l.hasKeys(kind, ns, "added", "second", "third")

				_, err = b.Adopt(t.Context(), withKeys(kind, ns, "third"), labOwner("a"))
				l.Check(err)
				l.hasKeys(kind, ns, "added", "third")

				l.applies(b, withKeys(kind, ns), operand.Updated)
				l.applies(b, withKeys(kind, ns), operand.Unchanged)
				l.applies(l.ownerClient(l.Kubeconfig("direct"), "b"), withKeys(kind, ns), operand.Unchanged)
				l.hasKeys(kind, ns, "added")
			})
		}
	}
}

func TestOwnersKeyDisplacesOneOfItsNameInBinaryData(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	l.applies(client, withKeys("ConfigMap", ns), operand.Created)
	l.byHand(ns, "patch", "cm/keys", "-p", `{"binaryData": {"both": "eA==", "theirs": "eA=="}}`)
	l.applies(client, withKeys("ConfigMap", ns, "both"), operand.Updated)
	l.shows(ns, "cm/keys", "{.data}{.binaryData}", `{"both":"ours"}{"theirs":"eA=="}`)
}

func TestAdoptionKeepsWhatASecretWasMadeWith(t *testing.T) {
	l := Join(t)
	ns := l.ownNamespace()
	l.byHand(ns, "create", "secret", "generic", "keys", "--type=example.test/login", "--from-literal=theirs=x")
	_, err := l.ownerClient(l.Kubeconfig("direct"), "a").Adopt(t.Context(), withKeys("Secret", ns, "ours"), operand.Owner{})
	l.Check(err)
	l.hasKeys("Secret", ns, "ours", "theirs")
	l.shows(ns, "secret/keys", "{.type}", "example.test/login")

	strict, err := operand.NewClient(l.Kubeconfig("direct"), labOwner("a"), operand.ClientOptions{
		UndoAdditions: func(manager string) bool { return manager == "kubectl-patch" },
	})
	l.Check(err)
	l.byHand(ns, "patch", "secret/keys", "-p", `{"stringData": {"unwanted": "x"}}`)
	l.applies(strict, withKeys("Secret", ns, "ours"), operand.Repaired)
	l.hasKeys("Secret", ns, "ours", "theirs")
}

func TestCompanionLosesAPasswordThatWasEditedByHand(t *testing.T) {
	l := Join(t)
	ns, client := l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	companion := withKeys("Secret", ns).(*corev1.Secret)
	follow := func(proxyURL string, want operand.Outcome) {
		rules, err := proxy.Config{HTTPSProxy: proxyURL}.Compile()
		l.Check(err)
		injection, err := operand.Inject(&corev1.PodTemplateSpec{Spec: hookPod().Spec}, companion, rules, operand.InjectOptions{})
		l.Check(err)
		companion = injection.Secret
		l.applies(client, companion, want)
	}
	follow("http://app:old@proxy.test:3128", operand.Created)
	l.byHand(ns, "patch", "secret/keys", "-p",
		`{"stringData": {"https_proxy": "http://app:new@proxy.test:3128", "rendering": "2", "note": "mine"}}`)
	follow("http://proxy.test:3128", operand.Updated)
	l.hasKeys("Secret", ns, "hmac-key", "note")
}

func TestAdoptedCompanionLosesAPasswordThatAnotherProgramWrote(t *testing.T) {
	const stored = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"},
		"stringData": {"https_proxy": "http://app:old@proxy.test:3128", "note": "mine"}}`
	for _, verb := range []string{"create", "apply --server-side"} {
		t.Run(verb, func(t *testing.T) {
			l := Join(t)
			ns := l.ownNamespace()
			l.Kubectl(stored, append(strings.Fields(verb), "--field-manager=manager", "-n", ns, "-f-")...)
			rules, err := proxy.Config{HTTPSProxy: "http://proxy.test:3128"}.Compile()
			l.Check(err)
			companion := withKeys("Secret", ns).(*corev1.Secret)
			injection, err := operand.Inject(&corev1.PodTemplateSpec{Spec: hookPod().Spec}, companion, rules, operand.InjectOptions{})
			l.Check(err)
			client := l.ownerClient(l.Kubeconfig("direct"), "a")
			_, err = client.Adopt(t.Context(), injection.Secret, operand.Owner{})
			l.Check(err)
			l.hasKeys("Secret", ns, "hmac-key", "note")
			l.applies(client, injection.Secret, operand.Unchanged)
		})
	}
}
