package inject

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/wayout/wayout/internal/sidecar"
)

// fallbackUser runs our containers in a pod that runs as root. It is "nonroot"
// in distroless images.
const fallbackUser int64 = 65532

// restricted meets that Pod Security level on its own. For zero it names no user,
// since OpenShift refuses one outside the namespace's range.
func restricted(user int64) *corev1.SecurityContext {
	security := &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if user != 0 {
		security.RunAsUser = &user
	}
	return security
}

// editInits gives a pod the plan's init containers, and returns their names.
// theirs are the names of the pod's own containers.
func (e *editor) editInits(pod *corev1.PodSpec, ours func(corev1.Container) bool, theirs []string) (names []string, err error) {
	asRoot := pod.SecurityContext != nil && ptr.Deref(pod.SecurityContext.RunAsUser, 1) == 0
	for i, c := range e.inits {
		if slices.Contains(theirs, c.Name) {
			return nil, fmt.Errorf("it has a container %q of its own; rename that", c.Name)
		}
		if asRoot && c.SecurityContext.RunAsUser == nil {
			c.SecurityContext.RunAsUser = new(fallbackUser)
		}
		var old *corev1.Container
		if j := slices.IndexFunc(pod.InitContainers, func(old corev1.Container) bool { return old.Name == c.Name }); j >= 0 {
			old = &pod.InitContainers[j]
		}
		if c.Name == sidecar.Name {
			e.fitRelay(&e.inits[i], pod, old)
		} else if old != nil { // The other fields are the API server's defaults, or the caller's resources.
			e.inits[i] = *old
			kept := &e.inits[i]
			kept.Image, kept.Args, kept.VolumeMounts, kept.SecurityContext = c.Image, c.Args, c.VolumeMounts, c.SecurityContext
		}
		names = append(names, c.Name)
	}
	pod.InitContainers = splice(pod.InitContainers, e.inits, ours, func(c corev1.Container) string { return c.Name })
	if i := slices.IndexFunc(pod.InitContainers, IsRelay); e.HasRelay() && i > 0 {
		// Another webhook has put its container first, and that needs the relay too.
		relay := pod.InitContainers[i]
		pod.InitContainers = slices.Insert(slices.Delete(pod.InitContainers, i, i+1), 0, relay)
	}
	return names, nil
}

// memoryVolume returns an empty volume that needs no disk, and keeps no autoscaler from moving the pod.
func memoryVolume(name string) corev1.Volume {
	memory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: memory}}
}
