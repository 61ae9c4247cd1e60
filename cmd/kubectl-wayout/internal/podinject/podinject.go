// Package podinject gives a pod that someone else wrote the proxy and its CAs.
// It describes the change as a JSON patch, so that whatever this build's
// client-go does not know about the pod stays as it is.
package podinject

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/kube/operand"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// OmissionSkipped reports a pod that did not opt out, but is left as it is.
const OmissionSkipped dialect.OmissionCode = "pod-skipped"

// A Result is what [Inject] would change.
type Result struct {
	// Patch is relative to the template. It is empty if nothing changes.
	Patch Patch

	// Secret is the companion as it should now be. It is nil if the pod opted
	// out or was skipped.
	Secret *corev1.Secret

	// Omissions are the settings that the containers cannot be told.
	Omissions []dialect.Omission

	// Revision is the value of [cluster.RevisionAnnotation] after the patch. It is empty
	// if nothing is injected.
	Revision string
}

// Inject returns the patch that makes a pod follow rules, with
// [operand.CAEverywhere]. template is the JSON of a Pod or of a pod template,
// and companion is as for [operand.Inject]. It changes neither. The variables
// of envFrom count as a container's own as far as read knows them.
//
// A pod with the label wayout.dev/inject=disabled gets the zero Result.
func Inject(template []byte, companion *corev1.Secret, rules *proxy.Rules, read KeyReader) (Result, error) {
	var before struct {
		Metadata *metadata       `json:"metadata"`
		Spec     *corev1.PodSpec `json:"spec"`
	}
	// Unlike encoding/json, and like the API server, this minds the case of keys.
	if err := json.Unmarshal(template, &before); err != nil {
		return Result{}, fmt.Errorf("reading the pod template: %w", err)
	}
	var pod corev1.PodTemplateSpec
	if before.Metadata != nil {
		pod.Labels, pod.Annotations = before.Metadata.Labels, before.Metadata.Annotations
	}
	if pod.Labels[cluster.InjectLabel] == cluster.Disabled {
		return Result{}, nil
	}
	if before.Spec == nil || len(before.Spec.Containers) == 0 {
		return Result{}, errors.New("the pod template has no containers")
	}
	pod.Spec = *before.Spec
	if IsWindows(&pod.Spec) {
		return Skipped("it is for Windows, and the injected paths are for Linux"), nil
	}

	after := pod.DeepCopy()
	addStandIns(after, read)
	injection, err := inject(after, companion, rules)
	if err != nil {
		return Result{}, err
	}
	if len(after.Spec.InitContainers) != len(pod.Spec.InitContainers) {
		return Skipped("its operator has injected it already, with merged credentials that it would lose"), nil
	}
	removeStandIns(&after.Spec)

	var patch Patch
	patch.diffAnnotations(before.Metadata, after.Annotations)
	patch.diffSpec(&pod.Spec, &after.Spec)
	return Result{
		Patch:     patch,
		Secret:    injection.Secret,
		Omissions: append(injection.Omissions, unreadSources(after)...),
		Revision:  after.Annotations[cluster.RevisionAnnotation],
	}, nil
}

// Revision returns the revision that a pod would get now, or "" if the rules
// have neither a proxy nor a CA. It is the same for every pod with this
// companion, so ask once for each.
func Revision(companion *corev1.Secret, rules *proxy.Rules) (string, error) {
	pod := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "any"}}}}
	if _, err := inject(pod, companion, rules); err != nil {
		return "", err
	}
	return pod.Annotations[cluster.RevisionAnnotation], nil
}

// metadata is the part of a pod's metadata that injection reads.
type metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func inject(pod *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules) (operand.Injection, error) {
	return operand.Inject(pod, companion, rules, operand.InjectOptions{CA: operand.CAEverywhere})
}

// IsWindows reports whether a pod is for Windows, and so is never injected.
func IsWindows(pod *corev1.PodSpec) bool {
	return pod.OS != nil && pod.OS.Name == corev1.Windows || pod.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
}

// Skipped returns the result for a pod that is left as it is, with the reason.
func Skipped(why string) Result {
	return Result{Omissions: []dialect.Omission{{Code: OmissionSkipped, Entry: "pod", Why: "the pod is left as it is: " + why}}}
}
