package lab

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/wayout/wayout/kube/operand"
)

func TestDryRunForetellsEachOutcome(t *testing.T) {
	l := Join(t)
	ctx, ns, client := t.Context(), l.ownNamespace(), l.ownerClient(l.Kubeconfig("direct"), "a")
	ingress := webIngress(ns, "a.test")
	// writesNothing fails the test if the cluster changes while the dry run goes on.
	writesNothing := func(dryRun func()) {
		t.Helper()
		before := l.byHand(ns, "get", "ingresses", "-o=yaml", "--show-managed-fields")
		dryRun()
		if diff := cmp.Diff(before, l.byHand(ns, "get", "ingresses", "-o=yaml", "--show-managed-fields")); diff != "" {
			t.Fatalf("the dry run wrote: %s", diff)
		}
	}
	foretells := func(client *operand.Client, want operand.Outcome) {
		t.Helper()
		writesNothing(func() { l.applies(client.DryRun(), ingress, want) })
		l.applies(client, ingress, want)
	}

	foretells(client, operand.Created)
	foretells(client, operand.Unchanged)
	foretells(l.ownerClient(l.Kubeconfig("direct"), "a"), operand.Unchanged)
	ingress.Spec.Rules[0].Host = "b.test"
	foretells(client, operand.Updated)
	for _, manager := range []string{"kubectl-patch", "a-controller"} {
		l.byHand(ns, "patch", "ingress/web", "--field-manager="+manager, "-p", `{"spec":{"rules":[{"host":"edited.test"}]}}`)
		foretells(client, operand.Repaired)
	}
	l.byHand(ns, "patch", "ingress/web", "-p", `{"spec":{"ingressClassName":"added"}}`)
	foretells(client, operand.Repaired)
	l.byHand(ns, "annotate", "ingress/web", "note=mine")
	foretells(client, operand.Unchanged)
	l.byHand(ns, "delete", "ingress/web")
	foretells(client, operand.Restored)

	writesNothing(func() {
		dry, other := client.DryRun(), l.ownerClient(l.Kubeconfig("direct"), "b").DryRun()
		if _, err := dry.Apply(ctx, webIngress(ns, "no host")); !apierrors.IsInvalid(err) {
			t.Errorf("an invalid object: %v", err)
		}
		if _, err := other.Apply(ctx, ingress); !errors.As(err, new(*operand.ConflictError)) {
			t.Errorf("another owner's object: %v", err)
		}
		if got, err := other.Adopt(ctx, ingress, labOwner("a")); got != operand.Adopted {
			t.Errorf("adopting: %q, %v", got, err)
		}
		if deleted, err := dry.Delete(ctx, ingress); !deleted {
			t.Errorf("deleting: %v", err)
		}
		if pruned, err := dry.Prune(ctx, ns, ingressKind); len(pruned) != 1 {
			t.Errorf("pruning: %v, %v", pruned, err)
		}
	})
}

func TestApplyIntoReturnsTheClustersObject(t *testing.T) {
	l := Join(t)
	var writes int
	ns, client := l.ownNamespace(), l.ownerClient(l.countingWrites(&writes), "a")
	service := operand.AsObject(corev1ac.Service("web", ns).WithSpec(corev1ac.ServiceSpec().WithPorts(corev1ac.ServicePort().WithPort(80))))
	for _, want := range []operand.Outcome{operand.Created, operand.Unchanged} {
		var result corev1.Service
		if got, err := client.ApplyInto(t.Context(), service, &result); got != want {
			t.Fatalf("got %q, %v; want %s", got, err, want)
		}
		stored, err := l.Admin().CoreV1().Services(ns).Get(t.Context(), "web", metav1.GetOptions{})
		l.Check(err)
		diff := cmp.Diff(stored.ObjectMeta, result.ObjectMeta) + cmp.Diff(stored.Spec, result.Spec)
		if diff != "" || result.Spec.ClusterIP == "" || writes != 1 {
			t.Errorf("%s: address %q after %d writes; %s", want, result.Spec.ClusterIP, writes, diff)
		}
	}
}
