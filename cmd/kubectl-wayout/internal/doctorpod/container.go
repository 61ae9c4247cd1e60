package doctorpod

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/doctorpod/launcher"
	"github.com/wayout/wayout/internal/sidecar"
)

const (
	// Launcher is the plugin's hidden command that calls [launcher.Run].
	Launcher = "doctor-launcher"

	// MessagePath is where the launcher writes what is meant for standard error.
	// A container's log would mix that with doctor's output.
	MessagePath = "/dev/termination-log"

	plugin   = "/kubectl-wayout"
	movedDir = "/.wayout-mounts"
)

// A user is the user and group of a process.
type user struct{ uid, gid int64 }

// newContainer returns an ephemeral container, with no name yet, that is as like
// the target as the API server allows, and notes on where it is not. seen is the
// user that an earlier container saw the target's process to have, or nil.
func newContainer(pod *corev1.Pod, t target, seen *user, options Options) (corev1.EphemeralContainer, []string) {
	from := t.DeepCopy()
	c := corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon{
		Image:                  options.Image,
		Command:                []string{plugin, Launcher, "--pod-uid=" + string(pod.UID), "--target=" + t.Name},
		Env:                    from.Env,
		EnvFrom:                from.EnvFrom,
		SecurityContext:        cmp.Or(from.SecurityContext, new(corev1.SecurityContext)),
		TerminationMessagePath: MessagePath,
	}}
	// Such a variable means its own container, and ours can have no resources.
	for _, variable := range c.Env {
		if source := variable.ValueFrom; source != nil && source.ResourceFieldRef != nil {
			source.ResourceFieldRef.ContainerName = cmp.Or(source.ResourceFieldRef.ContainerName, t.Name)
		}
	}

	var notes []string
	running := t.status.State.Running != nil
	if running {
		c.TargetContainerName = t.Name // A container that is not running has no namespace to join.
	}
	if seen == nil {
		c.Command = append(c.Command, "--check-user")
		if reported := t.status.User; reported != nil && reported.Linux != nil {
			seen = &user{reported.Linux.UID, reported.Linux.GID}
		}
	}
	podUser := pod.Spec.SecurityContext != nil && pod.Spec.SecurityContext.RunAsUser != nil
	if seen != nil {
		c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup = &seen.uid, &seen.gid
	} else if !running && !podUser && c.SecurityContext.RunAsUser == nil {
		notes = append(notes,
			"only the container's image names its user, so doctor runs as the user of its own image, and may have other rights to files")
	}

	for i, mount := range from.VolumeMounts {
		there := escape(path.Join("/", mount.MountPath))
		here := there
		if why := cannotCopy(mount); why != "" {
			dir := path.Join(movedDir, fmt.Sprint(i))
			// The kubelet expands a subPathExpr in a command as it would in the mount.
			here = path.Join(dir, escape(mount.SubPath), mount.SubPathExpr)
			if mount.MountPath != sidecar.MountDir { // which only variables name
				notes = append(notes,
					fmt.Sprintf("the mount at %s cannot be copied, as %s; doctor finds it where a variable, "+
						"an argument, a config's TLS settings or the system's roots name it", mount.MountPath, why))
			}
			mount = corev1.VolumeMount{Name: mount.Name, MountPath: dir, ReadOnly: true}
		}
		c.Command = append(c.Command, "--moved="+there+":"+here)
		c.VolumeMounts = append(c.VolumeMounts, mount)
	}

	c.Command = append(c.Command, "--")
	for _, arg := range options.Args {
		c.Args = append(c.Args, escape(arg))
	}
	return c, notes
}

// cannotCopy says why a mount cannot keep its path, or returns "".
func cannotCopy(mount corev1.VolumeMount) string {
	top, _, _ := strings.Cut(path.Join("/", mount.MountPath)[1:], "/")
	switch {
	case mount.SubPath != "" || mount.SubPathExpr != "":
		return "an ephemeral container may have no subPath"
	case slices.Contains([]string{"/", launcher.Doctor, plugin}, "/"+top):
		return "it would hide wayout's commands"
	}
	return ""
}

// escape keeps the kubelet from expanding $(NAME) in a command, which could put
// a Secret's value in the output.
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }
