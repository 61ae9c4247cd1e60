package operand

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/redact"
)

// These are stored in clusters, so neither they nor the way their values are
// made can ever change.
const (
	ownerIDLabel           = "wayout.dev/owner-id"
	ownerAnnotation        = "wayout.dev/owner"
	ownedObjectAnnotation  = "wayout.dev/object"
	appliedAnnotation      = "wayout.dev/applied"
	ownerManagerPrefix     = "wayout-owner-"
	ownerFormat            = "program=%q instance=%q component=%q"
	ownerAnnotationPartMax = 1024
)

// An Owner is one writer of objects. Its strings may have any length and any
// characters, and two Owners are the same only if all three are equal. The
// zero Owner means nobody.
type Owner struct {
	Program   string // the operator or charm; required
	Instance  string // which installation or custom resource; not a pod's name, which a restart changes
	Component string // which part of the program, since two parts can want one name
}

// String gives all three parts, quoted.
func (o Owner) String() string {
	return fmt.Sprintf(ownerFormat, o.Program, o.Instance, o.Component)
}

// id returns a hash of the owner, which fits a label whatever the strings are,
// or "" for nobody. It is the first 40 hex digits of the SHA-256 of a text such as
// "2:op4:shop7:ingress". The lengths keep ("ab", "c") apart from ("a", "bc").
func (o Owner) id() string {
	if o == (Owner{}) {
		return ""
	}
	h := sha256.New()
	for _, part := range []string{o.Program, o.Instance, o.Component} {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:20])
}

// clipped returns the owner with long parts cut short, so that a huge name
// cannot use up an object's room for annotations.
func (o Owner) clipped() Owner {
	for _, part := range []*string{&o.Program, &o.Instance, &o.Component} {
		if len(*part) > ownerAnnotationPartMax {
			*part = (*part)[:ownerAnnotationPartMax] + "..."
		}
	}
	return o
}

// ownerIDOf returns the id of an object's owner, or "" if it has none.
//
// The label is not proof enough, because labels get copied: from a Service to
// its Endpoints, or with a whole object by a person or a replicator. So
// the annotation must name this very object or, if it was wiped, the owner must
// be one of the field managers.
func ownerIDOf(live *unstructured.Unstructured) string {
	id := live.GetLabels()[ownerIDLabel]
	markedFor, marked := live.GetAnnotations()[ownedObjectAnnotation]
	appliedByOwner := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == ownerManagerPrefix+id }
	if markedFor == refOf(live).String() || !marked && slices.ContainsFunc(live.GetManagedFields(), appliedByOwner) {
		return id
	}
	return ""
}

// ownerOf reads an object's owner back from its annotation. It is for messages;
// decisions use [ownerIDOf].
func ownerOf(live *unstructured.Unstructured) Owner {
	id := ownerIDOf(live)
	if id == "" {
		return Owner{}
	}
	var o Owner
	_, err := fmt.Sscanf(live.GetAnnotations()[ownerAnnotation], ownerFormat, &o.Program, &o.Instance, &o.Component)
	wasClipped := max(len(o.Program), len(o.Instance), len(o.Component)) > ownerAnnotationPartMax
	if err != nil || o.id() != id && !wasClipped {
		return Owner{Program: "unknown, with id " + id}
	}
	return o
}

// otherController returns the controller among live's owner references, or the
// zero Ref if there is none or desired names it as an owner too.
func otherController(live, desired *unstructured.Unstructured) Ref {
	controller := metav1.GetControllerOf(live)
	if controller == nil ||
		slices.ContainsFunc(desired.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == controller.UID }) {
		return Ref{}
	}
	return Ref{
		Group: schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).Group,
		Kind:  controller.Kind,
		Name:  controller.Name,
	}
}

// A ConflictError says that an object was left alone because it is not ours.
type ConflictError struct {
	Object Ref
	Owner  Owner // who wanted to change it
	Other  Owner // who has it; zero if nobody does. A part over 1 KiB is cut short.

	// Controller is the object's controller, by its owner references, if that
	// is what stands in the way. Its Namespace is empty, as a reference has none.
	Controller Ref
}

// Error names the object and both sides.
func (e *ConflictError) Error() string {
	if e.Controller != (Ref{}) {
		return fault.Prefix + fmt.Sprintf("%s is controlled by %s, so %s left it alone; "+
			"use another name or, if that controller is yours, adopt it with the same owner reference",
			e.Object, redact.Line(e.Controller.String(), 500), redact.Line(e.Owner.String(), 500))
	}
	has := "has no owner"
	if e.Other != (Owner{}) {
		has = "belongs to " + redact.Line(e.Other.String(), 500)
	}
	return fault.Prefix + fmt.Sprintf("%s %s, so %s left it alone; use another name, or adopt it",
		e.Object, has, redact.Line(e.Owner.String(), 500))
}

func (c *Client) conflict(live *unstructured.Unstructured) error {
	return &ConflictError{Object: refOf(live), Owner: c.owner, Other: ownerOf(live)}
}
