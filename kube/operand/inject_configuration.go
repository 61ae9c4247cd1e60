package operand

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/proxy"
)

// InjectConfiguration is [Inject] for an apply configuration. It sets no field
// but those that it injects, and keeps the zero values that the template spells
// out, so an apply claims just what it did before and the injection.
func InjectConfiguration(template *corev1ac.PodTemplateSpecApplyConfiguration, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	injection, err := injectConfiguration(template, companion, rules, options)
	if err != nil {
		return Injection{}, fmt.Errorf("injecting the pod template: %w", err)
	}
	return injection, nil
}

// injectConfiguration injects a typed copy, and carries the differences back. To
// convert the whole copy would add its empty structs, and lose the zero values.
func injectConfiguration(template *corev1ac.PodTemplateSpecApplyConfiguration, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	if template == nil {
		return Injection{}, errors.New("it is nil")
	}
	if template.Spec == nil {
		return Injection{}, errors.New("it has no spec")
	}
	var before corev1.PodTemplateSpec
	if err := convertByJSON(template, &before); err != nil {
		return Injection{}, err
	}
	after := before.DeepCopy()
	injection, err := injectTemplate(after, companion, rules, options)
	if err != nil {
		return Injection{}, err
	}
	var injected corev1ac.PodSpecApplyConfiguration
	if err := convertByJSON(after.Spec, &injected); err != nil {
		return Injection{}, err
	}

	// The spec and the metadata are copied, since other templates may share them.
	spec := *template.Spec
	spec.Volumes = keepUnchanged(spec.Volumes, injected.Volumes, before.Spec.Volumes, after.Spec.Volumes)
	spec.InitContainers = carryContainers(spec.InitContainers, injected.InitContainers, before.Spec.InitContainers, after.Spec.InitContainers)
	spec.Containers = carryContainers(spec.Containers, injected.Containers, before.Spec.Containers, after.Spec.Containers)
	template.Spec = &spec
	if !maps.Equal(before.Annotations, after.Annotations) {
		metadata := ptr.Deref(template.ObjectMetaApplyConfiguration, metav1ac.ObjectMetaApplyConfiguration{})
		metadata.Annotations = after.Annotations
		template.ObjectMetaApplyConfiguration = &metadata
	}
	return injection, nil
}

// keepUnchanged returns injected, with the caller's original in place of each
// item that did not change. before and after are the typed forms of the two lists.
func keepUnchanged[C, T any](original, injected []C, before, after []T) []C {
	for i, item := range after {
		if j := slices.IndexFunc(before, func(old T) bool { return equality.Semantic.DeepEqual(old, item) }); j >= 0 {
			injected[i] = original[j]
		}
	}
	return injected
}

// carryContainers is [keepUnchanged] for containers, of which Inject changes
// only some fields.
func carryContainers(original, injected []corev1ac.ContainerApplyConfiguration, before, after []corev1.Container) []corev1ac.ContainerApplyConfiguration {
	for i, typed := range after {
		j := slices.IndexFunc(before, func(old corev1.Container) bool { return old.Name == typed.Name })
		if j < 0 { // the merge's container is new
			injected[i].Resources = nil
			continue
		}
		c := original[j]
		c.Env = keepUnchanged(c.Env, injected[i].Env, before[j].Env, typed.Env)
		c.VolumeMounts = keepUnchanged(c.VolumeMounts, injected[i].VolumeMounts, before[j].VolumeMounts, typed.VolumeMounts)
		if isMergeContainer(typed) {
			c.Image, c.Args, c.SecurityContext = injected[i].Image, injected[i].Args, injected[i].SecurityContext
		}
		injected[i] = c
	}
	return injected
}
