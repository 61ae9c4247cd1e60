package inject

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Result is what goes with an injected template.
type Result struct {
	Secret    *corev1.Secret // the companion as it should now be, or nil if none was given
	Omissions []Omission
}

// Apply makes a template follow the plan, or on an error leaves it as it was.
// Of the companion, which may be nil, it reads the names and the key. With a
// KeyReader, the variables of envFrom count as a container's own, and a source
// that it does not know is an omission.
func (p *Plan) Apply(template *corev1.PodTemplateSpec, companion *corev1.Secret, read KeyReader) (Result, error) {
	secret, err := p.newCompanion(companion)
	if err != nil {
		return Result{}, err
	}
	if err := checkLimits(&template.Spec); err != nil {
		return Result{}, err
	}
	before, err := readRecord(template.Annotations)
	if err != nil {
		return Result{}, err
	}
	e, draft := p.newEditor(SecretName(secret), read), template.DeepCopy()
	if before.Version == 0 {
		before = e.recoverRecord(&draft.Spec)
	}
	after, err := e.editPod(&draft.Spec, before)
	if err != nil {
		return Result{}, err
	}
	if err := after.annotate(draft, p.Revision(secret)); err != nil {
		return Result{}, err
	}
	e.reportUnread(after)
	*template = *draft
	return Result{secret, e.omissions}, nil
}

// An editor fits a plan into one pod. Its copy of the plan has the companion's
// name filled in, and gathers that pod's omissions.
type editor struct {
	Plan
	companion string
	read      KeyReader
	sources   map[Source]sourceKeys // what read gave
	unread    []unreadSource
	imported  int // keys of sources, counted for each use
	added     int // bytes; see [editor.grow]
}

func (p *Plan) newEditor(companion string, read KeyReader) *editor {
	own := (&corev1.PodSpec{Volumes: p.volumes, InitContainers: p.inits, Containers: []corev1.Container{{Env: p.env}}}).DeepCopy()
	e := &editor{Plan: *p, companion: companion, read: read, sources: map[Source]sourceKeys{}}
	e.env, e.volumes, e.inits, e.omissions = own.Containers[0].Env, own.Volumes, own.InitContainers, slices.Clone(p.omissions)
	for _, v := range e.env {
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
			v.ValueFrom.SecretKeyRef.Name = cmp.Or(v.ValueFrom.SecretKeyRef.Name, companion)
		}
	}
	for _, v := range e.volumes {
		if v.Secret != nil {
			v.Secret.SecretName = cmp.Or(v.Secret.SecretName, companion)
		}
	}
	return e
}

// selects reports whether a list of containers includes name. An empty list includes all.
func selects(list []string, name string) bool { return len(list) == 0 || slices.Contains(list, name) }

// editPod replaces what before records with what the plan has, and returns the
// new record. After an error the pod is half edited.
func (e *editor) editPod(pod *corev1.PodSpec, before podRecord) (podRecord, error) {
	after := podRecord{Version: recordVersion, Containers: map[string]containerRecord{}}
	for _, v := range e.volumes {
		after.Volumes = append(after.Volumes, v.Name)
	}
	oldVolumes, oldInits := sets.New(before.Volumes...), sets.New(before.InitContainers...)
	ourVolume := func(v corev1.Volume) bool { return oldVolumes.Has(v.Name) }
	for _, v := range pod.Volumes {
		if !ourVolume(v) && slices.Contains(after.Volumes, v.Name) {
			return after, fmt.Errorf("it has a volume %q of its own; rename that", v.Name)
		}
	}
	pod.Volumes = splice(pod.Volumes, e.volumes, ourVolume, func(v corev1.Volume) string { return v.Name })

	ourContainer := func(c corev1.Container) bool { return oldInits.Has(c.Name) }
	reserved := oldVolumes.Clone().Insert(after.Volumes...)
	var names []string
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			c := &list[i]
			if ourContainer(*c) {
				continue
			}
			names = append(names, c.Name)
			mounts, err := e.editMounts(c, before.Containers[c.Name], reserved)
			if err != nil {
				return after, err
			}
			env, err := e.editEnv(c, before.Containers[c.Name])
			if err != nil {
				return after, err
			}
			if len(env)+len(mounts) > 0 {
				after.Containers[c.Name] = containerRecord{Env: env, Mounts: mounts}
			}
		}
	}
	var err error
	if after.InitContainers, err = e.editInits(pod, ourContainer, names); err != nil {
		return after, err
	}
	return after, e.checkContainerNames(names)
}

