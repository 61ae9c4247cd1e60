package operand

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
)

// AsObject returns a copy of an apply configuration that every method of
// [Client] takes. It has just the fields that the configuration sets, so an
// apply claims no others. If the configuration is unusable, that method says why.
func AsObject(configuration runtime.ApplyConfiguration) runtime.Object {
	if isNil(configuration) {
		return invalidConfiguration{fault.Errorf("the apply configuration is nil")}
	}
	object := new(unstructured.Unstructured)
	if err := convertByJSON(configuration, &object.Object); err != nil {
		return invalidConfiguration{fault.Errorf("%T: %w", configuration, err)}
	}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return invalidConfiguration{
			fault.Errorf("the %T has no kind or no apiVersion; make it with its package's constructor", configuration),
		}
	}
	return object
}

// An invalidConfiguration carries an error from [AsObject] to the method that
// is given its result.
type invalidConfiguration struct{ err error }

func (invalidConfiguration) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i invalidConfiguration) DeepCopyObject() runtime.Object { return i }

// InjectConfiguration is [Inject] for an apply configuration. It sets no field
// but those that it injects, and keeps the zero values that the template spells
// out, so an apply claims just what it did before and the injection.
func InjectConfiguration(
	template *corev1ac.PodTemplateSpecApplyConfiguration, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions,
) (Injection, error) {
	if template == nil {
		return Injection{}, injectError(errors.New("it is nil"))
	}
	if template.Spec == nil {
		return Injection{}, injectError(errors.New("it has no spec"))
	}
	// A typed copy is injected, and the differences are carried back. To convert
	// the whole copy would add its empty structs, and lose the zero values.
	var before corev1.PodTemplateSpec
	if err := convertByJSON(template, &before); err != nil {
		return Injection{}, injectError(err)
	}
	after := before.DeepCopy()
	injection, err := Inject(after, companion, rules, options)
	if err != nil {
		return Injection{}, err
	}
	var injected corev1ac.PodSpecApplyConfiguration
	if err := convertByJSON(after.Spec, &injected); err != nil {
		return Injection{}, injectError(err)
	}

	// The spec and the metadata are copied, since other templates may share them.
	spec := *template.Spec
	was, is := &before.Spec, &after.Spec
	spec.Volumes = keepUnchanged(spec.Volumes, injected.Volumes, was.Volumes, is.Volumes)
	spec.InitContainers = carryContainers(spec.InitContainers, injected.InitContainers, was.InitContainers, is.InitContainers)
	spec.Containers = carryContainers(spec.Containers, injected.Containers, was.Containers, is.Containers)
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
	encode := func(item T) string {
		text, _ := json.Marshal(item) // it was decoded from JSON
		return string(text)
	}
	places := map[string]int{}
	for j, item := range slices.Backward(before) {
		places[encode(item)] = j
	}
	for i, item := range after {
		if j, ok := places[encode(item)]; ok {
			injected[i] = original[j]
		}
	}
	return injected
}

type containerConfigurations = []corev1ac.ContainerApplyConfiguration

// carryContainers is [keepUnchanged] for containers, of which Inject changes
// only some fields.
func carryContainers(original, injected containerConfigurations, before, after []corev1.Container) containerConfigurations {
	for i, typed := range after {
		j := slices.IndexFunc(before, func(old corev1.Container) bool { return old.Name == typed.Name })
		if j < 0 || inject.IsRelay(typed) { // it is all ours
			if len(typed.Resources.Requests)+len(typed.Resources.Limits) == 0 {
				injected[i].Resources = nil
			}
			continue
		}
		c := original[j]
		c.Env = keepUnchanged(c.Env, injected[i].Env, before[j].Env, typed.Env)
		c.EnvFrom = keepUnchanged(c.EnvFrom, injected[i].EnvFrom, before[j].EnvFrom, typed.EnvFrom)
		c.VolumeMounts = keepUnchanged(c.VolumeMounts, injected[i].VolumeMounts, before[j].VolumeMounts, typed.VolumeMounts)
		if inject.IsMergeContainer(typed) {
			c.Image, c.Args, c.SecurityContext = injected[i].Image, injected[i].Args, injected[i].SecurityContext
		}
		injected[i] = c
	}
	return injected
}
