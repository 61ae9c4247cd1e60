package operand

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// editPod replaces what before records with what the plan has, and returns the
// new record. After an error the pod is half edited.
func (p *injectPlan) editPod(pod *corev1.PodSpec, before injectRecord) (injectRecord, error) {
	after := injectRecord{Version: injectRecordVersion, Containers: map[string]injectedContainer{}}
	for _, v := range p.volumes {
		after.Volumes = append(after.Volumes, v.Name)
	}
	ourVolume := func(v corev1.Volume) bool { return slices.Contains(before.Volumes, v.Name) }
	for _, v := range pod.Volumes {
		if !ourVolume(v) && slices.Contains(after.Volumes, v.Name) {
			return after, fmt.Errorf("it has a volume %q of its own; rename that", v.Name)
		}
	}
	pod.Volumes = spliceInjected(pod.Volumes, p.volumes, ourVolume, func(v corev1.Volume) string { return v.Name })

	ourContainer := func(c corev1.Container) bool { return slices.Contains(before.InitContainers, c.Name) }
	reserved := slices.Concat(before.Volumes, after.Volumes)
	var names []string
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			c := &list[i]
			if ourContainer(*c) {
				continue
			}
			names = append(names, c.Name)
			mounts, err := p.editMounts(c, before.Containers[c.Name], reserved)
			if err != nil {
				return after, err
			}
			env, err := p.editEnv(c, before.Containers[c.Name])
			if err != nil {
				return after, err
			}
			if len(env)+len(mounts) > 0 {
				after.Containers[c.Name] = injectedContainer{Env: env, Mounts: mounts}
			}
		}
	}
	if err := p.checkContainerNames(names); err != nil {
		return after, err
	}

	var inits []corev1.Container
	if p.merge != nil {
		merge := *p.merge
		if i := slices.IndexFunc(pod.InitContainers, ourContainer); i >= 0 {
			// The other fields are the API server's defaults, or the caller's resources.
			merge = pod.InitContainers[i]
			merge.Image, merge.Args = p.merge.Image, p.merge.Args
			merge.VolumeMounts, merge.SecurityContext = p.merge.VolumeMounts, p.merge.SecurityContext
		}
		inits = []corev1.Container{merge}
		after.InitContainers = []string{merge.Name}
	}
	pod.InitContainers = spliceInjected(pod.InitContainers, inits, ourContainer, func(c corev1.Container) string { return c.Name })
	return after, nil
}

// checkContainerNames compares the plan with the names of the user's
// containers. It refuses a clash with ours, and a choice of one that does not
// exist.
func (p *injectPlan) checkContainerNames(names []string) error {
	if p.merge != nil && slices.Contains(names, p.merge.Name) {
		return fmt.Errorf("it has a container %q of its own; rename that", p.merge.Name)
	}
	asked := slices.Clone(p.containers)
	for _, m := range p.mounts {
		asked = append(asked, m.containers...)
	}
	for _, name := range asked {
		if !slices.Contains(names, name) {
			return fmt.Errorf("it has no container %q, only %q", name, names)
		}
	}
	return nil
}

// editEnv gives a container the plan's variables, and returns their
// fingerprints by name.
func (p *injectPlan) editEnv(c *corev1.Container, before injectedContainer) (record map[string]string, err error) {
	restoreJavaOptions(c)
	var wanted []corev1.EnvVar
	if selectsContainer(p.containers, c.Name) {
		if p.takeOver {
			c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return isProxyVariable(v.Name) && !before.hasVariable(v) })
		}
		own := slices.DeleteFunc(slices.Clone(c.Env), before.hasVariable)
		p.reportOwnVariables(c.Name, own)
		java, err := p.editJavaOptions(c, own)
		if err != nil {
			return nil, err
		}
		wanted = append(p.variablesBeside(own), java...)
	}
	record = map[string]string{}
	for _, v := range wanted {
		record[v.Name] = variableFingerprint(v)
	}
	c.Env = spliceInjected(c.Env, wanted, before.hasVariable, func(v corev1.EnvVar) string { return v.Name })
	return record, nil
}

// variablesBeside returns the planned variables that leave a container's own in
// force.
func (p *injectPlan) variablesBeside(own []corev1.EnvVar) []corev1.EnvVar {
	var wanted []corev1.EnvVar
	for _, v := range p.env {
		// Clients differ on which letter case wins, so a user's variable claims both.
		claimed := slices.ContainsFunc(own, func(set corev1.EnvVar) bool { return strings.EqualFold(set.Name, v.Name) })
		if !claimed && !p.hidesOwnRoots(v.Name, own) {
			wanted = append(wanted, *v.DeepCopy())
		}
	}
	return wanted
}

// editMounts gives a container the plan's mounts, and returns their paths by
// volume. The container may have no mount of its own of a reserved volume.
func (p *injectPlan) editMounts(c *corev1.Container, before injectedContainer, reserved []string) (record map[string]string, err error) {
	var taken []string
	for _, m := range c.VolumeMounts {
		if before.hasMount(m) {
			continue
		}
		if slices.Contains(reserved, m.Name) {
			return nil, fmt.Errorf("container %q has its own mount of the injected volume %q; remove that", c.Name, m.Name)
		}
		taken = append(taken, m.MountPath)
	}
	for _, d := range c.VolumeDevices {
		taken = append(taken, d.DevicePath)
	}

	record = map[string]string{}
	var wanted []corev1.VolumeMount
	for _, m := range p.mounts {
		if !selectsContainer(m.containers, c.Name) {
			continue
		}
		for _, other := range taken {
			// No mount point can be made inside a read-only volume.
			if strings.HasPrefix(path.Join("/", other)+"/", m.path+"/") {
				return nil, fmt.Errorf("container %q has a mount at %s, and the volume %q needs %s; move one, or leave the container out", c.Name, other, m.volume, m.path)
			}
		}
		taken = append(taken, m.path)
		record[m.volume] = m.path
		wanted = append(wanted, corev1.VolumeMount{Name: m.volume, MountPath: m.path, ReadOnly: true})
	}
	c.VolumeMounts = spliceInjected(c.VolumeMounts, wanted, before.hasMount, func(m corev1.VolumeMount) string { return m.Name })
	return record, nil
}

// spliceInjected replaces our items in a list with those wanted. While the
// names stay the same, so do the places: a new order would restart the pods.
// Otherwise ours go first, where the user's variables can refer to them and
// the merge runs before the user's init containers.
func spliceInjected[T any](list, wanted []T, ours func(T) bool, name func(T) string) []T {
	var places []int
	var theirs []T
	for i, item := range list {
		if ours(item) {
			places = append(places, i)
		} else {
			theirs = append(theirs, item)
		}
	}
	if len(places) != len(wanted) {
		return slices.Concat(wanted, theirs)
	}
	for _, item := range wanted {
		i := slices.IndexFunc(places, func(place int) bool { return name(list[place]) == name(item) })
		if i < 0 {
			return slices.Concat(wanted, theirs)
		}
		list[places[i]] = item
	}
	return list
}
