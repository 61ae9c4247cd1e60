package doctorpod

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/sidecar"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// A target is the container that doctor speaks for.
type target struct {
	corev1.Container
	status corev1.ContainerStatus // empty until the kubelet reports one
}

// checkPod refuses a pod in which no ephemeral container would start.
func checkPod(pod *corev1.Pod) error {
	switch {
	case hasFinished(pod) && hasRelay(pod):
		return fmt.Errorf(`pod %q has finished (%s), so nothing more can run in it; choose a pod that runs, `+
			`or read its relay's failures with "kubectl logs -n %s %[1]s -c %[4]s"`,
			pod.Name, pod.Status.Phase, pod.Namespace, sidecar.Name)
	case hasFinished(pod):
		return fmt.Errorf("pod %q has finished (%s), so nothing more can run in it; choose a pod that runs", pod.Name, pod.Status.Phase)
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %q is being deleted; choose a pod that runs", pod.Name)
	case pod.Spec.NodeName == "":
		return fmt.Errorf(`pod %q is on no node yet; "kubectl describe pod" says why`, pod.Name)
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		return fmt.Errorf(`pod %q is a static pod, which takes no ephemeral container; run "wayout doctor" on its node`, pod.Name)
	case pod.Spec.OS != nil && pod.Spec.OS.Name != corev1.Linux:
		return fmt.Errorf("pod %q runs on %s, and wayout's image is for Linux", pod.Name, pod.Spec.OS.Name)
	}
	return nil
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// findTarget returns the named container, or the default one if name is empty.
func findTarget(pod *corev1.Pod, name string) (target, error) {
	if name == "" {
		name = defaultContainer(pod)
	}
	var names []string
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if container.Name == name {
			return target{container, findStatus(pod, name)}, nil
		}
		names = append(names, container.Name)
	}
	return target{}, fmt.Errorf("pod %q has no container %q; it has %s", pod.Name, name, strings.Join(names, ", "))
}

// defaultContainer returns the container that the pod's annotation names, or
// else the init container that holds the pod up, or else the first.
func defaultContainer(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if container.Name == pod.Annotations[defaultContainerAnnotation] {
			return container.Name
		}
	}
	for _, container := range pod.Spec.InitContainers {
		status := findStatus(pod, container.Name)
		succeeded := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		sidecarStarted := container.RestartPolicy != nil && status.Started != nil && *status.Started
		// The relay is judged from one of its clients.
		if pod.Status.Phase == corev1.PodPending && !succeeded && !sidecarStarted && container.Name != sidecar.Name {
			return container.Name
		}
	}
	return pod.Spec.Containers[0].Name
}

// findStatus returns the status of a container of any kind, which may be empty.
func findStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	s := &pod.Status
	for _, status := range slices.Concat(s.ContainerStatuses, s.InitContainerStatuses, s.EphemeralContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
