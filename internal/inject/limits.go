package inject

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
)

// Each container gets a copy of the settings, so a small template can ask for a
// vast one. These limits are near what Kubernetes could store in any case.
const (
	// MaxContainers counts init containers too.
	MaxContainers = 1000

	maxName   = 253
	maxRecord = validation.TotalAnnotationSizeLimitB
	maxAdded  = 3 << 20 // the API server's largest request

	maxImported = 20 * MaxContainers
)

var (
	errRecordTooLong = fmt.Errorf("its annotation %s would pass the limit of %d KiB for a pod's annotations; use fewer containers",
		RecordAnnotation, maxRecord>>10)
	errTooMuchAdded = fmt.Errorf("its containers' variables would pass the API server's limit of %d MiB; "+
		"use fewer containers, or shorten NO_PROXY", maxAdded>>20)
	errTooManyImported = fmt.Errorf("its containers take more than %d proxy and CA variables by envFrom", maxImported)
)

// CheckContainers refuses a pod that has more than [MaxContainers].
func CheckContainers(count int) error {
	if count > MaxContainers {
		return fmt.Errorf("it has %d containers, and the limit is %d", count, MaxContainers)
	}
	return nil
}

// checkLimits refuses what would take long to inject. Each omission repeats a container's name.
func checkLimits(pod *corev1.PodSpec) error {
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			if name := list[i].Name; len(name) > maxName {
				return fmt.Errorf("the name of its container %.20q... has %d bytes, which Kubernetes refuses", name, len(name))
			}
		}
	}
	return CheckContainers(len(pod.InitContainers) + len(pod.Containers))
}

// ContainerSize returns about how many bytes the plan adds to each container, without the Services.
func (p *Plan) ContainerSize() int {
	size := variablesSize(p.env)
	for _, word := range slices.Concat(p.list.words, p.list.words, p.java.route, p.java.hosts) {
		size += len(word) + 1
	}
	return size
}

// variablesSize returns the least size of some variables in JSON.
func variablesSize(env []corev1.EnvVar) (size int) {
	for _, v := range env {
		size += len(`{"name":"","value":""},`) + len(v.Name) + len(v.Value)
	}
	return size
}

// grow counts variables that a container gains, and refuses them past the limits.
func (e *editor) grow(container string, env ...corev1.EnvVar) error {
	for _, v := range env {
		if len(v.Name)+1+expandedSize(v.Value) > maxPodVariable {
			return fmt.Errorf("%s of container %q would have %d bytes, and Linux's limit for a variable is 128 KiB",
				v.Name, container, len(v.Value))
		}
	}
	e.added += variablesSize(env)
	if e.added > maxAdded {
		return errTooMuchAdded
	}
	return nil
}
