package operand

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestOwnerIDNeverChanges(t *testing.T) {
	// printf '2:op4:shop7:ingress' | sha256sum | cut -c-40
	if got, want := (Owner{"op", "shop", "ingress"}).id(), "ab08afeb24ee31734b9cfa9c36fd035a22fd751b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func markedAs(o Owner) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Service"}}
	object.SetName("web")
	object.SetLabels(map[string]string{ownerIDLabel: o.id()})
	object.SetAnnotations(map[string]string{ownerAnnotation: o.clipped().String(), ownedObjectAnnotation: "Service web"})
	object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: ownerManagerPrefix + o.id()}})
	return object
}

func TestOwnersStayApartAndFitALabel(t *testing.T) {
	long, seen := strings.Repeat("é", 1<<18), map[string]bool{}
	for i, o := range []Owner{
		{"ab", "c", ""}, {"a", "bc", ""}, {"a", "", "bc"}, {"a", "b", "c"}, {"A", "b", "c"}, {"a1:b", "", "c"},
		{"a/b", "", ""}, {"a-b", "", ""}, {"\xff", "", ""}, {"\xfe", "", ""}, {`a" instance="b`, "\n", "\x00"},
		{"a", long + "1", ""}, {"a", long + "2", ""},
	} {
		if problems := validation.IsValidLabelValue(o.id()); seen[o.id()] || len(problems) > 0 {
			t.Errorf("owner %d: repeated %v, %v", i, seen[o.id()], problems)
		}
		seen[o.id()] = true
		if got := ownerOf(markedAs(o)); got != o.clipped() {
			t.Errorf("owner %d reads back as %s", i, got)
		}
	}
}

func TestCopiedMarksConferNoOwnership(t *testing.T) {
	type object = *unstructured.Unstructured
	owner := Owner{Program: "op"}
	for name, tt := range map[string]struct {
		change func(object)
		owned  bool
	}{
		"annotations wiped":    {func(o object) { o.SetAnnotations(nil) }, true},
		"managers wiped":       {func(o object) { o.SetManagedFields(nil) }, true},
		"label removed":        {func(o object) { o.SetLabels(nil) }, false},
		"label alone copied":   {func(o object) { o.SetAnnotations(nil); o.SetManagedFields(nil) }, false},
		"to another name":      {func(o object) { o.SetName("copy") }, false},
		"to another namespace": {func(o object) { o.SetNamespace("other") }, false},
		"to another kind":      {func(o object) { o.SetKind("Endpoints") }, false},
	} {
		live := markedAs(owner)
		tt.change(live)
		if got := ownerIDOf(live) == owner.id(); got != tt.owned {
			t.Errorf("%s: owned is %v", name, got)
		}
	}
}