// checkContainerNames refuses a choice of a container that is not among names.
func (e *editor) checkContainerNames(names []string) error {
	asked := slices.Clone(e.options.Containers)
	for _, m := range e.mounts {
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
func (e *editor) editEnv(c *corev1.Container, before containerRecord) (record map[string]string, err error) {
	restoreJavaOptions(c)
	var wanted []corev1.EnvVar
	if selects(e.options.Containers, c.Name) {
		if e.options.TakeOver {
			c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return IsProxyVariable(v.Name) && !before.hasVariable(v) })
		}
		own, unread, err := e.ownVariables(c, before)
		if err != nil {
			return nil, err
		}
		e.reportOwnVariables(c.Name, own)
		java, err := e.editJavaOptions(c, own, unread)
		if err != nil {
			return nil, err
		}
		wanted = append(e.variablesBeside(own), java...)
	}
	record = map[string]string{}
	for _, v := range wanted {
		record[v.Name] = fingerprint(v)
	}
	c.Env = splice(c.Env, wanted, before.hasVariable, func(v corev1.EnvVar) string { return v.Name })
	return record, e.grow(wanted...)
}

// variablesBeside returns the planned variables that leave a container's own in
// force.
func (e *editor) variablesBeside(own []corev1.EnvVar) []corev1.EnvVar {
	var wanted []corev1.EnvVar
	for _, v := range e.env {
		// Clients differ on which letter case wins, so a user's variable claims both.
		if variableIndex(own, v.Name) < 0 && !e.hidesOwnRoots(v.Name, own) {
			wanted = append(wanted, *v.DeepCopy())
		}
	}
	return wanted
}

// editMounts gives a container the plan's mounts, and returns their paths by
// volume. The container may have no mount of its own of a reserved volume.
func (e *editor) editMounts(c *corev1.Container, before containerRecord, reserved sets.Set[string]) (record map[string]string, err error) {
	var taken []string
	for _, m := range c.VolumeMounts {
		if before.hasMount(m) {
			continue
		}
		if reserved.Has(m.Name) {
			return nil, fmt.Errorf("container %q has its own mount of the injected volume %q; remove that", c.Name, m.Name)
		}
		taken = append(taken, m.MountPath)
	}
	for _, d := range c.VolumeDevices {
		taken = append(taken, d.DevicePath)
	}

	record = map[string]string{}
	var wanted []corev1.VolumeMount
	for _, m := range e.mounts {
		if !selects(m.containers, c.Name) {
			continue
		}
		for _, other := range taken {
			// No mount point can be made inside a read-only volume.
			if strings.HasPrefix(path.Join("/", other)+"/", m.path+"/") {
				return nil, fmt.Errorf("container %q has a mount at %s, and the volume %q needs %s; move one, or leave the container out",
					c.Name, other, m.volume, m.path)
			}
		}
		taken = append(taken, m.path)
		record[m.volume] = m.path
		wanted = append(wanted, corev1.VolumeMount{Name: m.volume, MountPath: m.path, ReadOnly: true})
	}
	c.VolumeMounts = splice(c.VolumeMounts, wanted, before.hasMount, func(m corev1.VolumeMount) string { return m.Name })
	return record, nil
}

// splice replaces our items in a list with those wanted. While the
// names stay the same, so do the places: a new order would restart the pods.
// Otherwise ours go first, where the user's variables can refer to them and
// the merge runs before the user's init containers.
func splice[T any](list, wanted []T, ours func(T) bool, name func(T) string) []T {
	var places []int
	theirs := make([]T, 0, len(list))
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
