// Package podinject gives a pod that someone else wrote the proxy and its CAs.
// It describes the change as a JSON patch, so that whatever this build's
// client-go does not know about the pod stays as it is.
package podinject

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// A Result is what [Pod.Inject] would change.
type Result struct {
	// Patch is relative to the template. It is empty if nothing changes.
	Patch Patch

	// Spec is what this build knows of the pod's spec after the patch. It is nil if the pod is left alone.
	Spec *corev1.PodSpec

	// Secret is the companion as it should now be. It is nil if the pod opted
	// out or was skipped.
	Secret *corev1.Secret

	// Defaults is a second Secret that the pod refers to, or nil.
	Defaults *corev1.Secret

	// Omissions are the settings that the containers cannot be told.
	Omissions []inject.Omission

	// Revision is the value of [inject.RevisionAnnotation] after the patch. It is empty
	// if nothing is injected.
	Revision string
}

// Plan returns what rules give a pod whose runtimes are not known. With no relay, that is variables alone.
func Plan(rules *proxy.Rules, relay *inject.Relay) (*inject.Plan, error) {
	return inject.NewPlan(rules, inject.Options{Relay: relay, Foreign: true})
}

// A Pod is what injection reads of a pod or a pod template.
type Pod struct {
	Metadata *metadata      `json:"metadata"`
	Spec     corev1.PodSpec `json:"spec"`

	OptedOut bool `json:"-"` // nothing else is then read
}

// Read decodes the pod that was measured.
func (o Outline) Read() (*Pod, error) {
	if o.optedOut {
		return &Pod{OptedOut: true}, nil
	}
	if err := o.check(); err != nil {
		return nil, fmt.Errorf("reading the pod template: %w", err)
	}
	var p Pod
	// Unlike encoding/json, and like the API server, this minds the case of keys.
	if err := json.Unmarshal(o.template, &p); err != nil {
		return nil, fmt.Errorf("reading the pod template: %w", err)
	}
	if len(p.Spec.Containers) == 0 {
		return nil, errors.New("the pod template has no containers")
	}
	return &p, nil
}

// Annotations returns the pod's annotations, which the caller must not change.
func (p *Pod) Annotations() map[string]string { return ptr.Deref(p.Metadata, metadata{}).Annotations }

// Owner returns the UID of the pod's controller, or "".
func (p *Pod) Owner() types.UID {
	for _, owner := range ptr.Deref(p.Metadata, metadata{}).OwnerReferences {
		if owner.Controller {
			return owner.UID
		}
	}
	return ""
}

// GetsRelay reports whether a plan gives this pod the relay.
func (p *Pod) GetsRelay(plan *inject.Plan) bool {
	plan, err := plan.For(p.template())
	return err == nil && plan.HasRelay()
}

func (p *Pod) template() *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{Spec: p.Spec}
	if m := p.Metadata; m != nil {
		template.Name, template.Labels, template.Annotations = m.Name, m.Labels, m.Annotations
	}
	return template
}

// LeftAlone reports whether the pod is never injected, and why unless it opted out.
func (p *Pod) LeftAlone() (why []inject.Omission, alone bool) {
	switch {
	case p.OptedOut:
		return nil, true
	case IsWindows(&p.Spec):
		return Skipped("it is for Windows, and the injected paths are for Linux"), true
	case inject.HasMerge(p.template()):
		return Skipped("its operator has injected it already, with merged credentials that it would lose"), true
	}
	return nil, false
}

// Inject returns the patch that makes the pod follow a plan. It changes neither
// the pod nor the companion, which with around is as for [inject.Plan.Apply].
func (p *Pod) Inject(plan *inject.Plan, companion *corev1.Secret, around inject.Surroundings) (Result, error) {
	if why, alone := p.LeftAlone(); alone {
		return Result{Omissions: why}, nil
	}
	after := p.template()
	result, err := plan.Apply(after, companion, around)
	if err != nil {
		return Result{}, fmt.Errorf("injecting the pod template: %w", err)
	}
	var patch Patch
	patch.diffAnnotations(p.Metadata, after.Annotations)
	patch.diffSpec(&p.Spec, &after.Spec)
	if err := patch.check(); err != nil {
		return Result{}, fmt.Errorf("injecting the pod template: %w", err)
	}
	return Result{patch, &after.Spec, result.Secret, result.Defaults, result.Omissions, after.Annotations[inject.RevisionAnnotation]}, nil
}

// metadata is the part of a pod's metadata that injection reads.
type metadata struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`

	OwnerReferences []struct {
		UID        types.UID `json:"uid"`
		Controller bool      `json:"controller"`
	} `json:"ownerReferences"`
}

// IsWindows reports whether a pod is for Windows, and so is never injected.
func IsWindows(pod *corev1.PodSpec) bool {
	return pod.OS != nil && pod.OS.Name == corev1.Windows || pod.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
}

// Skipped returns the omission of a pod that did not opt out, but is left as it is.
func Skipped(why string) []inject.Omission {
	return []inject.Omission{{Omission: dialect.Omission{Code: "pod-skipped", Entry: "pod", Why: "the pod is left as it is: " + why}}}
}
