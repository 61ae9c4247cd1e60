package inject

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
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
		if j := slices.IndexFunc(pod.InitContainers, func(old corev1.Container) bool { return old.Name == c.Name }); j >= 0 {
			// The other fields are the API server's defaults, or the caller's resources.
			old := pod.InitContainers[j]
			old.Image, old.Args, old.VolumeMounts, old.SecurityContext = c.Image, c.Args, c.VolumeMounts, c.SecurityContext
			e.inits[i] = old
		}
		names = append(names, c.Name)
	}
	pod.InitContainers = splice(pod.InitContainers, e.inits, ours, func(c corev1.Container) string { return c.Name })
	return names, nil
}
